"""The gate `downgrade`: the previous build must not harm the data that the new build has migrated."""

from harness.data.proof import Loss
from harness.gate.run.follow_on import run_follow_on
from harness.gate.run.session import failure_row
from harness.gate.upgrade.pair import ReleasePair
from harness.gate.upgrade.releases import OLD, shared_scenario, turn_of
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import deaths_so_far
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.signals import Signal, shell_status, show_status

NAME = "downgrade"
_AS_IF_KILLED = {shell_status(-each) for each in Signal}
"""The statuses with which a launcher script exits when a signal has killed the program that it started."""


def judge_downgrade(pair: ReleasePair, upgraded: RunContext, *, advisory: bool) -> GateRow:
    """Start the previous build and then the new one again, in the sandbox where the upgrade has just finished."""
    old_outcome, may_have_crashed = "", False
    lost: Loss | None = None

    def test(_: Scenario, context: RunContext) -> None:
        nonlocal old_outcome, may_have_crashed, lost
        old_outcome, may_have_crashed = _start_previous_build(pair, context)
        with turn_of(pair.new, context) as new:
            lost = pair.required().anywhere()._replace(moved=[], sizes={}).loss_in(new.visit(pair.lag)[1])

    result = run_follow_on(upgraded, shared_scenario(NAME, pair.old, pair.new.scenario), test)
    if result.failures:
        occasion = f"{old_outcome}; then the new one, started again" if old_outcome else f"{OLD}, on the new one's data"
        return failure_row(NAME, result, advisory=advisory, occasion=occasion)
    harm = f"{'loses ' if lost.is_proved else ''}{lost.text}" if lost else "does it no harm"
    verdict = lost.verdict if lost else Verdict.UNKNOWN if may_have_crashed else Verdict.PASS
    return GateRow(name=NAME, verdict=verdict, evidence=f"{old_outcome}, and {harm}", advisory=advisory)


def _start_previous_build(pair: ReleasePair, context: RunContext) -> tuple[str, bool]:
    """Start and stop the previous build. Return a phrase that says what it did, and whether it may have crashed.

    The previous build may refuse the new data by exiting. Any other failed start, such as a crash, is raised.
    """
    outcome, may_have_crashed = f"{OLD} starts on the new one's data", False
    with turn_of(pair.old, context) as old:
        try:
            old.start()
        except Ended:
            status = context.processes.latest().main_status
            if status is None or status < 0:
                raise
            deaths_so_far(context)  # Consume the report of this exit, so that it does not become a failure later.
            may_have_crashed = status in _AS_IF_KILLED
            verb = "may have crashed on" if may_have_crashed else "refuses"
            outcome = f"{OLD} {verb} the new one's data (it {show_status(status)})"
        old.stop()
    return outcome, may_have_crashed
