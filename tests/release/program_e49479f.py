"""A user's tests, written against the names that docs/python.md gained in release e49479f. Never edit this file."""

import pytest

import harness
from harness import extend
from harness.extend import Check, Context, argument, changed_files, option, peak_memory


class Observed(Check):
    """The run provides what `needs` asks for."""

    observed = argument(extend.PATH)
    element = option(extend.TEXT, "A check that came after release 0.1.0 has this name too.")
    needs = (extend.SAMPLING, extend.FILE_CONTENTS)

    def judge(self, context: Context) -> str:
        assert peak_memory(context) > 0
        assert changed_files(context, "start") == [context.path(self.observed)]
        return self.element


class Windowed(Check):
    """A check may ask for a display."""

    windowed = argument(extend.FLAG)
    needs = [extend.DISPLAY]

    def judge(self, context: Context) -> str:
        raise extend.Inconclusive("as asked")


def test_needs(crash_harness):
    app = crash_harness(["sh", "-c", "echo one > notes; echo saved; exec sleep 60"])
    app.launch()
    app.wait("saved")
    app.expect(observed="notes", element="ours")


def test_inconclusive(tmp_path):
    with pytest.raises(harness.ScenarioFailed, match="as asked"), harness.Session(out=tmp_path) as app:
        app.expect(windowed=True)
    with pytest.raises(harness.ScenarioUnknown, match="as asked"), harness.Session(out=tmp_path) as app:
        app.expect(not_={"windowed": True})


def test_cdp_url(tmp_path):
    with pytest.raises(harness.ScenarioUnknown), harness.Session(out=tmp_path) as app:
        app.cdp_url  # noqa: B018 (no app is running, so there is no address)
