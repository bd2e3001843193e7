# Compilers change without a commit of ours, so this runs on a schedule, and never blocks a change.
name: Newest compilers

on:
  schedule:
    - cron: "0 3 * * 4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:bookworm
    timeout-minutes: 45
    env:
      GOFLAGS: -buildvcs=false # the checkout belongs to another user than the container's
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/install
      - run: .ci/newest
      - run: go test -timeout 30m -run '^TestNewest' ./internal/devtools/corpus
        env:
          GOHAL_CI: "1"
          GOHAL_FULL: "1"
