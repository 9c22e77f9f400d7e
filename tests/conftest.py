import compileall
import subprocess
import sys
import tomllib
from contextlib import closing
from xml.etree import ElementTree

import pytest

pytest.register_assert_rewrite("support")

from builds import make  # noqa: E402
from desktop import Desktop  # noqa: E402
from support import ROOT, Harness  # noqa: E402

# Where PYTHONDONTWRITEBYTECODE is set, each of a thousand starts would compile the package again.
compileall.compile_dir(ROOT / "harness", quiet=1)


@pytest.fixture
def harness(tmp_path):
    return Harness(tmp_path)


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """Package Storyteller with real Electron, for tests that run it. No test may change this build."""
    return make.make_folder(tmp_path_factory.mktemp("sound"))


@pytest.fixture
def own_desktop(tmp_path):
    """For a fault that outlasts its window."""
    with closing(Desktop(tmp_path / "desktop")) as desktop:
        yield desktop


@pytest.fixture
def install(harness):
    """Make a package's entry points visible to the commands that the test starts."""

    def install(package, group, entries):
        harness.write(f"site/{package}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
        harness.write(f"site/{package}-1.dist-info/entry_points.txt", "\n".join(lines))
        harness.env["PYTHONPATH"] = f"{harness.folder / 'site'}:{ROOT}"

    return install


@pytest.fixture
def run_pytest(harness, install):
    """A real pytest that finds the plugin as pyproject.toml declares it. Gives the outcome, and each test's."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
    install("declared", "pytest11", declared)
    harness.write("pytest.ini", "[pytest]\n")

    def run(*arguments):
        env = {name: value for name, value in harness.env.items() if not name.startswith("PYTEST_")}
        argv = [sys.executable, "-m", "pytest", "--junitxml=results.xml", "--strict-markers", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        outcome = harness.finish(subprocess.Popen(argv, cwd=harness.folder, env=env, **pipes))
        results = harness.folder / "results.xml"
        cases = ElementTree.parse(results).iter("testcase") if results.exists() else []
        return outcome, {case.get("name"): "+".join(part.tag for part in case) or "passed" for case in cases}

    return run


NOTES = """
    import json, os, signal, sys, time

    mode = sys.argv[1]
    if mode == "die":
        print("dying", flush=True)
        os.kill(os.getpid(), signal.SIGABRT)
    with open("notes.json", "w") as file:
        file.write('{"notes": ["one"' if mode == "torn" else json.dumps({"notes": ["one"]}))
    print("saved id=7", flush=True)
    time.sleep(120)
"""


@pytest.fixture
def notes(harness):
    """The command of a small app, which takes `whole`, `torn` or `die`."""
    return [sys.executable, harness.write("notes.py", NOTES)]
