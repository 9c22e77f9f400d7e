"""What a sweep costs.

Sooner: the whole `crash-harness sweep` command, beside the plain way to the same states: for each point, copy the
start, run the work under strace until it is killed at that call, and run the check. That side pays for no harness.
The two take five turns each, and the figures are medians. A turn of the sweep is the mean of five, since one is too
short to even out the machine's drift as the other side does.
Our own time: the sweep's step with one worker, less the same check run as often by `subprocess`, for each state.
Growth: the command's time and peak memory with ten times the operations; and the time for each further state when
the sandbox also holds 1,000 files, 50 MB in all, that the work does not touch.
Confinement: the whole command, against the last release that had none; the median of 40 pairs, in both orders.
"""

import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys

from _measure import COMMAND, ROOT, finish, report, run_scenario, timed, unpack_release, workspace

INSERTS = [f"insert into t values({number}); select 'saved {number}'" for number in range(10)]
CHECK = ["sqlite3", "db", "pragma integrity_check"]
APPENDS = "import os, time; f = os.open('log', os.O_WRONLY | os.O_CREAT); began = time.perf_counter()\n"
APPENDS += "for _ in range({}): os.write(f, b'a line of the log\\n')\nprint('took', time.perf_counter() - began)"
UNCONFINED_RELEASE = "e49479f"
WITHOUT_NAMESPACES = [sys.executable, "-IS", ROOT / "tests/harm/denying.py", "namespaces"]
EVERY_STATE = {"skip_known": False}
BALLAST = "import os; os.mkdir('b'); [open(f'b/{n}', 'wb').write(os.urandom(50_000)) for n in range(1000)]"


def scenario(work, check, setup=("true",), sweep=True):
    steps = [{"run": list(work)}, "crash", {"expect": check}]
    return json.dumps({"setup": [{"run": list(setup)}], "steps": steps, "sweep": sweep})


def sweep_step(run):
    """Its seconds, and its states."""
    result = run["scenarios"][0]
    return result["steps"][-1]["seconds"], result["sweep"]["states"]


def once_for_each_point(folder, work, every):
    """Seconds, scaled up from every so many points."""
    start, copy = folder / "start", folder / "copy"
    start.mkdir()
    subprocess.run(["sqlite3", "db", "create table t(id)"], cwd=start, check=True)

    def attempt(*options):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(start, copy)
        subprocess.run(["strace", "-f", f"-o{folder}/calls", *options, *work], cwd=copy, capture_output=True)
        subprocess.run(CHECK, cwd=copy, capture_output=True, check=True)

    attempt("-etrace=pwrite64,?unlink,unlinkat")
    calls = re.findall(r"(?m)^\d+ +(\w+)\(", (folder / "calls").read_text())
    counters = {call: itertools.count(1) for call in calls}
    points = [(call, next(counters[call])) for call in calls]
    tried = points[every // 2 :: every]
    seconds = timed(
        lambda: [attempt(f"-etrace={call}", f"-einject={call}:signal=KILL:when={nth}") for call, nth in tried]
    )
    return seconds * len(points) / len(tried)


def sooner(what, work, every, target):
    text = scenario(work, {"command": CHECK, "equals": "ok"}, ["sqlite3", "db", "create table t(id)"])

    def turn():
        with workspace() as folder:
            plain = once_for_each_point(folder, work, every)
            return plain, statistics.mean(timed(lambda: run_scenario(folder, text)) for _ in range(5))

    plain, swept = map(statistics.median, zip(*(turn() for _ in range(5)), strict=True))
    report(f"sooner for {what}", plain / swept, "×", at_least=target, beside=f"{swept:.2f}s against {plain:.1f}s")


def confinement(folder):
    sqlite = scenario(["sqlite3", "db", *INSERTS], {"command": CHECK}, ["sqlite3", "db", "create table t(id)"])
    states = scenario(appends(500), {"command": "true"}, sweep=EVERY_STATE)
    unpack_release(UNCONFINED_RELEASE, folder)
    (place := folder / "place").mkdir()

    def run(start, source):
        argv, env = [*start, *COMMAND, "run", "scenario.yaml"], os.environ | {"PYTHONPATH": str(source)}
        return timed(lambda: subprocess.run(argv, cwd=place, env=env, capture_output=True, check=True))

    for mechanism, start in {"a namespace": [], "Landlock": WITHOUT_NAMESPACES}.items():
        for what, text in {"ten SQLite transactions": sqlite, "500 states": states}.items():
            (place / "scenario.yaml").write_text(text)
            orders = [(ROOT, folder), (folder, ROOT)] * 20
            pairs = [{source: run(start, source) for source in order} for order in orders]
            ratio = statistics.median(pair[ROOT] / pair[folder] for pair in pairs)
            report(f"time when confined by {mechanism}, for {what}", ratio, "×", at_most=1.05)


def appends(count):
    return [sys.executable, "-Sc", APPENDS.format(count)]


def for_each_state(folder):
    check = [shutil.which("test"), "-d", "."]
    seconds, states = sweep_step(
        run_scenario(folder, scenario(appends(500), {"command": check}, sweep=EVERY_STATE), "--jobs=1")
    )
    bare = timed(lambda: [subprocess.run(check) for _ in range(states)])
    report("our own time for each state", (seconds - bare) / states * 1e3, "ms", at_most=2)


def cost(folder, text):
    """Seconds, and the peak MiB of the harness."""
    (folder / "scenario.yaml").write_text(text)
    usage = []

    def run():
        process = subprocess.Popen(
            [*COMMAND, "run", "scenario.yaml", "--jobs=1"], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, process.returncode, used = os.wait4(process.pid, 0)
        usage.append(used.ru_maxrss / 1024)
        if process.returncode:
            sys.exit(f"exit {process.returncode}")

    return timed(run), usage[0]


def growth(folder):
    check = {"file": "log", "count": "0..1"}
    small, large = (cost(folder, scenario(appends(count), check)) for count in (900, 9000))
    for what, unit, index in (("time", "s", 0), ("memory", "MiB", 1)):
        beside = f"{large[index]:.3g}{unit} against {small[index]:.3g}{unit}"
        report(f"{what} with ten times the operations", large[index] / small[index], "×", at_most=10, beside=beside)
    check, ballast = {"command": "true"}, [sys.executable, "-c", BALLAST]
    light, heavy = (
        [cost(folder, scenario(appends(count), check, setup, EVERY_STATE)) for count in (100, 1600)]
        for setup in (["true"], ballast)
    )
    ratio = (heavy[1][0] - heavy[0][0]) / (light[1][0] - light[0][0])
    once = f"and {heavy[0][0] - light[0][0]:.2f}s once, which includes making them"
    report("time for each state beside 50 MB in 1,000 files", ratio, "×", at_most=1.25, beside=once)
    report("more memory beside them", heavy[1][1] - light[1][1], "MiB", at_most=10)


def main():
    parts = sys.argv[1:] or ["sooner", "state", "growth", "confinement"]
    if "sooner" in parts:
        sooner("ten SQLite transactions", ["sqlite3", "db", *INSERTS], 1, 8)
        sooner("a start of 0.3 s", ["sh", "-c", 'sleep 0.3; exec sqlite3 db "$@"', "sh", *INSERTS], 8, 20)
    for name, part in {"state": for_each_state, "growth": growth, "confinement": confinement}.items():
        if name in parts:
            with workspace() as folder:
                part(folder)
    finish()


if __name__ == "__main__":
    main()
