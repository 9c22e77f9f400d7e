"""How close a sweep comes to the cost of its checks. Name some parts to run only those.

The floor is the same check, run once for each state by a bare loop on every core. It is set against the sweep's own
step, which leaves out start-up and recording. The release is 8a8db3e, taken from git and run by the same Python. The
two sides take turns, and the figures are medians.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _measure import COMMAND, ROOT, finish, report, run_scenario, timed, unpack_release, workspace
from sweep import CHECK, INSERTS, appends, scenario, sweep_step

sys.path.append(str(ROOT / "tests"))
import electron_apps
from electron.test_sweeps import APP, PAGE

RELEASE = "8a8db3e"
CORES = len(os.sched_getaffinity(0))
POSTGRES = r"""
timeout: 120s
app:
  command: $bin/postgres -D db -k $tmp -h '' -c shared_buffers=1MB -c dynamic_shared_memory_type=mmap
  user: nobody
setup:
  - run: runuser -u nobody -- $bin/initdb -D db --no-sync --wal-segsize=1 --locale=C --auth=trust
  - shell: echo 'create table t(id int primary key)' | runuser -u nobody -- $bin/postgres --single -F -D db postgres
steps:
  - launch
  - wait: ready to accept
  - shell: for id in $(seq 200); do echo "insert into t values ($id) returning 'saved ' || id;"; done | $psql
  - crash
  - launch
  - wait: ready to accept
  - expect: {acked: '^saved (\d+)', listed_by: $psql -c 'select id from t'}
sweep: {from: ready to accept, ignore: db/pg_dynshmem, budget: 2m}
""".replace("$psql", "$bin/psql -h $tmp -U nobody -d postgres -XAtq")


def in_turns(turns, *sides):
    return [statistics.median(each) for each in zip(*([side() for side in sides] for _ in range(turns)), strict=True)]


TRANSACTIONS = scenario(
    ["sqlite3", "db", *INSERTS], {"command": CHECK, "equals": "ok"}, ["sqlite3", "db", "create table t(id)"]
)


def sqlite(folder):
    _, states = sweep_step(run_scenario(folder, TRANSACTIONS))
    subprocess.run(["sqlite3", "db", "create table t(id)"], cwd=folder, check=True)

    def floor():
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda _: subprocess.run(CHECK, cwd=folder, capture_output=True, check=True), range(states)))

    bare, swept = in_turns(9, lambda: timed(floor), lambda: sweep_step(run_scenario(folder, TRANSACTIONS))[0])
    beside = f"{swept:.2f}s against {bare:.2f}s, for {states} states"
    report("ten SQLite transactions, over the floor", swept / bare, "×", at_most=1.3, beside=beside)


def electron(folder):
    """The floor is the recovery's own steps, repeated by a plain run on every core."""
    os.environ.update(electron_apps.ENVIRONMENT)
    (electron_apps.write_app(folder / "app", APP) / "index.html").write_text(PAGE)
    app = [str(electron_apps.electron()), str(folder / "app"), "--remote-debugging-port=0"]
    loaded = {"wait": {"screen": "green", "text": "Loaded"}}
    work = [{"launch": None, "env": {"SAVE": "careful"}}, loaded, {"click": "#save"}, {"wait": "saved"}, "crash"]
    narrowed = {"only": [f"$home/.config/jot/{name}" for name in ("IndexedDB", "notes.json", "tmp")]}
    text = json.dumps({"app": app, "steps": [*work, "launch", loaded], "sweep": narrowed})
    swept, states = sweep_step(run_scenario(folder, text))
    rounds = states // CORES

    def lane(number):
        (place := folder / str(number)).mkdir()
        run = run_scenario(
            place, json.dumps({"app": app, "steps": [*work, *["launch", loaded, "crash"] * rounds, "launch", loaded]})
        )
        return sum(step["seconds"] for step in run["scenarios"][0]["steps"][len(work) : -2])

    with ThreadPoolExecutor(CORES) as pool:
        bare = statistics.mean(pool.map(lane, range(CORES))) * states / (rounds * CORES)
    beside = f"{swept:.1f}s against {bare:.1f}s, for {states} states"
    report("an Electron app that saves a note, over the floor", swept / bare, "×", at_most=1.3, beside=beside)


