name: crash-harness
description: Run crash-recovery scenarios or a release gate, annotate the failures, and upload the report.
branding: {icon: life-buoy, color: red}

inputs:
  command:
    description: run, sweep, gate or report.
    default: run
  args:
    description: Its arguments, quoted as for a shell. No shell sees them, so nothing is expanded.
    default: ''
  baseline:
    description: An earlier stored run, such as the main branch's. Only findings that it does not have then fail the job.
    default: ''
  working-directory:
    description: Where it runs.
    default: .
  artifact:
    description: A name for the uploaded run, unique in the workflow. Empty uploads nothing.
    default: crash-harness
  upload-private:
    description: Whether to upload saved crash states and dumps too. They can hold whatever the app held.
    default: 'false'
  python-version:
    description: For the harness alone; the job's own Python stays as it is.
    default: '3.12'

outputs:
  verdict:
    description: pass, fail or unknown.
    value: ${{ steps.result.outputs.verdict }}
  folder:
    description: The stored run, which holds report.html and run.json. Empty if nothing could start.
    value: ${{ steps.result.outputs.folder }}
  junit:
    description: The JUnit file. Empty if nothing could start.
    value: ${{ steps.result.outputs.junit }}
  new:
    description: With a baseline, the number of new findings.
    value: ${{ steps.result.outputs.new }}
  known:
    description: With a baseline, the number of known findings.
    value: ${{ steps.result.outputs.known }}
  fixed:
    description: With a baseline, the number of fixed findings.
    value: ${{ steps.result.outputs.fixed }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        place=$(mktemp -d "$RUNNER_TEMP/crash-harness.XXXXXX")
        "$PYTHON" -m venv "$place/venv"
        [ -d "$place/venv/bin" ] || cp -R "$place/venv/Scripts" "$place/venv/bin" # Windows names that folder Scripts.
        "$place/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "place=$place" >> "$GITHUB_OUTPUT"

    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CRASH_HARNESS_PLACE: ${{ steps.install.outputs.place }}
        CRASH_HARNESS_COMMAND: ${{ inputs.command }}
        CRASH_HARNESS_ARGS: ${{ inputs.args }}
        CRASH_HARNESS_BASELINE: ${{ inputs.baseline }}
      # By exec, so that a cancelled job's signal reaches the harness and the report so far is written.
      run: |
        exec "$CRASH_HARNESS_PLACE/venv/bin/python" -I -c '
        import os, subprocess, sys
        from harness.process.host import host
        names = ("PLACE", "COMMAND", "ARGS", "BASELINE")
        place, command, args, baseline = (os.environ.pop(f"CRASH_HARNESS_{name}") for name in names)
        try:
            words = host.split_command(args)
        except ValueError as error:
            print(f"error: cannot split args into words: {error}", file=sys.stderr)
            sys.exit(2)
        outputs = ["--out", f"{place}/runs", "--junit", f"{place}/junit.xml"]
        outputs += ["--baseline", baseline] if baseline else []
        argv = [sys.executable, "-P", "-m", "harness", command, *outputs, *words]
        # On Windows, exec would return at once, with status 0.
        sys.exit(subprocess.call(argv)) if os.name == "nt" else os.execv(sys.executable, argv)
        '

    - id: result
      if: always()
      shell: bash
      env:
        PLACE: ${{ steps.install.outputs.place }}
      run: |
        if [ -f "$PLACE/runs/latest/run.json" ]; then
          folder=$(cd "$PLACE/runs/latest" && pwd -P)
          printf 'folder=%s\njunit=%s\n' "$folder" "$PLACE/junit.xml" >> "$GITHUB_OUTPUT"
          "$PLACE/venv/bin/python" -I -c '
        import json, sys
        run = json.load(sys.stdin.buffer)
        print("verdict=" + run["verdict"])
        for status in ("new", "known", "fixed") if run["baseline"] else ():
            count = sum(each["status"] == status for each in run["baseline"]["findings"])
            print(f"{status}={count}")
        ' < "$folder/run.json" >> "$GITHUB_OUTPUT"
        else
          echo verdict=unknown >> "$GITHUB_OUTPUT"
        fi

    - if: always() && inputs.artifact != '' && steps.result.outputs.folder != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        overwrite: true
        include-hidden-files: true
        path: |
          ${{ steps.result.outputs.folder }}
          ${{ inputs.upload-private != 'true' && format('!{0}/**/private/**', steps.result.outputs.folder) || '' }}
