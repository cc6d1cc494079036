# Packs a lapse binary, which must be in the build context:
#   cargo build --release && mkdir image && cp target/release/lapse image/
#   docker build -t lapse -f examples/deploy/Dockerfile image
# The base needs a glibc at least as new as that of the machine that built the binary.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# git answers `{ git = "unsaved" }`. Add the programs that the policy's commands run, and openssh-client for an
# engine at ssh://.
ARG PACKAGES="git tzdata"
RUN if [ -n "$PACKAGES" ]; then \
      apt-get update && apt-get install -y --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi

COPY lapse /usr/local/bin/lapse
ENV LAPSE_STATE=/var/lib/lapse
WORKDIR /etc/lapse
ENTRYPOINT ["/usr/local/bin/lapse"]
# Deletes nothing unless told to.
CMD ["plan"]
