"""No kill lands on a file outside the sandbox that the app is changing."""

import json
import platform
import re
import subprocess
import sys

import pytest
from inprocess import run
from support import COMMAND, program

from harness.process.macos import MacOS
from harness.runtime import safe_ending

NOTES = "a year of notes\n"
HIDING = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE\n"
SAVING = """
import ctypes, mmap, os, signal, sys, time
how, path = sys.argv[1:]
text = open(path, "rb").read()
if how == "on quitting":
    file = open(path, "w+b", buffering=0)
    signal.signal(signal.SIGTERM, lambda *_: (file.write(text), os._exit(0)))
elif how == "for ever":
    file = open(path, "r+b")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
elif how == "appending":
    file = open(path, "ab")
elif how == "deleted":
    file = open(path + ".tmp", "wb")
    os.unlink(file.name)
elif how == "shared memory":
    file = open(ctypes.CDLL(None).memfd_create(b"shared", 0), "wb")
else:
    file = open(path, "wb", buffering=0)
print("saving", flush=True)
if how == "slowly":
    time.sleep(0.5)
    file.write(text)
    file.close()
time.sleep(60)
"""


@pytest.fixture
def notes(harness):
    harness.write("app.py", SAVING)
    return harness.write("real/notes", NOTES)


def scenario(how, *steps, **keys):
    app = {"command": ["$python", "-IS", "$here/app.py", how, "$here/real/notes"], **keys.pop("app", {})}
    return json.dumps({"app": app, "steps": ["launch", {"wait": "saving"}, *steps, {"expect": {"file": "."}}], **keys})


@pytest.mark.parametrize(
    ("how", "kill"),
    [
        ("slowly", ["crash"]),
        ("slowly", [{"crash": "main"}]),
        ("slowly", [{"quit": "SIGKILL"}]),
        ("slowly", ["quit"]),
        ("slowly", []),
        ("on quitting", ["crash"]),
    ],
)
def test_an_app_that_is_saving_a_real_file_is_let_finish(harness, notes, how, kill):
    outcome = harness.run(scenario(how, *kill)).is_unknown(str(notes), f"--allow-write {notes.parent}")
    assert notes.read_text() == NOTES
    assert not outcome.scenario["forced_kills"]


def test_so_is_a_companion(harness, notes):
    steps = [
        "launch",
        {"start": "$python -IS $here/app.py slowly $here/real/notes", "name": "writer"},
        {"wait": {"output": "saving", "from": "writer"}},
        {"crash": "all", "from": "writer"},
    ]
    harness.run(json.dumps({"app": "sleep 60", "steps": steps})).is_unknown("nothing was killed", str(notes))
    assert notes.read_text() == NOTES


@pytest.mark.parametrize("kill", ["crash", "quit"])
def test_an_app_that_hides_its_files_is_let_finish(harness, notes, machine, kill):
    machine("", is_root=False)
    harness.write("app.py", f"{HIDING}{SAVING}".replace("sleep(60)", "sleep(0.2)"))
    harness.run(scenario("slowly", kill)).is_unknown("hides its files", "--allow-write /")
    assert notes.read_text() == NOTES
    harness.run(scenario("slowly", kill), "--allow-write", "/")
    assert notes.read_text() == ""


def test_quit_does_not_mind_a_hiding_process_that_it_does_not_signal(harness, machine):
    machine("", is_root=False)
    harness.write("agent.py", f"{HIDING}print('up', flush=True); open('pipe').read()")
    app = "sh -c 'mkfifo pipe; $python -IS $here/agent.py & exec sleep 60 > pipe'"
    harness.run(json.dumps({"app": app, "steps": ["launch", {"wait": "^up"}, "quit"]})).passes()


def test_a_companion_that_hides_its_files_and_quits_when_asked_costs_no_verdict(harness, machine):
    machine("", is_root=False)
    script = f"{HIDING}import signal; signal.signal(15, lambda *_: exit()); print('up', flush=True); signal.pause()"
    steps = [{"start": ["$python", "-ISc", script], "name": "agent"}, {"wait": {"output": "up", "from": "agent"}}]
    harness.run(json.dumps({"steps": steps})).passes("hides its files. So it was asked to quit")


