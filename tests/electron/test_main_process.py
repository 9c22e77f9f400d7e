"""What the main process throws, its dialogs, and what keeps it from starting at all."""

import os
from pathlib import Path

import pytest
from desktop import says
from electron_apps import write_build
from support import program

slow = pytest.mark.electron
BRIEFLY = ("--timeout", "6s")


@pytest.mark.parametrize(
    ("script", "cause", "message"),
    [
        ("require('jot-updater');", "no-window", "Error: Cannot find module 'jot-updater'"),
        ("ready(() => setTimeout(() => { throw Error('no café'); }));", "error-dialog", "Error: no café"),
        pytest.param("ready(() => { throw TypeError('rejected'); });", "no-window", "TypeError: rejected", marks=slow),
        pytest.param(
            "ready(() => open(NOTES).once('ready-to-show', () => setTimeout(() => null.save(), 1000)));",
            "error-dialog",
            "TypeError: Cannot read properties of null",
            marks=slow,
        ),
    ],
)
def test_an_uncaught_exception_leads(jot, script, cause, message):
    found = says(jot.probe(script, *BRIEFLY), "RED", cause)
    assert found["detail"].startswith(f"the main process threw {message}")
    assert "app/main.js:" in found["detail"]
    assert ("screenshot" in found) == (cause == "error-dialog")


@slow
def test_an_error_beside_a_healthy_window_is_a_warning(jot):
    found = says(jot.probe("ready(() => { open(NOTES); throw Error('no updates'); });"), "GREEN", "healthy")
    assert found["warnings"][0].startswith("the main process threw Error: no updates")


@slow
def test_a_dialog_is_seen_by_a_probe_that_attaches(harness, jot):
    script = (
        "ready(() => open(NOTES).once('ready-to-show', () => (console.log('up'), dialog.showErrorBox('No', 'db'))));"
    )
    with jot.running(script) as app:
        found = says(harness("probe", *BRIEFLY, app.port), "RED", "error-dialog")
    assert (harness.folder / found["screenshot"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "text"),
    [
        ("showOpenDialogSync({ title: 'Open a crash report' })", "asks for a file"),
        pytest.param("showMessageBoxSync({ title: 'Welcome', message: 'Go on?' })", "'Welcome'", marks=slow),
    ],
)
def test_a_question_that_holds_the_app_up_is_no_fault(harness, jot, call, text):
    found = says(jot.probe(f"ready(() => dialog.{call});", *BRIEFLY, "--out", "out"), "UNKNOWN", "dialog", text)
    assert (harness.folder / found["screenshot"]).is_file()


@slow
def test_a_file_dialog_over_a_healthy_window_is_not_even_a_warning(jot):
    script = "ready(() => open(NOTES).once('ready-to-show', () => dialog.showOpenDialog({})));"
    says(jot.probe(script, "--strict"), "GREEN", "healthy")


def test_the_security_warning_is_neither_evidence_nor_a_marker(harness, jot):
    outcome = jot.run("ready(() => open(NOTES));", "[launch, wait: Electron Security Warning, expect: {exit: 0}]")
    assert not any("Security" in line or "CSP" in line for line in outcome.fails().scenario["last_lines"])


@slow
def test_init_takes_no_marker_from_the_security_warning(harness, jot):
    harness("init", "--output", "first.yaml", "--", *jot.command("ready(() => open(NOTES));")).passes()
    assert "Lines that a `wait` can use" not in (harness.folder / "first.yaml").read_text()


def without_a_sandbox(harness, command):
    """Return the command as it runs where Chromium cannot set up its sandbox, and the way round that we should name."""
    harness.env.pop("ELECTRON_DISABLE_SANDBOX", None)
    if os.geteuid() == 0:
        return command, "as root"
    no_namespaces = [program("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    return [*no_namespaces, *command], "could not start its sandbox"


def test_a_machine_that_refuses_the_sandbox_says_nothing_of_the_app(harness, jot):
    command, why = without_a_sandbox(harness, jot.command("ready(() => open(NOTES));"))
    says(harness("probe", "--", *command), "UNKNOWN", "no-cdp", why, "--no-sandbox")
    scenario = f"app: {[*command, '--remote-debugging-port=0']}\nsteps: [launch, wait: ready]"
    harness.run(scenario).is_unknown(why, "ELECTRON_DISABLE_SANDBOX=1")


def test_an_app_that_leaves_for_another_copy_is_unknown(harness, jot, tmp_path):
    script = f"""
    app.setPath("userData", "{tmp_path}/profile");
    if (app.requestSingleInstanceLock()) ready(() => open(NOTES).once("ready-to-show", () => console.log("up")));
    else app.quit();
    """
    build = write_build(tmp_path / "build", script, name="only-one")
    with jot.running(command=[build]):
        says(harness("probe", "--", build), "UNKNOWN", "no-cdp", "another copy of it is running")
        says(jot.probe("app.quit();"), "RED", "app-exited")
    leaves = write_build(tmp_path / "leaves", "app.quit();", name="only-one")
    says(harness("probe", "--", leaves), "RED", "app-exited")


DAMAGED = """
ready(() => {
  const damaged = path.join(app.getPath("userData"), "damaged");
  open(fs.existsSync(damaged) ? "" : NOTES);
  if (fs.existsSync(damaged)) fs.writeFileSync(damaged, "written by the app");
});
"""


@pytest.fixture
def profile(harness):
    folder = harness.folder / "my profile"
    folder.mkdir()
    (folder / "damaged").symlink_to(harness.write("elsewhere", "as it was"))
    (folder / "SingletonLock").symlink_to(f"{os.uname().nodename}-{os.getpid()}")
    yield folder
    assert sorted(os.listdir(folder)) == ["SingletonLock", "damaged"]
    assert Path(folder, "damaged").read_text() == "as it was"


def test_the_users_profile_is_probed_on_a_copy(jot, profile):
    outcome = jot.probe(DAMAGED, "--timeout", "4s", switches=["--user-data-dir=my profile"])
    says(outcome, "RED", "empty-page", f"a copy of the profile {profile}")


@slow
def test_so_is_a_profile_that_a_script_names(harness, jot, profile):
    start = ["sh", "-c", '"$0" "$1" --user-data-dir="my profile" "$2" "$3"', *jot.command(DAMAGED)]
    says(harness("probe", *BRIEFLY, "--", *start), "RED", "empty-page", "a copy of the profile")


@slow
def test_an_app_that_has_started_on_a_scripts_own_profile_is_not_launched_again(harness, jot):
    harness.write("package.json", "{}")
    command = jot.command("fs.appendFileSync('launches', 'x'); ready(() => open(NOTES));")
    outcome = harness("probe", "--", "sh", "-c", '"$0" "$1" --user-data-dir=dev', *command)
    says(outcome, "UNKNOWN", "no-cdp", f"the profile {harness.folder / 'dev'}")
    assert (harness.folder / "launches").read_text() == "x"


@pytest.mark.parametrize(("status", "launches"), [(0, 1), (1, 4)])
def test_only_a_command_that_fails_is_tried_in_other_ways(harness, status, launches):
    harness.write("package.json", "{}")
    outcome = harness("probe", "--", "sh", "-c", f"printf x >> launches; exit {status}")
    says(outcome, "RED", "app-exited", *(["4 launches in all"] if status else []))
    assert (harness.folder / "launches").read_text() == "x" * launches
