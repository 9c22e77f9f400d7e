"""The third stage: restore each planned state, and run the recovery on it.

Two kinds of state can only be found here, because they depend on how a recovery went: those that a crash during the
recovery leaves (`depth: 2`), and those in which another process has taken the pid in a lock file.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from harness import trace
from harness.errors import Problem
from harness.record.verdict import Verdict
from harness.runtime.failures import failure
from harness.sweep.faults.base import mildest_first, survey
from harness.sweep.faults.kill import Kill
from harness.sweep.record import markers
from harness.sweep.recover import sharding
from harness.sweep.recover.outside import forbid_reading
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.reused_pids import with_reused_pids
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.workers import Workers
from harness.sweep.stages.judging import Judge
from harness.sweep.stages.planning import Planned, choose, in_order, most_extras
from harness.sweep.stages.workspace import Workspace
from harness.wording import plural

_LONG_WAIT = 50
"""If more states than this remain when the first one fails, the user is told at once. Fewer are soon done."""


@dataclass(frozen=True, kw_only=True)
class Recovered:
    planned: Planned
    judge: Judge
    trials: list[Trial]
    """This shard's states that were tried. Each has an outcome."""
    with_borrowed: list[Trial]
    """The same states, and those of other shards that were tried to help name a cause."""
    spot_checks: list[Trial]
    """The states whose recoveries were traced, to see whether confinement refused them a write."""
    unreached: int
    """The number of chosen states that the budget left no time to make or to try."""


def recover(planned: Planned, judge: Judge, jobs: int | None) -> Recovered:
    """Try the planned states, up to `jobs` at a time, until all have an outcome or the budget is spent."""
    workspace, recovery = planned.workspace, judge.recovery
    context, swept, recorder = workspace.context, workspace.swept, workspace.recorder
    jobs = jobs if context.mode.traced else 1  # Only a tracer can show that recoveries do not disturb each other.
    counter = _StateCounter(workspace)
    workers = Workers(recovery, recorder, jobs, counter.count, workspace.budget)
    trials = counter.expect(planned.trials)
    written_outside = [*planned.recorded.work.remarks[trace.OUTSIDE], *workspace.refusals.unwritten]
    with forbid_reading(written_outside, recorder.ignored, swept):
        if workspace.settings.depth > 1:
            deeper = list(_crash_recoveries(workspace, trials, recovery, counter))
            trials += counter.expect(choose(workspace, deeper, earlier=trials))
        workers.try_all(in_order(workspace, trials))
    after_restart = counter.expect(with_reused_pids(trials, recorder.store, swept))
    workers.try_all(in_order(workspace, after_restart))
    tried = [trial for trial in trials + after_restart if trial.outcome]
    unreached = counter.total - len(tried)
    swept.left_out += unreached
    swept.workers = workers.used
    if planned.of_other_shards:
        uncounted = Workers(recovery, recorder, jobs, lambda _: None, workspace.budget)
        sharding.borrow(tried, planned.of_other_shards, uncounted, context.coverage)
    return Recovered(
        planned=planned,
        judge=judge,
        trials=tried,
        with_borrowed=[trial for trial in dict.fromkeys([*planned.of_all_shards, *tried]) if trial.outcome],
        spot_checks=workers.spot_checks,
        unreached=planned.unreached + unreached,
    )


@dataclass
class _StateCounter:
    """Counts the states as they get their outcomes, and shows the progress."""

    workspace: Workspace
    total: int = 0
    has_failed: bool = False

    def expect(self, trials: list[Trial]) -> list[Trial]:
        """Add the states to the total, count those that have an outcome already, and return a copy of the list."""
        self.total += len(trials)
        for trial in trials:
            if trial.outcome:
                self.count(trial)
        return list(trials)

    def count(self, trial: Trial) -> None:
        assert trial.outcome
        context, swept = self.workspace.context, self.workspace.swept
        context.coverage.add(trial.outcome.coverage)
        swept.states += 1
        context.evidence.progress.advanced("crash states", swept.states, self.total)
        if trial.verdict is Verdict.FAIL and not self.has_failed:
            self.has_failed = True
            if self.workspace.settings.budget or self.total - swept.states > _LONG_WAIT:
                news = f"a state has failed [{trial.state.fault}, {trial.moment}]; the findings follow at the end"
                context.evidence.progress.warned(context.evidence.masker().text(news))


def _crash_recoveries(
    workspace: Workspace, trials: list[Trial], recovery: Recovery, counter: _StateCounter
) -> Iterator[Trial]:
    """Try each state under the tracer, and yield the new states that a crash during its recovery could leave."""
    context, swept, recorder = workspace.context, workspace.swept, workspace.recorder
    faults = [fault.name for fault in mildest_first(workspace.settings.faults) if fault.is_modelled] or [Kill.name]
    known = {(trial.state.image.key, trial.state.seen) for trial in trials}
    waiting = in_order(workspace, [trial for trial in trials if not trial.outcome])
    budget = workspace.budget.part(2)  # The other half is kept for the states that are found here.
    for done, trial in enumerate(waiting):
        if done and budget.is_spent:
            swept.untried.append(f"a crash during the recovery of {plural(len(waiting) - done, 'state')}")
            return
        state = trial.state
        trial.outcome, made = recovery.record(
            state.image, trial.source.past, state.seen, recorder, next(workspace.journals)
        )
        found, states = survey(
            made.history, faults, workspace.counts, 0, context.evidence.result.seed, most_extras(workspace)
        )
        if not trial.outcome.failures:
            try:
                recorder.verify(made, found, workspace.counts)
            except Problem as problem:
                trial.outcome = Outcome([failure(problem, recovery.crash)])
        counter.count(trial)
        if trial.outcome.failures or not found.changes:
            continue
        swept.points += len(found.points)
        quiet_until = markers.first_output(made.past, state.seen, context)
        for inner in states:
            identity = inner.image.key, state.seen
            if inner.seen > quiet_until or identity not in known:
                known.add(identity)
                yield Trial(made, found, inner._replace(is_extra=inner.is_extra or state.is_extra), after=trial)