@pytest.mark.parametrize("is_root", [True, False])
@pytest.mark.parametrize(
    ("mounts", "seen_as", "is_real"),
    [
        (["--bind", "$here/my real", "/mnt"], "/mnt/notes", True),
        (["--bind", "$here/my real", "$home"], "$home/notes", True),
        (["--bind", "$here/my real/notes", "$data/notes"], "$data/notes", True),
        (["--bind", "$data", "$here/my real"], "$here/my real/notes", False),
        (["--tmpfs", "$here/my real"], "$here/my real/notes", False),
    ],
)
def test_a_file_counts_by_where_it_really_is(harness, machine, is_root, mounts, seen_as, is_real):
    machine("", is_root=is_root)
    notes = harness.write("my real/notes", NOTES)
    script = '{ echo saving >&2; sleep 0.5; echo saved; } > "$$0"; exec sleep 60'
    app = [program("bwrap"), "--dev-bind", "/", "/", *mounts, "sh", "-c", script, seen_as]
    steps = ["launch", {"wait": "^saving"}, "crash", {"expect": {"file": "."}}]
    outcome = harness.run(json.dumps({"app": app, "steps": steps}))
    outcome.is_unknown(f"had {notes} open") if is_real else outcome.passes()
    assert notes.read_text() == ("saved\n" if is_real else NOTES)


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ([], []),
        ([{"damage": "outer", "how": "delete"}], []),
        (["launch", "crash", {"shell": 'umount -n "outer/my mount"'}], ["--prove"]),
    ],
)
def test_a_folder_that_is_mounted_in_the_sandbox_is_not_emptied(tmp_path, more, options):
    (notes := tmp_path / "real/notes").parent.mkdir()
    notes.write_text(NOTES)
    mount = {"shell": 'mkdir -p "outer/my mount"; mount -n --bind "$here/real" "outer/my mount"'}
    scenario = {"app": "sleep 60", "steps": [mount, *(more or ["launch"]), {"expect": {"file": "outer"}}]}
    (tmp_path / "mounts.yaml").write_text(json.dumps(scenario))
    argv = [program("unshare"), "-rm", "env", f"TMPDIR={tmp_path}", *COMMAND, "run", *options, "mounts.yaml"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, notes.read_text()) == (3, NOTES), done.stderr
    assert "something is mounted at" in done.stdout


def test_no_step_changes_a_file_that_is_mounted_in_the_sandbox_unless_that_is_allowed(tmp_path):
    (real := tmp_path / "real").mkdir()
    (real / "link").symlink_to("nowhere")
    (real / "notes").write_text(NOTES)
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/link").symlink_to("elsewhere")
    mount = {"shell": 'mkdir m; touch file; mount -n --bind "$here/real" m; mount -n --bind "$here/real/notes" file'}
    refused = [
        {"write": "m/notes"},
        {"write": "m/new/file"},
        {"write": "file"},
        {"copy": "$here/seed", "to": "m"},
        {"damage": "m/notes", "how": "zero"},
        {"damage": "m/notes", "how": "delete"},
        {"damage": "m/link", "how": "delete"},
    ]
    scenarios = [{"steps": [mount, step]} for step in refused]
    scenarios.append({"steps": [mount, {"write": "m/allowed"}, {"shell": "umount -n m file"}], "allow_write": "real"})
    for number, each in enumerate(scenarios):
        (tmp_path / f"{number}.yaml").write_text(json.dumps(each))
    argv = [program("unshare"), "-rm", "env", f"TMPDIR={tmp_path}", *COMMAND, "run", *sorted(tmp_path.glob("*.yaml"))]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert sorted(each.name for each in real.iterdir()) == ["allowed", "link", "notes"], done.stdout + done.stderr
    assert ((real / "notes").read_text(), (real / "link").readlink().name) == (NOTES, "nowhere")
    assert (done.stdout + done.stderr).count("name the mounted folder in `allow_write`") >= len(refused)


def test_a_save_is_seen_after_the_first_thread_has_ended(harness, notes):
    harness.write("saving.py", SAVING)
    script = """
        import ctypes, runpy, threading, time
        def save():
            while open("/proc/self/stat").read().rpartition(") ")[2][0] != "Z":
                time.sleep(0.01)
            runpy.run_path(__file__.replace("app.py", "saving.py"))
        threading.Thread(target=save).start()
        ctypes.CDLL(None).pthread_exit(0)
    """
    harness.write("app.py", script)
    harness.run(scenario("slowly", "crash")).is_unknown(str(notes))
    assert notes.read_text() == NOTES


def test_an_app_that_handles_the_signal_may_quit_with_a_real_database_open(harness, notes):
    harness.run(scenario("on quitting", "quit")).passes()
    assert notes.read_text() == NOTES


def node_saving(notes, milliseconds, *, mode="w", start=(), end="crash"):
    script = f"""
        const fs = require("fs"), text = fs.readFileSync("{notes}"), file = fs.openSync("{notes}", "{mode}");
        console.log("saving"); setInterval(() => 0, 1000);
        setTimeout(() => {{ fs.writeSync(file, text); fs.closeSync(file); }}, {milliseconds});
    """
    return json.dumps({"app": [*start, program("node"), "-e", script], "steps": ["launch", {"wait": "saving"}, end]})


