"""Shared by the benchmarks: running the real command, and reporting a figure against its target."""

import compileall
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "harness"]
_missed = []

# pip compiles what it installs, but not a checkout; with PYTHONDONTWRITEBYTECODE set, every start would pay for it.
compileall.compile_dir(ROOT / "harness", quiet=1)


@contextmanager
def workspace():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def unpack_release(commit, folder):
    """Put that commit's package into the folder, compiled. PYTHONPATH then makes this Python run it."""
    archive = subprocess.run(["git", "archive", commit, "harness"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    compileall.compile_dir(folder / "harness", quiet=1)


def timed(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def run_scenario(folder, text, *arguments, command="run", code=0):
    """The stored run."""
    (folder / "scenario.yaml").write_text(dedent(text))
    argv = [*COMMAND, command, "scenario.yaml", "--json", *arguments]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode != code:
        sys.exit(f"exit {done.returncode}, not {code}:\n{done.stderr}")
    return json.loads(done.stdout)


def report(what, value, unit, *, at_most=None, at_least=None, beside=""):
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    target = f"at most {at_most}" if at_most is not None else f"at least {at_least}"
    print(f"{'met   ' if met else 'MISSED'} {what}: {value:.3g}{unit} ({target}{unit}) {beside}".rstrip(), flush=True)
    if not met:
        _missed.append(what)


def finish():
    sys.exit(1 if _missed else 0)
