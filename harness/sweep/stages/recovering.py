"""The third stage: restore each planned state, and run the recovery on it.

Two kinds of state can only be found here, because they depend on how a recovery went: those that a crash during the
recovery leaves (`depth: 2`), and those in which another process has taken the pid in a lock file.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness import trace
from harness.errors import Problem
from harness.record.verdict import Verdict
from harness.runner.loading.sweep_settings import DEFAULT_BUDGET
from harness.runtime.failures import failure
from harness.sweep.faults.base import mildest_first, survey
from harness.sweep.faults.kill import Kill
from harness.sweep.model.classes import StateClass
from harness.sweep.record import markers
from harness.sweep.recover import sharding
from harness.sweep.recover.neighbours import try_around_failures
from harness.sweep.recover.outside import forbid_reading
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.reused_pids import with_reused_pids
from harness.sweep.recover.sampling import in_order
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.workers import Workers
from harness.sweep.stages.judging import Judge
from harness.sweep.stages.planning import Planned, choose, most_extras
from harness.sweep.stages.workspace import Workspace
from harness.units import show_duration
from harness.wording import plural

_LONG_WAIT = 50
"""If more states than this remain at the first failure, the user is told at once rather than at the end."""
_LONGEST_DEFAULT_SWEEP = 280
"""The seconds in which a default sweep aims to end, including explaining its failures, to stay under five minutes."""
_FAILURES_FOR_A_FINDING = 5
"""Explaining a finding takes about this many failing recoveries: those under way, some proofs, and a confirmation."""
_NEIGHBOURS_OF_A_FAILURE = 3
"""A sample tries about this many more states around each one that fails, to see where the failure begins."""
_TIME_TO_ESTIMATE = 15
"""The seconds to wait before warning that a sweep is too slow. Until then, starting the workers distorts the pace."""


@dataclass(frozen=True, kw_only=True)
class Recovered:
    planned: Planned
    judge: Judge
    trials: list[Trial]
    """This shard's states that were tried. Each has an outcome."""
    with_borrowed: list[Trial]
    """The same states, and those that were tried only to help name a cause."""
    due: list[Trial]
    """The states that this shard would have tried if it took no sample, with those of interrupted recoveries."""
    uninterrupted: set[Trial]
    """The states for which `depth: 2` had no time left to test a crash during the recovery."""
    ended: float
    """The moment at which the last state had been tried, on the clock of `time.monotonic`."""
    spared: int
    """The number of states that were left out because they differ only in Chromium's housekeeping."""
    unreached: int
    """The number of chosen states that the budget left no time to make or to try."""


def recover(planned: Planned, judge: Judge, jobs: int | None) -> Recovered:
    """Try the planned states, up to `jobs` at a time, until all have an outcome or the budget is spent."""
    workspace, recovery = planned.workspace, judge.recovery
    context, swept, recorder = workspace.context, workspace.swept, workspace.recorder
    jobs = jobs if context.mode.traced else 1  # Only a tracer can show that recoveries do not disturb each other.
    counter = _StateCounter(workspace)
    workers = Workers(recovery, recorder, jobs, counter.count, workspace.budget)
    trials, due, uninterrupted = counter.expect(planned.trials), list(planned.due), set[Trial]()
    spared = planned.spared
    written_outside = [*planned.recorded.work.remarks[trace.OUTSIDE], *workspace.refusals.unwritten]
    workspace.refusals.confinement.take_refused()  # Forget what the runs before the recoveries were refused.
    for path in set(workspace.refusals.unwritten):
        workspace.refusals.confinement.keep_original(path)
    with forbid_reading(written_outside, recorder.ignored):
        if workspace.settings.depth > 1:
            deeper = list(_crash_recoveries(workspace, trials, recovery, counter))
            uninterrupted = {trial for trial in trials if not trial.outcome}
            due_deeper, chosen = choose(workspace, deeper)
            swept.left_out += len(deeper) - len(chosen)
            spared += len(deeper) - len(due_deeper)
            due += due_deeper
            trials += counter.expect(chosen)
        workers.try_all(in_order(trials))
    after_restart = counter.expect(with_reused_pids(trials, recorder.store, swept))
    workers.try_all(after_restart)
    tried = [trial for trial in trials + after_restart if trial.outcome]
    unreached = counter.total - len(tried)
    swept.left_out += unreached
    swept.workers = workers.used
    if swept.part and planned.of_other_shards:
        uncounted = Workers(recovery, recorder, jobs, lambda _: None, workspace.budget)
        sharding.borrow(tried, planned.of_other_shards, uncounted, context.coverage, swept.part)
    if any(trial.verdict is Verdict.FAIL for trial in tried):
        try_around_failures(planned.listed, recovery)
    return Recovered(
        planned=planned,
        judge=judge,
        trials=tried,
        with_borrowed=[trial for trial in dict.fromkeys([*planned.listed, *tried]) if trial.outcome],
        due=due + after_restart,
        uninterrupted=uninterrupted,
        ended=time.monotonic(),
        spared=spared,
        unreached=planned.unreached + unreached,
    )


