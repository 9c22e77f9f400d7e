# Copy to .github/workflows/. It expects crash-harness in tools/crash-harness, for instance as a submodule.
name: Crash recovery
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      # Build your app here, and install what its scenarios use (ffmpeg for `media`, xvfb for windows).
      - uses: ./tools/crash-harness
        with:
          args: scenarios --jobs 2 --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: crash-shard-${{ matrix.shard }}

  # Make this the required check: it fails when a shard failed, and also when one never reported.
  recovery:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: actions/download-artifact@v7
        with:
          pattern: crash-shard-*
          path: shards
      - uses: ./tools/crash-harness
        with:
          command: report
          args: shards
          artifact: crash-report
