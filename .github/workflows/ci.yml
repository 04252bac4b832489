name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The linters' and formatters' releases are those of Debian 12.
    container:
      image: node:20-bookworm
      # Something has to collect the daemons that tests detach.
      options: --init --cap-add SYS_PTRACE
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Build, test, lint and cross-link for macOS
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

  # These runners are virtual machines with no Neural Engine. They run launchd's, IOSurface's and
  # Accelerate's side of things for real, and list the private framework's methods.
  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-14, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Build and test
        run: make test
      - name: Check the signing identifier
        run: codesign --display --verbose build/bin/aneb-worker 2>&1 | grep -x Identifier=local.aneb.aneb-worker
      - name: Have launchd start the daemon
        run: |
          build/bin/aneb service install
          plutil -lint ~/Library/LaunchAgents/local.aneb.anebd.plist
          build/bin/aneb status
          build/bin/aneb service uninstall
      - name: Report on the framework
        if: ${{ !cancelled() }}
        # The doctor fails where there is no Neural Engine.
        continue-on-error: true
        run: |
          build/bin/aneb doctor --api
          build/bin/aneb doctor
