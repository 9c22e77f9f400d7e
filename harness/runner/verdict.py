"""Settles a run's verdict, once everything about the run is known.

While a run goes on, steps and observers only add failures and doubts. None of them changes a failure.
Only two things can change a settled verdict, and both need the results of all the scenarios: `scales` can add a
failure, and the comparison with a baseline can accept one.
"""

from collections.abc import Iterable

from harness.errors import FailureCause
from harness.record.known import NOTHING_KNOWN, Known, missing_failure
from harness.record.run import Failure, ScenarioResult
from harness.record.verdict import Verdict
from harness.runtime.failures import Doubt

_NEVER_IN_DOUBT = {
    FailureCause.REFUSED_WRITE,
    FailureCause.DISRUPTION_MISSED,
    FailureCause.CLOCK_NOT_MOVED,
    FailureCause.INTERRUPTED,
}
"""The causes of failures that describe the run's circumstances. They do not blame the app, so no doubt rewords them."""


def settle(result: ScenarioResult, doubts: Iterable[Doubt] = (), known: Known = NOTHING_KNOWN) -> None:
    """Give the result its final failures and its verdict.

    `doubts` are reasons why the app may not be at fault. Each turns the failures into UNKNOWN, and adds its reason to
    their text. Of the failures that are still FAIL, those that `xfail` or the baseline accepts do not count.
    """
    failures = [*result.expected_failures, *result.failures]
    for doubt in doubts:
        failures = [_weigh(each, doubt) for each in failures]
    # A sweep has marked its findings already, because only it has seen each of their states.
    failures = [each if each.case else known.marked(each) for each in failures]
    counted, unmet = [each for each in failures if not each.is_accepted], known.unmet(failures)
    if known.xfail and compares_rows(result) and all(each.cause is FailureCause.NOT_PROVED for each in counted):
        result.xfail_across_rows = unmet
    elif not counted:
        failures += [missing_failure(entry, has_others=bool(failures)) for entry in unmet]
    elif known.xfail and any(each.verdict is Verdict.FAIL for each in counted):
        entries = ", ".join(f"/{each.pattern}/" for each in known.xfail)
        result.notes.append(f"It failed, but not only as xfail expects: {entries}")
        if not (compares_rows(result) or result.unknown_if_accepted):
            result.unknown_if_accepted = [missing_failure(entry, has_others=True) for entry in unmet]
    result.conclude_with(failures)


def compares_rows(result: ScenarioResult) -> bool:
    """Return whether the scenario has a `scales` check, which can still fail after all rows of the matrix have run."""
    return any(each.scales for each in result.measurements)


def _weigh(found: Failure, doubt: Doubt) -> Failure:
    return found if found.cause in _NEVER_IN_DOUBT else doubt.applied_to(found)
