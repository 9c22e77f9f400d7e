"""No cliffs: ten times the job takes about ten times as long. Name some cases to run only those."""

import subprocess
import sys

from _measure import COMMAND, finish, report, workspace

WORK = """
import json, os, sys, threading
kind, count = sys.argv[1], int(sys.argv[2])
def put(path, text, mode="w"):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, mode) as file:
        file.write(text)
log = os.open("log", os.O_WRONLY | os.O_CREAT) if kind in ("log", "megabytes") else None
together = threading.Barrier(count)
def save_beside_others(number):
    together.wait()
    put(f"made/{number}.new", "x")
    os.rename(f"made/{number}.new", f"made/{number}")
for number in range(count):
    if kind == "tree":
        put(f"tree/{number // 100}/{number}", "x")
    elif kind == "files":
        put(f"made/{number}", "x")
    elif kind == "large":
        put(f"made/{number}", "x" * 16384)
    elif kind == "appends":
        put("log", f"{number}\\n", "a")
    elif log:
        os.write(log, os.urandom(1 << 20) if kind == "megabytes" else b"%d\\n" % number)
    elif kind == "threads":
        threading.Thread(target=save_beside_others, args=[number]).start()
    elif kind == "saves":
        with open("saved.new", "w") as file:
            print(number, file=file, flush=True)
            os.fsync(file.fileno())
        os.rename("saved.new", "saved")
    elif kind == "nest":
        os.mkdir("in")
        os.chdir("in")
    elif kind == "manifests":
        put(f"pending/{number}.json", json.dumps({"folder": f"takes/{number}"}))
        for part in range(10):
            put(f"takes/{number}/{part}", "x")
"""
RUN = "{run: $python -S $here/work.py %s, status: 0..1}"
NOTHING = "{expect: {file: absent, count: 0}}"
MANIFESTS = f"""
setup: [{RUN % "manifests $n"}]
steps: [{{each_manifest: pending/*.json, owns: $manifest.folder, steps: [{{run: [rm, $manifest]}}]}}]
"""
TREE = f"""
setup: [{RUN % "tree $n"}]
steps: [{RUN % "saves 20"}, crash, {{expect: {{old_or_new: '**/saved'}}}}]
sweep: {{faults: [kill, power]}}
"""
DEEP = f"setup: [{RUN % 'nest $n'}]\nsteps: [{{run: mv in out}}, crash, {NOTHING}]\nsweep: true"
OPENING = f"""
setup: [{RUN % "large 1000"}]
steps:
  - {RUN % "appends 30"}
  - crash
  - expect: {{command: [$python, -S, -c, "for i in range(1000): open(f'made/{{i}}', '$n').close()"]}}
sweep: {{skip_known: false}}
"""
RUN_AGAIN = ("disk-full", "io-error")


def operations(kind, fault):
    limit = 10 if fault in RUN_AGAIN else 50
    return f"steps: [{RUN % f'{kind} $n'}, crash, {NOTHING}]\nsweep: {{faults: [{fault}], limit: {limit}}}"


TENFOLD = {
    "manifests": (MANIFESTS, 20),
    "untouched files": (TREE, 1000),
    "nested folders": (DEEP, 120),
    **{
        f"{kind} under {fault}": (operations(kind, fault), size)
        for kind, size in {"files": 100, "appends": 300, "saves": 50, "megabytes": 4, "threads": 10, "nest": 30}.items()
        for fault in ("kill", "power", "power-strict", "disk-full", "io-error")
        if (kind, fault) != ("nest", "io-error")  # it writes nothing that could fail
    },
}
HUGE = {
    "100,000 appends under power": (operations("log", "power"), 100_000),
    "a file of 1 GiB under power": (operations("megabytes", "power"), 1024),
}
# A small limit measures the listing of the states. It may miss a class, so the sweep may end as UNKNOWN for that alone.
USAGE = "import resource, subprocess, sys; done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE)\n"
USAGE += "if done.returncode and not (done.returncode == 3 and b'sample is too small' in done.stdout): sys.exit(1)\n"
USAGE += "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"


def usage(scenario, value):
    """Of the whole command and all that it waits for: processor seconds, which a busy machine hardly changes, and
    the peak MiB of its largest process."""
    with workspace() as folder:
        (folder / "work.py").write_text(WORK)
        (folder / "scenario.yaml").write_text(f"vars: {{n: {value}}}\ntimeout: 5m\n{scenario}")
        argv = [sys.executable, "-c", USAGE, *COMMAND, "run", "scenario.yaml", "--jobs", "1"]
        seconds, peak = subprocess.run(argv, cwd=folder, capture_output=True, check=True).stdout.split()
        return float(seconds), int(peak) / 1024


def cost(scenario, value):
    return usage(scenario, value)[0]


def is_wanted(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


for name, (scenario, size) in TENFOLD.items():
    if is_wanted(name):
        small, large = cost(scenario, size), cost(scenario, 10 * size)
        beside = f"{large:.2f}s for {10 * size:,}, {small:.2f}s for {size:,}"
        report(f"ten times the {name}", large / small, "x", at_most=12, beside=beside)
if is_wanted(name := "a recovery that opens 1,000 files for writing, over one that reads them"):
    reading, writing = cost(OPENING, "rb"), cost(OPENING, "r+b")
    report(name, writing / reading, "x", at_most=1.25, beside=f"{writing:.2f}s against {reading:.2f}s")
for name, (scenario, size) in HUGE.items():
    if is_wanted(name):
        seconds, peak = usage(scenario, size)
        report(f"memory for {name}", peak, "MiB", at_most=300, beside=f"in {seconds:.0f}s")
finish()
