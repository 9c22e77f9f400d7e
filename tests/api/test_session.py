import json
import re
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from datetime import timedelta

import pytest
from support import ROOT, is_alive

from harness import ScenarioFailed, ScenarioUnknown, Session, run_file


@pytest.fixture
def session(tmp_path, notes):
    return Session(notes, out=tmp_path / "reports")


def stored(tmp_path):
    return json.loads((tmp_path / "reports/latest/run.json").read_text())


def crashed(app, mode="whole"):
    app.launch(mode)
    app.wait(r"saved id=(?P<id>\d+)")
    app.crash()


def test_steps_and_checks_run_and_are_stored(session, tmp_path):
    with session as app:
        crashed(app)
        assert app.expand("note $id") == "note 7"
        app.expect({"file": "notes.json", "query": "notes[0]", "equals": "one"}, {"unchanged": app.data / "*.json"})
        app.expect(file="notes.json", query="missing", equals=None)
        app.step(watch={"processes": 0}, for_=timedelta(milliseconds=10))
        app.run(["sh", "-c", "echo $$$$ > pid; exec sleep 120 & echo $! > pid"])
        left_running, data = int((app.data / "pid").read_text()), app.data
    assert not is_alive(left_running)
    assert not data.exists()
    assert stored(tmp_path)["verdict"] == "pass"


def test_a_failed_check_points_at_its_line_of_python(session, tmp_path):
    with pytest.raises(ScenarioFailed) as raised, session as app:
        crashed(app, "torn")
        app.expect(file="notes.json", parses="json")
    assert str(raised.value).startswith("FAIL: notes.json is not valid json")
    (failure,) = stored(tmp_path)["scenarios"][0]["failures"]
    assert failure["source"].strip() == 'app.expect(file="notes.json", parses="json")'
    assert raised.value.folder == (tmp_path / "reports/latest").resolve()


def test_no_check_after_the_last_crash_is_unknown(session):
    with pytest.raises(ScenarioUnknown, match="no check was judged after the last crash"), session as app:
        crashed(app)
        assert (app.data / "notes.json").exists()


def test_an_unasked_death_fails_at_the_end(session):
    with pytest.raises(ScenarioFailed, match="killed by SIGABRT, and no step asked"), session as app:
        app.launch("die")
        app.wait(processes=0)


def test_an_exit_check_accepts_a_death(session):
    with session as app:
        app.launch("die")
        app.wait(re.compile("DYING", re.IGNORECASE), timeout=60)
        app.wait(exit="SIGABRT")


def test_assertions_count_as_a_check_inside_checking(session, notes, tmp_path):
    with session as app:
        crashed(app)
        with app.checking("the notes parse"):
            assert json.loads((app.data / "notes.json").read_text())["notes"]
    with pytest.raises(ScenarioFailed, match="no closing brace"), Session(notes, out=tmp_path / "reports") as app:
        crashed(app, "torn")
        with app.checking("the notes are whole"):
            assert (app.data / "notes.json").read_text().endswith("}"), "no closing brace"


def test_a_crash_inside_checking_is_not_judged_by_it(session):
    with pytest.raises(ScenarioUnknown, match="no check was judged"), session as app, app.checking("nothing"):
        crashed(app)


def test_a_failure_in_setup_is_unknown_even_if_caught(session):
    with pytest.raises(ScenarioUnknown, match="setup failed: false exited"), session as app, app.setup():
        with suppress(BaseException):
            app.run("false")
        app.run("true")


def test_setup_ends_with_the_start_snapshot(session):
    with session as app:
        with app.setup():
            (app.data / "old.txt").write_text("kept")
        crashed(app)
        app.expect(unchanged="old.txt", since="start")


def test_a_caught_unknown_is_raised_again(session):
    with pytest.raises(ScenarioUnknown, match="nothing to crash"), session as app, pytest.raises(ScenarioUnknown):
        app.crash()


def test_a_step_that_never_ran_is_unknown(session):
    with pytest.raises(ScenarioUnknown, match="never ran"), session as app:
        crashed(app)
        app.step(repeat=1, steps=[{"expect": {"file": "notes.json"}}, {"run": "true", "if_seen": "no such line"}])


def test_a_session_without_a_step_is_unknown(session):
    with pytest.raises(ScenarioUnknown, match="nothing was tested"), session:
        pass


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"expect": {"file": "a", "parse": "json"}}, "did you mean 'parses'"),
        ({"expect": []}, "expected a check, found none"),
        ({"send": b"bytes"}, "a value of type bytes"),
        ({"run": "no-such-program-here"}, "missing program"),
        ({"write": "../../outside", "text": "x"}, "outside the sandbox"),
    ],
)
def test_bad_usage_is_unknown(session, keys, message):
    with pytest.raises(ScenarioUnknown, match=message), session as app:
        app.step(**keys)


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt(), SystemExit(0)])
def test_the_callers_exception_goes_on_and_the_run_is_no_pass(session, tmp_path, error):
    with pytest.raises(type(error)), session as app:
        app.launch("whole")
        data = app.data
        raise error
    assert not data.exists()
    assert stored(tmp_path)["verdict"] == "unknown"


def test_a_path_is_one_word_and_holds_no_variable(harness, tmp_path):
    script = harness.write("a $b/run me", "#!/bin/sh\necho ran\n")
    script.chmod(0o755)
    with Session(script, out=tmp_path / "reports") as app:
        app.launch()
        app.wait("ran")


def test_run_file(harness, tmp_path):
    file = harness.write("s.yaml", "vars: {word: 'true'}\nsteps: [{run: $word}]")
    assert (run_file(file, out=tmp_path / "reports") / "run.json").exists()
    with pytest.raises(ScenarioFailed, match="false exited with status 1"):
        run_file(file, vars={"word": "false"}, out=tmp_path / "reports")
    with pytest.raises(ScenarioUnknown, match="did you mean word"):
        run_file(file, vars={"wordd": "false"}, out=tmp_path / "reports")


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import harness; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == ["harness"]


def test_scales_cannot_pass_in_one_session(session):
    with pytest.raises(ScenarioUnknown, match="`scales` was not judged"), session as app:
        app.run("echo took 5")
        app.expect(metric=r"took (\d+)", scales="2x")


def test_two_sessions_live_side_by_side_each_with_its_own_ledger(tmp_path):
    def listed(out):
        return (tmp_path / out / "latest/made.jsonl").read_text()

    app = ["sh", "-c", "echo pid $$$$; exec sleep 60"]
    with Session(app, out=tmp_path / "one") as one, Session(app, out=tmp_path / "two") as two:
        for session in (one, two):
            session.launch()
            session.wait(r"pid (?P<number>\d+)")
        for session, own, other in ((one, "one", "two"), (two, "two", "one")):
            for entry in (str(session.data.parent), f'"pid": {session.expand("$number")},'):
                assert (entry in listed(own), entry in listed(other)) == (True, False)
        one.crash()
        one.expect(processes=0)
        two.expect(processes=1)


@pytest.mark.parametrize("in_block", [False, True], ids=["between steps", "in a checking block"])
def test_usage_sees_what_came_and_went_while_the_callers_code_ran(tmp_path, in_block):
    session = Session("cat", out=tmp_path / "reports")
    with pytest.raises(ScenarioFailed, match="disk use peaked at"), session as app:
        app.launch()
        with app.checking("the export") if in_block else nullcontext():
            (app.data / "large").write_bytes(b"x" * (2 << 20))
            time.sleep(1)
            (app.data / "large").unlink()
        app.expect(usage="app", disk="1MiB")
