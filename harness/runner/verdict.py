"""Settles a run's verdict, once everything about the run is known.

While a run goes on, steps and observers only add failures and doubts. None of them changes a failure.
Only `scales` can add a failure later, because it compares finished runs. `suite/scales.py` then calls `settle` again.
"""

import re
from collections.abc import Iterable

from harness.errors import Failed, FailureCause
from harness.record.run import Failure, ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runtime.failures import Doubt, failure

_NEVER_IN_DOUBT = {FailureCause.REFUSED_WRITE, FailureCause.DISRUPTION_MISSED, FailureCause.INTERRUPTED}
"""The causes of failures that describe the run's circumstances. They do not blame the app, so no doubt rewords them."""


def settle(result: ScenarioResult, doubts: Iterable[Doubt] = (), xfail: re.Pattern[str] | None = None) -> None:
    """Give the result its final failures and its verdict.

    `doubts` are reasons why the app may not be at fault. Each turns the failures into UNKNOWN, and adds its reason to
    their text. Then, if `xfail` matches all the failures that are still FAIL, they count as expected.
    """
    for doubt in doubts:
        result.failures = [_weigh(each, doubt) for each in result.failures]
    if xfail:
        _apply_xfail(result, xfail)
    result.verdict = worst(each.verdict for each in result.failures)


def compares_rows(result: ScenarioResult) -> bool:
    """Return whether the scenario has a `scales` check, which can still fail after all rows of the matrix have run."""
    return any(each.scales for each in result.measurements)


def _weigh(found: Failure, doubt: Doubt) -> Failure:
    return found if found.cause in _NEVER_IN_DOUBT else doubt.applied_to(found)


def _apply_xfail(result: ScenarioResult, xfail: re.Pattern[str]) -> None:
    faults = [each for each in result.failures if each.verdict is Verdict.FAIL]
    if compares_rows(result) and all(each.cause is FailureCause.NOT_PROVED for each in result.failures):
        result.xfail_across_rows = xfail.pattern
    elif not result.failures:
        result.failures.append(failure(Failed(f"it passed, but xfail expects a failure: /{xfail.pattern}/"), None))
    elif all(xfail.search(each.message) for each in faults):
        result.expected_failures = faults
        result.failures = [each for each in result.failures if each.verdict is not Verdict.FAIL]
    else:
        result.notes.append(f"It failed, but not only as xfail expects: /{xfail.pattern}/")
