"""What a sweep judged and what it left untried, for the line that goes with its PASS."""

from collections.abc import Iterator, Sequence

from harness.checks.base import Check
from harness.record.sweep import SweepResult
from harness.runner.loading.sweep_settings import FAULTS, SweepSettings
from harness.steps.base import Step
from harness.sweep.faults.base import fault_named
from harness.sweep.faults.power_strict import PowerStrict
from harness.sweep.recover.trials import Trial
from harness.syntax.forms import Spec
from harness.units import show_duration
from harness.wording import plural, some


def note_scope(
    swept: SweepResult, settings: SweepSettings, recovery: Sequence[Spec[Step]], trials: Sequence[Trial], unreached: int
) -> None:
    """`unreached` are those of the states left out that the budget had no time for."""
    where = f" in shard {swept.part.index}/{swept.part.count}" if swept.part else ""
    if settings.budget and unreached:
        total = swept.states + swept.left_out
        share = f"{percent}%" if (percent := 100 * swept.states // total) else "under 1%"
        swept.remarks.append(
            f"the budget of {show_duration(settings.budget)} ran out after {share} of {total:,} states{where}"
        )
    if swept.refused:
        swept.remarks.append(f"it was refused a change to {some(swept.refused, 3)}, which made no difference")
    swept.judged = swept.judged or list(dict.fromkeys(_checks_in(recovery)))
    struck = {milder.name for name in swept.faults for milder in fault_named(name).with_milder()}
    narrowing = [key for key in ("from", "only", "ignore") if getattr(settings, settings.fields[key][0])]
    if swept.fs:
        struck.add(PowerStrict.name)
    untried = [
        ", ".join(sorted(set(FAULTS) - struck, key=lambda name: (not fault_named(name).is_modelled, name))),
        swept.left_out > unreached and f"{plural(swept.left_out - unreached, 'state')} left out of the sample",
        unreached and f"{plural(unreached, 'state')} past the budget{where}",
        narrowing and f"the points that the sweep's {' and '.join(narrowing)} leave{'s' * (len(narrowing) == 1)} out",
        any(trial.state.is_extra for trial in trials) and "orders of unsynced changes beyond a chosen set",
        swept.fs and f"what POSIX allows and {swept.fs} did not do",
        settings.depth == 1 and "a crash during the recovery",
    ]
    swept.untried = [*(each for each in untried if each and isinstance(each, str)), *swept.untried]


def _checks_in(value: object) -> Iterator[str]:
    if isinstance(value, Spec) and issubclass(value.form, Check):
        yield value.form.kind
    elif isinstance(value, Spec | list | tuple):
        for inner in value.settled.values() if isinstance(value, Spec) else value:
            yield from _checks_in(inner)
