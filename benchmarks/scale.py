"""No cliffs: ten times the job takes about ten times as long. Name some cases to run only those."""

import resource
import sys

from _measure import finish, report, run_scenario, workspace

WORK = """
import json, os, sys
kind, count = sys.argv[1], int(sys.argv[2])
def put(path, text, mode="w"):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, mode) as file:
        file.write(text)
for number in range(count):
    if kind == "tree":
        put(f"tree/{number // 100}/{number}", "x")
    elif kind == "files":
        put(f"made/{number}", "x")
    elif kind == "large":
        put(f"made/{number}", "x" * 16384)
    elif kind == "appends":
        put("log", f"{number}\\n", "a")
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
RUN = "{run: $python -S $here/work.py %s}"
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
sweep: true
"""


def operations(kind, fault):
    return f"steps: [{RUN % f'{kind} $n'}, crash, {NOTHING}]\nsweep: {{faults: [{fault}], limit: 50}}"


TENFOLD = {
    "manifests": (MANIFESTS, 20),
    "untouched files": (TREE, 1000),
    "nested folders": (DEEP, 120),
    "created files under power-strict": (operations("files", "power-strict"), 100),
    "appends under kill": (operations("appends", "kill"), 1000),
    "appends under power": (operations("appends", "power"), 300),
    "saves under power-strict": (operations("saves", "power-strict"), 50),
}


def cost(scenario, value):
    """Processor seconds of the whole command and all that it waits for, which a busy machine hardly changes."""
    with workspace() as folder:
        (folder / "work.py").write_text(WORK)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run_scenario(folder, f"vars: {{n: {value}}}\ntimeout: 5m\n{scenario}", "--jobs", "1")
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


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
finish()