@dataclass
class _StateCounter:
    """Counts the states that have been tried, shows the progress, and reserves time for explaining the failures."""

    workspace: Workspace
    total: int = 0
    failed: int = 0
    failing_seconds: dict[tuple[str, int | None], float] = field(default_factory=dict)
    """How long a failing recovery takes, for each fault and each line of the scenario that has failed."""
    recovery_seconds: float = 0
    """The time that all the recoveries so far took together."""
    is_known_to_be_long: bool = False
    classes: set[StateClass] = field(default_factory=set)
    classes_tried: set[StateClass] = field(default_factory=set)
    began: float = field(default_factory=time.monotonic)

    def expect(self, trials: list[Trial]) -> list[Trial]:
        """Add the states to the total, count those that have an outcome already, and return a copy of the list."""
        self.total += len(trials)
        self.classes.update(trial.state_class for trial in trials)
        for trial in trials:
            if trial.outcome:
                self.count(trial)
        return list(trials)

    def count(self, trial: Trial) -> None:
        assert trial.outcome
        context, swept = self.workspace.context, self.workspace.swept
        context.coverage.add(trial.outcome.coverage)
        swept.states += 1
        self.classes_tried.add(trial.state_class)
        self.recovery_seconds += trial.outcome.seconds
        self._show_progress()
        if trial.verdict is not Verdict.FAIL:
            return
        self.failed += 1
        self.failing_seconds[trial.state.fault, trial.line] = trial.outcome.seconds
        self._keep_time_for_causes()
        if self.failed == 1 and (self.workspace.settings.budget or self.total - swept.states > _LONG_WAIT):
            news = f"a state has failed [{trial.state.fault}, {trial.moment}]; the findings follow at the end"
            context.evidence.progress.warned(context.evidence.masker().text(news))

    @property
    def _seconds_needed(self) -> float:
        """Estimate how long the remaining states would take, at the pace so far."""
        done = self.workspace.swept.states
        return (time.monotonic() - self.began) / done * (self.total - done)

    def _keep_time_for_causes(self) -> None:
        """Stop trying states earlier, so that the time budget leaves room to find the causes of the failures.

        At most half of the time is reserved for that.
        """
        workspace, budget = self.workspace, self.workspace.budget
        if workspace.settings.budget:
            deadline = workspace.began + workspace.settings.budget
        else:
            deadline = self.began + (_LONGEST_DEFAULT_SWEEP if workspace.has_default_budget else math.inf)
        reserve = _FAILURES_FOR_A_FINDING * sum(self.failing_seconds.values())
        if self._seconds_needed > budget.seconds_left:
            reserve += _NEIGHBOURS_OF_A_FAILURE * self.failed * self.recovery_seconds / workspace.swept.states
        budget.ends = min(budget.ends, max(deadline - reserve, (self.began + deadline) / 2))

    def _show_progress(self) -> None:
        workspace, done = self.workspace, self.workspace.swept.states
        progress, elapsed = workspace.context.evidence.progress, time.monotonic() - self.began
        needed, allowed = self._seconds_needed, workspace.budget.seconds_left
        left = show_duration(max(round(min(needed, allowed)), 1))
        detail = f"{len(self.classes_tried):,}/{len(self.classes):,} classes, about {left} left"
        progress.advanced("crash states", done, self.total, detail)
        is_long = workspace.has_default_budget and elapsed > _TIME_TO_ESTIMATE and needed > allowed
        if is_long and not self.is_known_to_be_long:
            self.is_known_to_be_long = True
            progress.warned(
                f"at this pace the {plural(self.total, 'state')} take {show_duration(elapsed + needed)}; "
                f"one of each class comes first, and the sweep stops within {show_duration(DEFAULT_BUDGET)}"
            )


def _crash_recoveries(
    workspace: Workspace, trials: list[Trial], recovery: Recovery, counter: _StateCounter
) -> Iterator[Trial]:
    """Try each state under the tracer, and yield the new states that a crash during its recovery could leave."""
    context, swept, recorder = workspace.context, workspace.swept, workspace.recorder
    faults = [fault.name for fault in mildest_first(workspace.settings.faults) if fault.is_modelled] or [Kill.name]
    known = {(trial.state.image.key, trial.state.seen) for trial in trials}
    waiting = in_order(trial for trial in trials if not trial.outcome)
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
        trial.outcome = recovery.with_refusals_tested(trial.outcome, state.image, trial.source.past, state.seen)
        counter.count(trial)
        if trial.outcome.failures or not found.changes:
            continue
        swept.points += len(found.points)
        swept.left_out += found.thinned_out
        quiet_until = markers.first_output(made.past, state.seen, context)
        for inner in states:
            identity = inner.image.key, state.seen
            if inner.seen > quiet_until or identity not in known:
                known.add(identity)
                yield Trial(made, found, inner._replace(is_extra=inner.is_extra or state.is_extra), after=trial)
