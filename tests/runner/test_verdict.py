"""`settle` turns a run's failures, doubts and `xfail` into its verdict."""

import random
import re

import pytest

from harness.errors import FailureCause
from harness.record.known import Known
from harness.record.run import Failure, ScenarioResult
from harness.record.timing import Measurement
from harness.record.verdict import Verdict
from harness.runner.verdict import settle
from harness.runtime.failures import Doubt

LOST = Failure(message="notes.txt is empty")
DIED = Failure(message="the app exited with status 1")
UNSEEN = Failure(message="no check was judged", verdict=Verdict.UNKNOWN)
NOT_PROVED = Failure(message="not proved", verdict=Verdict.UNKNOWN, cause=FailureCause.NOT_PROVED)
FULL_DISK = Doubt(FailureCause.MACHINE, after="; the disk is full")
IN_SETUP = Doubt(FailureCause.SETUP_FAILED, before="setup failed: ")


def settled(*failures, doubts=(), xfail=None, **fields):
    result = ScenarioResult(name="notes", file="notes.yaml", failures=list(failures), **fields)
    settle(result, doubts, Known([re.compile(each) for each in (xfail or "").split()]))
    return result


@pytest.mark.parametrize(
    ("failures", "verdict"),
    [([], Verdict.PASS), ([UNSEEN], Verdict.UNKNOWN), ([LOST], Verdict.FAIL), ([UNSEEN, LOST], Verdict.FAIL)],
)
def test_the_worst_failure_gives_the_verdict(failures, verdict):
    result = settled(*failures)
    assert (result.verdict, result.failures) == (verdict, failures)


def test_doubts_make_a_fail_unknown_and_each_adds_its_reason():
    result = settled(LOST, doubts=[IN_SETUP, FULL_DISK])
    assert result.verdict is Verdict.UNKNOWN
    assert [(each.message, each.cause) for each in result.failures] == [
        ("setup failed: notes.txt is empty; the disk is full", FailureCause.MACHINE)
    ]


def test_a_doubt_that_replaces_the_message_keeps_the_old_one_as_evidence():
    (found,) = settled(LOST, doubts=[Doubt(FailureCause.MACHINE, instead="another copy runs")]).failures
    assert (found.message, found.actual) == ("another copy runs", LOST.message)


def test_a_doubt_leaves_a_pass_alone():
    assert settled(doubts=[FULL_DISK]).verdict is Verdict.PASS


@pytest.mark.parametrize("cause", ["refused-write", "disruption-missed", "interrupted"])
def test_a_doubt_does_not_reword_a_failure_that_describes_the_circumstances(cause):
    circumstance = Failure(message="something else", verdict=Verdict.UNKNOWN, cause=FailureCause(cause))
    assert settled(circumstance, doubts=[IN_SETUP]).failures == [circumstance]


def messages(failures):
    return [each.message for each in failures]


def test_xfail_accepts_only_the_failures_that_it_matches():
    accepted, refused = settled(LOST, xfail="empty"), settled(LOST, DIED, xfail="empty")
    assert (accepted.verdict, accepted.failures) == (Verdict.PASS, [])
    assert (refused.verdict, refused.failures) == (Verdict.FAIL, [DIED])
    assert messages(accepted.expected_failures) == messages(refused.expected_failures) == [LOST.message]


def test_every_entry_of_xfail_must_be_met():
    assert settled(LOST, DIED, xfail="empty exited").verdict is Verdict.PASS
    result = settled(LOST, xfail="empty exited")
    assert messages(result.failures) == ["xfail expects another failure, which did not happen: /exited/"]


def test_xfail_fails_a_scenario_that_passed():
    result = settled(xfail="empty")
    assert result.verdict is Verdict.FAIL and "xfail expects a failure" in result.failures[0].message


@pytest.mark.parametrize(("failures", "verdict"), [([], Verdict.PASS), ([NOT_PROVED], Verdict.UNKNOWN)])
def test_xfail_waits_for_the_other_rows_if_scales_can_still_fail(failures, verdict):
    measured = Measurement(kind="latency", title="save", count=1, p50=1, p95=1, p99=1, max=1, scales=2)
    result = settled(*failures, xfail="scale", measurements=[measured])
    assert (result.verdict, result.xfail_across_rows) == (verdict, ["scale"])


def test_no_xfail_makes_a_pass_of_a_run_that_is_unknown_or_in_doubt():
    draw = random.Random(0)
    for _ in range(200):
        failures = draw.choices([LOST, DIED, UNSEEN, NOT_PROVED], k=draw.randint(1, 4))
        doubts = draw.sample([FULL_DISK, IN_SETUP], draw.randint(0, 2))
        verdict = settled(*failures, doubts=doubts, xfail=".").verdict
        is_certain = not doubts and set(failures) <= {LOST, DIED}
        assert verdict is (Verdict.PASS if is_certain else Verdict.UNKNOWN), (failures, doubts)
