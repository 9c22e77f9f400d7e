"""Runs the shipped scenarios again and again with every core loaded, and counts what must never happen.

Each case gets an equal share of the time, so quick ones run more often; none runs fewer than three times.
"""

import argparse
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
FEWEST = 3
# Ends by itself if this script is killed.
SPINNER = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100000))"
CHURN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: os.system(':')"
NEEDS_TRACER = re.compile(r"^sweep:|\bexact:|\bself_contained:", re.MULTILINE)
PLANTED = {
    "recorder/kill-during-encoding.yaml": ["bug=repeated-frame", "bug=global-manifest"],
    "recorder/kill-during-capture.yaml": ["bug=manifest-left", "bug=wipes-others", "bug=touches-frames"],
    "electron/kill-during-capture.yaml": ["bug=global-manifest", "bug=wipes-others"],
    "electron/kill-during-encoding.yaml": ["bug=early-cleanup"],
    "chat/flood-kills-renderer.yaml": ["bug=busy-for-ever"],
    "sleep/watchdog.yaml": ["bug=wall-clock"],
    "sleep/upload.yaml": ["bug=expired-token"],
    "gallery/redis-daemon.yaml": ["aof=no"],
}


@dataclass
class Case:
    arguments: list
    verdict: str
    begun: int = 0
    seconds: float = 0


def cases():
    folder = ROOT / "scenarios"
    sound = [Case([str(path)], "pass") for path in sorted(folder.rglob("*.yaml"))]
    return sound + [Case([str(folder / file), "--var", bug], "fail") for file, bugs in PLANTED.items() for bug in bugs]


def adopt_orphans():
    """Whatever gets away from a run becomes a child of this script, whatever it has done to hide."""
    assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0


def alive_in(folder):
    """Those that got away from the run that had this folder."""
    for process in psutil.Process().children():
        with suppress(psutil.Error):
            if any(place.startswith(folder) for place in (process.cwd(), process.environ().get("HOME", ""))):
                yield f"{process.pid} {process.name()}"


def run_once(case, keep_in):
    counts = Counter()
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        argv = [sys.executable, "-m", "harness", "run", *case.arguments, "--json", "--out", out]
        done = subprocess.run(argv, cwd=ROOT, env=os.environ | {"TMPDIR": temporary}, capture_output=True, text=True)
        verdicts = [each["verdict"] for each in json.loads(done.stdout)["scenarios"]] if done.stdout else ["none"]
        for orphan in alive_in(temporary):
            print(f"orphan: {orphan}, of {case.arguments}", flush=True)
            counts["orphans"] += 1
        counts["runs"] = len(verdicts)
        counts["wrong verdicts"] = sum(verdict != case.verdict for verdict in verdicts)
        counts["leftover folders"] = len(os.listdir(temporary))
        if counts["wrong verdicts"] or counts["leftover folders"]:
            kept = shutil.copytree(out, keep_in / Path(out).name, symlinks=True)
            print(
                f"{case.arguments}: {verdicts}, left {os.listdir(temporary)}; kept in {kept}\n{done.stderr}", flush=True
            )
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1)
    parser.add_argument("-k", default="", help="only the files whose path holds this")
    parser.add_argument("--as-macos", action="store_true", help="the portable path, beside processes that come and go")
    options = parser.parse_args()
    chosen = [case for case in cases() if options.k in case.arguments[0]]
    if options.as_macos:
        os.environ |= {"CRASH_HARNESS_PORTABLE": "1", "PYTHONPATH": str(Path(__file__).with_name("as_macos"))}
        chosen = [case for case in chosen if not NEEDS_TRACER.search(Path(case.arguments[0]).read_text())]
    totals, lock = Counter(), threading.Lock()
    adopt_orphans()

    def work(_):
        while True:
            with lock:
                case = min(chosen, key=lambda each: (min(each.begun, FEWEST), each.seconds))
                if totals["runs"] >= options.runs and case.begun >= FEWEST:
                    return
                estimate = case.seconds / max(case.begun, 1)  # so that the others do not all pick it too
                case.begun, case.seconds = case.begun + 1, case.seconds + estimate
            began = time.monotonic()
            counts = run_once(case, ROOT / "reports" / "flakes")
            with lock:
                case.seconds += time.monotonic() - began - estimate
                if (totals["runs"] + counts["runs"]) // 100 > totals["runs"] // 100:
                    print(dict(totals), flush=True)
                totals.update(counts)

    with ExitStack() as stack, ThreadPoolExecutor(options.jobs) as pool:
        for _ in range(os.cpu_count()):
            stack.callback(
                stack.enter_context(
                    subprocess.Popen([sys.executable, "-c", CHURN if options.as_macos else SPINNER])
                ).kill
            )
        list(pool.map(work, range(options.jobs)))
    for process in psutil.Process().children(recursive=True):
        # One that has ended since counts too: it outlived the run that started it. But on macOS a supervisor inherits
        # no grandchild, so those that it killed are left for us to reap.
        if options.as_macos and process.status() == psutil.STATUS_ZOMBIE:
            continue
        print(f"orphan: {process.pid} {process.name()} {process.status()}")
        totals["orphans"] += 1
        process.kill()
    for case in chosen:
        print(f"{case.begun:5} times, {case.seconds / case.begun:5.1f} s each: {' '.join(case.arguments)}")
    faults = ("wrong verdicts", "orphans", "leftover folders")
    print(", ".join(f"{totals[name]} {name}" for name in ("runs", *faults)))
    sys.exit(any(totals[name] for name in faults))


if __name__ == "__main__":
    main()
