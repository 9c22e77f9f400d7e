# What the project's own machine cannot run: macOS, Windows, a recent Electron from Electron's own npm package, and a
# Tauri app that Rust has compiled.
# This workflow has not been run yet.
name: Systems
on: [push, pull_request]
permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: '3.11'
      - name: Let Chromium and the sweep's workers have user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install Electron from its own package
        run: |
          npm install --prefix fixtures/electron/notes --no-package-lock
          echo "CRASH_HARNESS_ELECTRON=$PWD/fixtures/electron/notes/node_modules/electron/dist" >> "$GITHUB_ENV"
      - run: python dev test

  electron:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
        working-directory: fixtures/electron/notes
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: '3.11'
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && sudo apt-get install --yes xvfb
      - run: python ../../../dev systems
      - run: pip install ../../.. && npm install --no-package-lock && npm run package
      - name: A healthy window is GREEN
        run: crash-harness probe --timeout 60s --text Notes -- npm start
      - name: An empty one is RED
        run: |
          status=0
          NOTES_BUG=blank crash-harness probe --timeout 20s -- npm start || status=$?
          test "$status" = 1
      - name: The packaged build passes the gate
        run: crash-harness gate dist/notes-* --var start_within=60s
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: reports-${{ matrix.system }}
          path: fixtures/electron/notes/reports

  tauri:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: python dev webkit
      - name: Build Tauri's own starter app
        run: |
          sudo apt-get install --yes libwebkit2gtk-4.1-dev librsvg2-dev libxdo-dev
          pip install .
          npx --yes create-tauri-app@4.7.4 starter --yes --manager npm --template vanilla
          cd starter && npm install && npm run tauri build -- --bundles deb
      - name: A healthy window is GREEN
        run: crash-harness probe --timeout 60s --text 'Welcome to Tauri' -- starter/src-tauri/target/release/starter
      - name: The packaged build passes the gate
        run: crash-harness gate starter/src-tauri/target/release/bundle/deb/*.deb --text 'Welcome to Tauri' --var start_within=60s
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports-tauri
          path: reports
