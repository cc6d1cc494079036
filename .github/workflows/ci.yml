name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # .ci/run gets some of its tools through micromamba.
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # Some tests mount filesystems and change users.
      - run: sudo --preserve-env env "PATH=$PATH:/usr/sbin" "HOME=$HOME" .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo run --locked --example demo
      - name: Install the GNU programs that the tests set their scenes with
        run: |
          brew install coreutils findutils flock gnu-sed
          for formula in coreutils findutils gnu-sed; do
            echo "$(brew --prefix "$formula")/libexec/gnubin" >> "$GITHUB_PATH"
          done
      # Without `CI`, a test that needs Docker or a mount is skipped. A socket's path has to be short.
      - run: env -u CI TMPDIR=/private/tmp .ci/portable