def test_node_is_not_asked_to_quit_in_the_middle_of_a_slow_save(harness, notes):
    harness.run(node_saving(notes, 2500)).is_unknown("nothing was killed")
    assert notes.read_text() == NOTES


def test_an_app_that_dies_of_being_asked_is_reported(harness, notes, monkeypatch):
    monkeypatch.setattr(safe_ending, "_TIME_TO_FINISH_A_SAVE", 0.1)
    result = run(node_saving(notes, 60_000), harness.folder)
    assert result.forced_kills == [f"The app died when it was asked to quit, which may have damaged {notes}."]


def test_quit_lets_node_finish_an_update_and_says_if_it_could_not(harness, notes):
    harness.run(node_saving(notes, 300, mode="w+", end="quit")).passes()
    assert notes.read_text() == NOTES
    harness.run(node_saving(notes, 60_000, mode="w+", end="quit")).is_unknown(f"may have damaged {notes}")


UPDATING = """
const fs = require("fs"), [path, gaps, pauses] = process.argv.slice(2), file = fs.openSync(path, "r+");
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const compute = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); };
(async () => {
    for (;;) {
        fs.writeSync(file, "torn ", 0);
        console.log("updating");
        if (gaps === "computing") compute(700);
        else for (let n = 0; n < gaps; n++) { await sleep(20); fs.writeSync(file, String(n % 10), 5); }
        fs.writeSync(file, "whole", 0);
        await sleep(pauses);
    }
})();
"""


def update_with_node(harness, notes, gaps, pauses, end):
    app = [program("node"), str(harness.write("app.js", UPDATING)), str(notes), gaps, pauses]
    result = run(json.dumps({"app": app, "steps": ["launch", {"wait": "updating"}, end]}), harness.folder)
    assert (result.verdict, notes.read_text()[:5]) == ("unknown", "whole")


@pytest.mark.parametrize(("gaps", "end"), [("35", "crash"), ("computing", "crash"), ("35", "quit")])
def test_node_is_asked_to_quit_only_between_two_updates(harness, notes, monkeypatch, gaps, end):
    monkeypatch.setattr(safe_ending, "_TIME_TO_FINISH_AN_UPDATE", 0.4)
    update_with_node(harness, notes, gaps, "60000", end)


@pytest.mark.thorough
@pytest.mark.parametrize("end", ["crash", "quit"])
def test_so_is_node_that_never_rests_for_long(harness, notes, end):
    update_with_node(harness, notes, "120", "900", end)


def test_the_wait_for_a_pause_does_not_count_against_the_timeout_of_quit(harness, notes, monkeypatch):
    monkeypatch.setattr(safe_ending, "_TIME_TO_FINISH_AN_UPDATE", 0.7)
    harness.write("app.py", SAVING.replace("os._exit(0)", "time.sleep(0.05), os._exit(0)"))
    assert run(scenario("on quitting", {"quit": "SIGTERM", "timeout": "500ms"}), harness.folder).verdict == "pass"


FORWARDING = 'trap "kill \\$$!; wait" TERM; "$$@" & wait; '


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (["sh", "-c", '"$$@"; sleep 0.5', "sh"], "crash"),
        (["sh", "-c", f"{FORWARDING} exit 0", "sh"], "crash"),
        (["sh", "-c", f"{FORWARDING} exit 0", "sh"], "quit"),
        (["sh", "-c", f"{FORWARDING} exit 0", "sh", "bwrap", "--dev-bind", "/", "/", "--die-with-parent"], "crash"),
    ],
)
def test_a_death_behind_a_wrapper_is_told(harness, notes, monkeypatch, start, end):
    """Before Linux 6.15, only the wrapper learns how its child ended. The note then says that it is not known."""
    monkeypatch.setattr(safe_ending, "_TIME_TO_FINISH_AN_UPDATE", 0.1)
    result = run(node_saving(notes, 60_000, mode="w+", start=start, end=end), harness.folder)
    assert any(str(notes) in note and "died" in note for note in result.notes)
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15):
        assert result.forced_kills == [f"The app died when it was asked to quit, which may have damaged {notes}."]


def test_the_status_of_a_wrapper_is_no_sign_of_damage(harness, notes):
    start = ["sh", "-c", f"{FORWARDING} exit 143", "sh", "$python", "-IS", "$here/app.py"]
    harness.run(scenario("", "quit", app={"command": [*start, "on quitting", str(notes)]})).passes()
    assert notes.read_text() == NOTES


