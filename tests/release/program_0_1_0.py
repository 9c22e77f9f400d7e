"""A user's tests, written against every name in the docs/python.md of release 0.1.0. Never edit this file."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

import harness
from harness import extend
from harness.extend import Check, Context, argument, option, printed_lines, required, run_command
from harness.pytest_plugin.fixture import Sessions

SAVER = ["sh", "-c", 'echo "$$0" > notes; echo "saved id=7"; exec sleep 60']


class EveryType(Check):
    """Each type of field gives what the manual says."""

    every_type = argument(extend.PATH)
    words = required(extend.COMMAND, "")
    a_text = option(extend.TEXT, "", "default")
    a_regex = option(extend.REGEX, "")
    a_flag = option(extend.FLAG, "")
    a_count = option(extend.COUNT, "")
    a_port = option(extend.PORT, "")
    a_duration = option(extend.DURATION, "")
    a_size = option(extend.SIZE, "")
    counts = option(extend.COUNTS, "")
    durations = option(extend.DURATIONS, "")
    sizes = option(extend.SIZES, "")
    a_glob = option(extend.GLOB, "")
    choices = option(extend.list_of(extend.choice("a", "b")), "")
    doubled = option(extend.typed("a word", lambda text: text * 2), "")

    def judge(self, context: Context) -> str:
        assert (self.a_text, self.a_regex.pattern, self.a_flag, self.a_count) == ("default", "x+", True, 3)
        assert (self.a_port, self.a_duration, self.a_size) == (80, 0.5, 1024)
        assert (2 in self.counts, 3 in self.durations, 2048 in self.sizes) == (True, False, True)
        assert (self.choices, self.doubled) == (["a", "b"], "abab")
        assert self.a_glob.find(context.path(".")) == [context.path(self.every_type)]
        done = run_command(context, self.words)
        assert (done.status, done.stdout, done.stderr) == (0, b"one\n", b"")
        assert printed_lines(context) == ["saved id=7"]
        return "all as described"


class Raises(Check):
    """It raises the exception of that name."""

    raises = argument(extend.choice("Failed", "NoAnswer", "SawNothing", "Unknown"))

    def judge(self, context: Context) -> str:
        raise getattr(extend, self.raises)("as asked", expected="a", actual="b", final=True)


def test_a_session_and_a_check_of_our_own(tmp_path):
    with harness.Session(SAVER, name="saver", vars={"v": 1}, timeout="20s", out=tmp_path, seed=3, keep=False) as app:
        with app.setup():
            app.run(["touch", app.home / "a", app.tmp / "b"])
        app.launch("one")
        app.wait(re.compile(r"saved id=(?P<id>\d+)"), timeout=timedelta(seconds=20))
        assert app.expand("$id $v") == "7 1"
        app.step(watch={"not_": {"file": "absent"}}, for_="10ms")
        app.crash("all")
        with app.checking("the notes are there"):
            assert (app.data / "notes").read_text() == "one\n"
        values = {"a_regex": "x+", "a_flag": True, "a_count": 3, "a_port": 80, "a_duration": "500ms", "a_size": "1KiB"}
        values |= {"counts": "1..2", "durations": "..2s", "sizes": "1KiB..", "a_glob": "no*", "doubled": "ab"}
        app.expect(every_type="notes", words="cat notes", choices=["a", "b"], **values)
        app.launch("two")
        app.wait(output="saved")
        app.quit()
        app.expect({"file": "notes", "contains": "two"}, {"processes": 0})
        data = app.data
    assert not data.exists()


def test_the_exceptions(tmp_path):
    failed, unknown = harness.ScenarioFailed, harness.ScenarioUnknown
    for name, raised in {"Failed": failed, "NoAnswer": failed, "SawNothing": unknown, "Unknown": unknown}.items():
        with pytest.raises(raised, match="as asked") as caught, harness.Session(out=tmp_path) as app:
            app.expect(raises=name)
        assert isinstance(caught.value, harness.NotPassed)
        assert isinstance(caught.value, AssertionError) == (raised is failed)
        assert (caught.value.folder / "run.json").is_file()


def test_run_file(tmp_path):
    file = Path(__file__).with_name("scenarios") / "word.yaml"
    assert (harness.run_file(file, vars={"word": "b"}, out=tmp_path, seed=1, keep=False) / "run.json").is_file()
    with pytest.raises(harness.ScenarioFailed):
        harness.run_file(file, out=tmp_path)


def test_the_fixture(crash_harness: Sessions):
    app = crash_harness("echo $word $other", vars={"other": "c"}, timeout="20s")
    app.launch()
    app.wait("b c")
