# Copy to .github/workflows/. It expects crash-harness in tools/crash-harness, for instance as a submodule.
name: Release gate
on:
  push:
    tags: ['v*']
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - run: sudo apt-get update && sudo apt-get install --yes xvfb
      - name: Package the app
        run: npm ci && npm run dist
      - uses: ./tools/crash-harness
        with:
          command: gate
          args: dist/linux-unpacked
          artifact: release-gate
      # Reached only if the gate passed: publish the very files that it judged.
      - name: Publish
        run: npm run release
