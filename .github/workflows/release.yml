# Publishes Linux binaries for a tag such as v0.1.0.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # A binary needs the glibc that it was built on, so these are not the newest runners.
        include:
          - { arch: x86_64, runner: ubuntu-22.04 }
          - { arch: aarch64, runner: ubuntu-22.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked
      - name: Pack
        env:
          NAME: lapse-${{ github.ref_name }}-${{ matrix.arch }}-linux
        run: |
          lapse=target/release/lapse
          if [ "$($lapse --version)" != "lapse ${GITHUB_REF_NAME#v}" ]; then
            echo "The tag $GITHUB_REF_NAME is not the version in Cargo.toml." >&2
            exit 1
          fi
          mkdir -p "$NAME/completions"
          cp $lapse README.md LICENSE-* schema/lapse.schema.json "$NAME"
          $lapse man > "$NAME/lapse.1"
          for shell in bash fish zsh; do $lapse completions $shell > "$NAME/completions/lapse.$shell"; done
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: lapse-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum lapse-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes lapse-*.tar.gz SHA256SUMS
