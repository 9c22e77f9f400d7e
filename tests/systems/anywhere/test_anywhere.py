"""What must work on Linux, macOS and Windows alike. It uses the installed package, and no program but Python."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from textwrap import dedent

import psutil
import pytest
import yaml

from harness.runtime.sandbox.search_paths import is_system
from harness.screen.chromium import launching

IS_WINDOWS = sys.platform == "win32"
APP = """
    import atexit, os, subprocess, sys, time

    def save(careless):
        with open("notes" if careless else "draft", "w") as file:
            time.sleep(0.5)
            file.write("new")
        if not careless:
            os.replace("draft", "notes")
        time.sleep(0.5)

    mode = sys.argv[1]
    if mode in ("careless", "careful"):
        save(mode == "careless")
    elif mode == "child":
        atexit.register(open, "cleaned", "w")
        with open("journal", "w") as held:
            print("kept", file=held, flush=True)
            with open(sys.argv[2], "w") as file:
                file.write(str(os.getpid()))
            time.sleep(600)
    elif mode == "tree":
        apart = {"creationflags": 0x208} if os.name == "nt" else {"start_new_session": True}
        subprocess.Popen([sys.executable, __file__, "child", sys.argv[2]], stdout=subprocess.DEVNULL, **apart)
        while not (os.path.exists(sys.argv[2]) and os.path.getsize(sys.argv[2])):
            time.sleep(0.01)
        print("ready", flush=True)
        time.sleep(600)
    else:
        os.replace("journal", "recovered")
        print("home is", os.path.expanduser("~"), "and got", input(), flush=True)
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("app.py", APP)

    def write(self, name, text):
        (self.folder / name).write_text(dedent(text), encoding="utf-8")

    def start(self, *arguments, module="harness"):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        argv = [sys.executable, "-m", module, *arguments]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        return subprocess.Popen(argv, cwd=self.folder, env=env, encoding="utf-8", errors="replace", **pipes)

    def __call__(self, *arguments, code=0, **options):
        process = self.start(*arguments, **options)
        printed = process.communicate(timeout=600)[0]
        assert process.returncode == code, printed
        return printed

    def run(self, scenario, *arguments, code=0):
        self.write("scenario.yaml", scenario)
        return self("run", "scenario.yaml", *arguments, code=code)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "a project").mkdir()
    return Project(folder)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def test_a_tree_with_a_detached_child_is_killed_and_recovered(project):
    project.write(
        "scenario.yaml",
        r"""
        app: $python $here/app.py
        timeout: 120s
        steps:
          - launch: tree $here/pid
          - wait: ready
          - expect: {processes: 2..}
          - crash
          - expect: [processes: 0, exit: SIGKILL, {file: cleaned, count: 0}, {file: '**/jour*', contains: kept}]
          - launch: recover
          - send: "keys\n"
          - wait: home is $home and got keys
          - wait: {exit: 0}
          - expect: {file: recovered, contains: kept}
        """,
    )
    project("run", "scenario.yaml", "--junit", "junit.xml", "--keep")
    run = json.loads((project.folder / "reports/latest/run.json").read_text(encoding="utf-8"))
    assert run["verdict"] == "pass"
    assert "crash" in (project.folder / "reports/latest/report.html").read_text(encoding="utf-8")
    assert "<testcase" in (project.folder / "junit.xml").read_text(encoding="utf-8")
    assert "PASS" in project("report")
    project("clean")
    assert not Path(run["scenarios"][0]["sandbox"]).exists()


def test_a_check_that_polls_a_file_is_not_in_the_way_of_its_renames(project):
    saves = """
        import os
        for text in [b"x" * 4_000_000] * 60 + [b"done"]:
            with open("draft", "wb") as file:
                file.write(text)
            os.replace("draft", "notes")
    """
    project.write("saves.py", saves)
    project.run("app: $python $here/saves.py\ntimeout: 120s\nsteps: [launch, wait: {file: notes, contains: done}]")


def test_no_orphan_is_left_when_the_harness_is_killed(project):
    project.write("scenario.yaml", "app: $python $here/app.py tree $here/pid\nsteps: [launch, sleep: 10m]")
    with project.start("run", "scenario.yaml") as harness:
        try:
            until(lambda: (project.folder / "pid").exists() and (project.folder / "pid").read_text())
            child = psutil.Process(int((project.folder / "pid").read_text()))
            family = [child, child.parent()]
        finally:
            harness.kill()
    until(lambda: not any(each.is_running() for each in family))
    assert "removed" in project("clean")


def test_a_sweep_finds_a_rewrite_in_place_and_passes_its_twin(project, monkeypatch):
    monkeypatch.setenv("CRASH_HARNESS_PORTABLE", "1")
    scenario = """
        app: $python $here/app.py $way
        timeout: 120s
        setup: [{write: notes, text: old}]
        steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
        sweep: {budget: 1h}
        allow_write: /
    """
    assert "notes is empty" in project.run(scenario, "--var", "way=careless", code=1)
    assert "this is a sample" in project.run(scenario, "--var", "way=careful")


def test_a_script_ends_at_its_first_failing_line(project):
    python = '"%python%"' if IS_WINDOWS else '"$python"'
    step = {"shell": f'echo one> first\n{python} -c "exit(3)"\necho two> second', "status": 3}
    checks = [{"file": "first", "contains": "one"}, {"file": "second", "count": 0}]
    project.run(json.dumps({"steps": [step, {"expect": checks}]}))