@pytest.mark.parametrize("saves_on_quitting", [True, False])
def test_behind_npm_it_counts_how_the_holder_of_the_file_ended(harness, notes, monkeypatch, saves_on_quitting):
    """npm dies of the signal either way."""
    monkeypatch.setattr(safe_ending, "_TIME_TO_FINISH_A_SAVE", 0.1)
    script = f'require("fs").openSync("{notes}", "w"); setInterval(() => 0, 1000);'
    script += 'process.on("SIGTERM", () => process.exit(0));' * saves_on_quitting
    harness.write("app.js", script + 'console.log("opened")')
    harness.write("package.json", json.dumps({"scripts": {"start": "node app.js; exit"}}))
    app = [program("npm"), "--prefix", str(harness.folder), "--no-update-notifier", "start"]
    result = run(json.dumps({"app": app, "steps": ["launch", {"wait": "^opened"}, "crash"]}), harness.folder)
    assert len(result.forced_kills) == (0 if saves_on_quitting else 1)


@pytest.mark.parametrize("how", ["appending", "deleted", "shared memory"])
def test_what_a_kill_cannot_damage_does_not_count(harness, notes, how):
    harness.run(scenario(how, "crash")).passes("SIGKILL to 1 process")


def test_the_user_can_allow_the_kill(harness, notes):
    for text, options, env in [
        (scenario("slowly", "crash"), ["--allow-write", "real"], {}),
        (scenario("slowly", "crash", allow_write="real"), [], {}),
        (scenario("slowly", "crash", app={"home": "real"}), [], {"HOME": str(notes.parent)}),
    ]:
        notes.write_text(NOTES)
        harness.run(text, *options, env=env).passes()
        assert notes.read_text() == ""


def test_a_real_home_covers_nothing_outside_it(harness, notes):
    home = harness.write("home/a", "").parent
    harness.run(scenario("slowly", "crash", app={"home": "real"}), env={"HOME": str(home)}).is_unknown(str(notes))


def test_a_checks_command_that_runs_out_of_time_is_let_finish(harness, notes):
    script = f"{{ sleep 1; echo saved; }} > {notes}"
    harness.run(f"steps: [{{expect: {{command: [sh, -c, '{script}']}}, timeout: 300ms}}]").fails("did not end")
    assert notes.read_text() == "saved\n"


@pytest.mark.parametrize("kill", [["crash"], []])
def test_a_kill_that_could_not_be_avoided_is_reported(harness, notes, monkeypatch, kill):
    monkeypatch.setattr(safe_ending, "_TIME_TO_CLOSE_FILES", 0.3)
    result = run(scenario("for ever", *kill), harness.folder)
    (failure,), (told,) = result.failures, result.forced_kills
    assert result.verdict == "unknown"
    assert all(f"had to be killed, which may have damaged {notes}" in each for each in (failure.message, told))


@pytest.mark.parametrize("command", [["init"], ["probe", "--timeout=1s", "--no-switches"]])
def test_init_and_probe_ask_the_app_in_a_project_to_quit(harness, notes, command):
    start = f"{sys.executable} -IS app.py 'on quitting' real/notes"
    harness.write("package.json", json.dumps({"scripts": {"start": start}}))
    outcome = harness(*command, "--", program("npm").rpartition("/")[2], "start")
    assert notes.read_text() == NOTES
    if command == ["init"]:
        assert "sandbox" not in outcome.passes("It was not tried").stdout + outcome.stderr


def test_init_makes_its_proof_where_it_cannot_change_real_files(harness):
    counter = harness.write("launches", "")
    harness.write("app.sh", f"echo >> {counter}; echo '{{}}' > state.json; echo ready; exec sleep 60")
    harness("init", "--timeout=1s", "--", "sh", "app.sh").passes("Trying it in a sandbox", "# It passes")
    assert counter.read_text() == "\n"
    outcome = harness("init", "--timeout=1s", "--", "sh", "-e", "app.sh").passes(
        "# It could not be tried, and this may be why: a change to"
    )
    assert "FAIL" not in outcome.stdout


def test_init_does_not_blame_an_app_whose_setuid_sandbox_cannot_be_confined(harness):
    watched = harness.folder / "watched"
    refusing = f"test -e {watched} && echo The SUID sandbox helper binary was found && exit 133"
    harness.write("app.sh", f"{refusing}; touch {watched} state.json; echo ready; exec sleep 60")
    harness("init", "--timeout=1s", "--", "sh", "app.sh").passes("it was UNKNOWN: Chromium could not start its sandbox")


def test_probe_says_when_it_had_to_kill(harness):
    outcome = harness("probe", "--timeout=200ms", "--no-switches", "--", "sh", "-c", "trap '' TERM; sleep 60")
    assert "had to be killed" in outcome.stderr


def test_lsof_tells_macos_which_files_are_open_to_change(tmp_path):
    program("lsof")
    script = "exec 3> rewritten 4>> appended 5<> both 6< both 7> deleted; rm deleted; echo; exec sleep 60"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as app:
        app.stdout.readline()
        found = MacOS().files_open_to_change([app.pid])
        app.kill()
    assert found == {str(tmp_path / "rewritten"): True, str(tmp_path / "both"): False}
