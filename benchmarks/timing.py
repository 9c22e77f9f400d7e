"""How well the harness measures, and what that costs.

Accuracy: an app prints a marker, spins for 10 ms and prints another, 300 times. `latency` gets no clock from it.

Sampling: the CPU time of the harness and its supervisors during six quiet seconds beside a running Chromium, less that
of the same run with the sampler taken out; once as in every run, and once at the faster pace of a `usage` check.

Growth: an app prints marker lines as fast as it can, and every check that reads them all is judged. The figure is the
scenario's own time, without Python's start, for a million lines over that for a hundred thousand; the best of three.

Give `accuracy`, `sampling` or `growth` to run only that.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
from _measure import ROOT, finish, report, run_scenario, workspace

sys.path.append(str(ROOT / "fixtures"))
from browser import chromium_command

PLANTED = """
import os, time
for n in range(300):
    began = time.perf_counter()
    os.write(1, b"in %d\\n" % n)
    while time.perf_counter() < began + 0.010:
        pass
    os.write(1, b"out %d\\n" % n)
    time.sleep(0.002)
"""
WITHOUT_SAMPLER = """
from harness.runtime.observers.usage import Sampler
Sampler.tick = lambda self: None
"""
MAIN = "from harness.cli import main; main()"
QUIET_SECONDS = 6


def accuracy(folder):
    (folder / "planted.py").write_text(PLANTED)
    run = run_scenario(
        folder,
        r"""
        app: $python $here/planted.py
        steps:
          - launch
          - wait: {exit: 0}
          - expect: {latency: 'in (?P<id>\d+)', until: 'out (?P<id>\d+)'}
        """,
    )
    (measured,) = run["scenarios"][0]["measurements"]
    for name in ("p50", "p95"):
        error = abs(measured[name] - 10)
        report(f"error in the {name} of a planted 10 ms", error, " ms", at_most=1, beside=f"read {measured[name]} ms")


def cpu_seconds(processes):
    return sum(int(Path(f"/proc/{each.pid}/schedstat").read_text().split()[0]) for each in processes) / 1e9


def quiet_cost(folder, prelude="", check="{processes: 1..}"):
    """Per cent of a core, and how many processes were sampled."""
    browser = chromium_command("$home/profile", "--headless", "--remote-debugging-port=0", "about:blank")
    (folder / "quiet").unlink(missing_ok=True)
    (folder / "scenario.yaml").write_text(
        f"""
        app: {json.dumps(browser)}
        steps:
          - launch
          - wait: {{processes: 1.., matching: --type=renderer}}
          - sleep: 1s
          - shell: touch "$here/quiet"
          - sleep: {QUIET_SECONDS + 1}s
          - expect: {check}
        """
    )
    argv = [sys.executable, "-c", prelude + MAIN, "run", "scenario.yaml"]
    with subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL) as run:
        while not (folder / "quiet").exists() and run.poll() is None:
            time.sleep(0.05)
        harness = psutil.Process(run.pid)
        ours = [harness, *harness.children()]
        count = len(harness.children(recursive=True)) + 1 - len(ours)
        before = cpu_seconds(ours)
        time.sleep(QUIET_SECONDS)
        cost = 100 * (cpu_seconds(ours) - before) / QUIET_SECONDS
    if run.returncode:
        sys.exit(f"the quiet run ended with {run.returncode}")
    return cost, count


def sampling(folder):
    without, _ = quiet_cost(folder, WITHOUT_SAMPLER)
    for what, check in (("sampling", "{processes: 1..}"), ("sampling for usage", "{usage: app, memory: 1TiB}")):
        cost, count = quiet_cost(folder, check=check)
        beside = f"{count} processes; the whole harness {cost:.2f}%, without the sampler {without:.2f}%"
        report(what, cost - without, "% of a core", at_most=2, beside=beside)


def markers(folder, lines):
    (folder / "markers").write_text("".join(f"in {n} size={n % 977}\nout {n}\n" for n in range(lines // 2)))
    run = run_scenario(
        folder,
        r"""
        app: cat $here/markers
        timeout: 5m
        steps:
          - launch
          - wait: {exit: 0}
          - expect:
              - {latency: '^in (?P<id>\d+)', until: '^out (?P<id>\d+)'}
              - {paired: '^in (\d+)', closed_by: '^out (\d+)'}
              - {metric: 'size=(\d+)'}
              - {rate: ^out}
              - {silence: 1m, matching: ^in}
        """,
    )
    (scenario,) = run["scenarios"]
    if scenario["measurements"][0]["count"] != lines // 2:
        sys.exit("not every pair was measured")
    return scenario["seconds"]


def growth(folder):
    pairs = [(markers(folder, 100_000), markers(folder, 1_000_000)) for _ in range(3)]
    few, many = map(min, zip(*pairs, strict=True))
    report("a million marker lines over 100,000", many / few, "x", at_most=12, beside=f"{many:.2f} s and {few:.2f} s")


if __name__ == "__main__":
    for part in (accuracy, sampling, growth):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with workspace() as made:
                part(made)
    finish()