def test_the_pytest_plugin(project):
    test = """
        def test_notes(crash_harness):
            app = crash_harness("$python $here/app.py careful", timeout="120s")
            app.launch()
            app.wait(exit=0)
            app.expect(file="notes", contains="new")
    """
    project.write("test_notes.py", test)
    assert "1 passed" in project("test_notes.py", module="pytest")


def test_the_gate_passes_the_files_of_a_sound_linux_build(project):
    (project.folder / "tally/bin").mkdir(parents=True)
    header = (b"\x7fELF\2\1\1" + bytes(9) + b"\3\0\xf3\0").ljust(64, b"\0")  # This is a program for RISC-V.
    for name in ("tally", "helper"):
        (program := project.folder / "tally/bin" / name).write_bytes(header)
        program.chmod(0o755)
    printed = project("gate", "tally", "--exe", os.path.join("bin", "tally"), "--inspect-only")
    assert "1 other program, whole and executable" in printed


def test_no_archive_leaves_its_folder_by_this_systems_separator(project):
    with tarfile.open(project.folder / "build.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(os.path.join("..", "escaped")))
    assert "outside the archive's folder" in project("gate", "build.tar", code=2)


def test_the_action_takes_this_systems_paths_and_gives_the_exit_code(project):
    action = next(path for folder in Path(__file__).parents if (path := folder / "action.yml").exists())
    (step,) = (each for each in yaml.safe_load(action.read_text())["runs"]["steps"] if each.get("id") == "run")
    (project.folder / "checks").mkdir()
    project.write("checks/a.yaml", "steps: [expect: {file: absent}]")
    given = {"PLACE": str(project.folder), "COMMAND": "run", "ARGS": os.path.join("checks", "a.yaml")}
    env = os.environ | dict.fromkeys(step["env"], "") | {f"CRASH_HARNESS_{name}": given[name] for name in given}
    argv = [sys.executable, "-c", step["run"].split("'")[1]]
    done = subprocess.run(argv, cwd=project.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 1 and b"FAIL" in done.stdout, done.stderr


if IS_WINDOWS:
    # Wine starts its desktop when a program first asks for a window. If that program were the harness, the desktop
    # would inherit its output, and keep that pipe open after it has ended.
    ctypes.windll.user32.GetDesktopWindow()

    def test_common_files_belong_to_the_system():
        assert is_system(os.path.join(os.environ["COMMONPROGRAMFILES"], "microsoft shared", "ink", "tiptsf.dll"))
        assert not is_system(os.path.join(os.environ["PROGRAMFILES"], "Other App", "other.dll"))

    def test_our_switches_come_before_a_url():
        assert launching.with_switches(["app", "--own", "notes://open"], ["--ours"])[1:3] == ["--own", "--ours"]
        assert launching.with_switches(["npm", "start", "notes://open", "--"], ["--ours"])[3:5] == ["--", "--ours"]

    def test_the_gate_takes_paths_with_backslashes(project):
        (project.folder / "dist/app/bin").mkdir(parents=True)
        project.write("dist/app/bin/tool.cmd", '@echo size> "%APPDATA%\\tool.cfg"\n@echo tool is up\n')
        project.write("dist/app/notes.txt", "")
        project.write("dist/own.yaml", "steps: [launch, wait: is up]")
        options = ["--exe", r"bin\tool.cmd", "--scenario", r"dist\own.yaml", "--settings", r"Roaming\*.cfg"]
        options += ["--allow", r".\dist", "--out", r"dist\app\runs", "--junit", r"dist\junit.xml", "--strict"]
        printed = project("gate", r"dist\app", *options, "--ready", "is up", "--skip", "self-contained")
        assert "after emptying" in printed and (project.folder / "dist/junit.xml").exists()

    def test_a_cmd_shim_gets_its_words_and_signals_are_refused(project):
        project.write("shim.cmd", f'@"{sys.executable}" -c "import sys; print(sys.argv[1:])" %*\n')
        steps = "[{run: [$here/shim.cmd, 'a & b', c], name: shim}, expect: {output: \"'a & b', 'c'\", from: shim}]"
        project.run(f"steps: {steps}")
        assert "Windows has no SIGHUP" in project.run("app: x\nsteps: [launch, quit: SIGHUP]", code=2)

    def test_the_gate_starts_a_batch_file_from_a_folder_and_a_zip(project):
        (build := project.folder / "a build").mkdir()
        project.write("a build/tool.cmd", "@echo tool is up\n")
        for each in (build, shutil.make_archive(str(build), "zip", build)):
            printed = project("gate", each, "--exe", "tool.cmd", "--ready", "is up", "--skip", "self-contained")
            assert "ready, and exited with 0" in printed

    def test_the_probe_of_a_command_that_exits(project):
        assert "app-exited" in project("probe", "--", sys.executable, "-c", "pass", code=1)

    def test_doctor_and_init(project):
        assert "a job object holds every process" in project("doctor")
        project("init", "--timeout", "60s", "--", sys.executable, "app.py", "careful")
        assert "$here/../app.py" in next(project.folder.glob("scenarios/*.yaml")).read_text(encoding="utf-8")
        assert "PASS" in project("run")
        assert os.listdir(project.folder / "reports")