def postgres(folder):
    """It needs root and PostgreSQL. The floor recovers the last state, and pays nothing for putting it back."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    began = time.perf_counter()
    run = run_scenario(folder, POSTGRES, f"--var=bin={programs}", "--keep")
    swept, (step, states) = time.perf_counter() - began, sweep_step(run)
    kept = Path(run["scenarios"][0]["sandbox"])
    shutil.move(kept / "data/db", folder / "crashed")
    shutil.rmtree(kept)
    folder.chmod(0o755)

    def recover(db):
        server = [programs / "postgres", "-D", db, "-k", db, "-h", "", "-cshared_buffers=1MB"]
        server.append("-cdynamic_shared_memory_type=mmap")
        options = {"user": "nobody", "cwd": db, "process_group": 0, "stderr": subprocess.PIPE}
        with subprocess.Popen(server, **options) as process:
            try:
                next(line for line in process.stderr if b"ready to accept" in line)
                client = [programs / "psql", "-h", db, "-Unobody", "-dpostgres", "-XAtqc", "select id from t"]
                subprocess.run(client, capture_output=True, check=True)
            finally:
                process.send_signal(signal.SIGQUIT)  # its children have groups of their own

    def lane(number):
        db, seconds = folder / f"db{number}", 0
        for _ in range(states // CORES):
            subprocess.run(["cp", "-a", folder / "crashed", db], check=True)
            os.sync()
            seconds += timed(lambda: recover(db))
            shutil.rmtree(db)
        return seconds

    with ThreadPoolExecutor(CORES) as pool:
        bare = statistics.mean(pool.map(lane, range(CORES)))
    beside = (
        f"{swept:.1f}s against {bare:.1f}s, for {states} states; {swept - step:.1f}s of it outside the sweep's step"
    )
    report("PostgreSQL, over the floor", swept / bare, "×", at_most=1.3, beside=beside)


def both(folder):
    """How to run this checkout and the release: each gives the seconds and the stored run."""
    unpack_release(RELEASE, folder)
    (place := folder / "place").mkdir()

    def runner(source):
        def run(*arguments):
            began, env = time.perf_counter(), os.environ | {"PYTHONPATH": str(source)}
            argv = [*COMMAND, arguments[0], "--json", *arguments[1:]]
            done = subprocess.run(argv, cwd=place, env=env, capture_output=True)
            if done.returncode > 1:
                sys.exit(done.stderr)
            return time.perf_counter() - began, json.loads(done.stdout)

        return run

    return place, runner(ROOT), runner(folder)


def formatter(folder):
    place, ours, theirs = both(folder)
    command = [str(Path(sys.executable).with_name("ruff")), "format", "--no-cache", "."]

    def write():
        (place / "code").mkdir(exist_ok=True)
        for number in range(10):
            (place / f"code/{number}.py").write_text("x  =  [ 1,2 ]\n" * 200)

    write()
    sides = [lambda run=run: run("sweep", "--from", "code", "--", *command)[0] for run in (ours, theirs)]
    against_release("a formatter on ten files", *sides)


def transactions(folder):
    place, *runs = both(folder)
    (place / "scenario.yaml").write_text(TRANSACTIONS)
    against_release("ten SQLite transactions", *(lambda run=run: run("run", "scenario.yaml")[0] for run in runs))


def against_release(what, ours, theirs):
    now, before = in_turns(11, ours, theirs)
    beside = f"{now:.2f}s against {before:.2f}s"
    report(f"the whole command on {what}, over the release", now / before, "×", at_most=1, beside=beside)


def states(folder):
    """The check looks at the one file that changes, so no state is skipped."""
    place, *runs = both(folder)
    (place / "scenario.yaml").write_text(scenario(appends(2000), {"file": "*", "count": "0.."}))

    def rate(run):
        seconds, count = sweep_step(run("run", "scenario.yaml", "--jobs=1")[1])
        return count / seconds

    now, before = in_turns(7, *(lambda run=run: rate(run) for run in runs))
    beside = f"{now:,.0f} against {before:,.0f}"
    report("states a second with a built-in check, over the release", now / before, "×", at_least=2, beside=beside)


def calls(folder, count=20_000):
    place, *runs = both(folder)
    (place / "scenario.yaml").write_text(scenario(appends(count), {"file": "."}, sweep={"limit": 10}))

    def traced(run):
        run("run", "scenario.yaml")
        return float(next(place.glob("reports/latest/*/output.log")).read_text().split()[-1])

    def untraced():
        return float(subprocess.run(appends(count), cwd=place, capture_output=True).stdout.split()[-1])

    bare, now, before = in_turns(5, untraced, *(lambda run=run: traced(run) for run in runs))
    beside = f"{(now - bare) / count * 1e6:.0f}µs against {(before - bare) / count * 1e6:.0f}µs"
    report("a traced write, over the release", (now - bare) / (before - bare), "×", at_most=1, beside=beside)


for part in (sqlite, electron, postgres, transactions, formatter, states, calls):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        with workspace() as folder:
            part(folder)
finish()
