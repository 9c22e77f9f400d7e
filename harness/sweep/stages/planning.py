"""The second stage: list the crash states of the recorded work, and choose those that this sweep tries.

Everything that decides which states are tried, and in what order, is here or in `recover/sampling.py` and
`recover/sharding.py`.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from harness import trace
from harness.errors import Problem, Unknown
from harness.record.sweep import SweepPart
from harness.runtime.failures import failure
from harness.sweep.faults.base import MOST_EXTRAS, mildest_first, survey
from harness.sweep.model.history import Survey
from harness.sweep.model.operations import show
from harness.sweep.record import markers
from harness.sweep.record.budget import Unreached
from harness.sweep.record.recorder import Recording
from harness.sweep.record.rerun import NeverStruck
from harness.sweep.recover import sampling, sharding
from harness.sweep.recover.recovery import Outcome
from harness.sweep.recover.trials import Trial
from harness.sweep.stages.recording import Recorded
from harness.sweep.stages.workspace import Workspace, path_filter
from harness.wording import plural, some

_MOST_EXTRAS_UNSAMPLED = 100_000
"""The most extra states (see `Fault.extras_at`) that are built by default. No check could try more in the budget."""
_MOST_UNMODELLED = 10_000
"""The most states that are tried by default with no tracer or on a real disk. It is a chosen bound."""
_KEPT_FOR_A_SAMPLE = 2_000
"""The fewest states of a class that are kept for a `limit` to draw from. It is chosen to bound the memory."""


@dataclass(frozen=True)
class NoCrashPoint:
    """Explains a lack of crash points: the recorded steps changed nothing in the sandbox, or only ignored paths."""

    recorded: Recorded
    survey: Survey

    @property
    def changed_sandbox(self) -> bool:
        """Whether the work did change the sandbox, though only in paths that are not swept."""
        return bool(self.recorded.work.history.operations)

    def describe(self) -> str:
        swept = self.recorded.workspace.swept
        what = "nothing that only and ignore let count" if self.changed_sandbox else "nothing in the sandbox"
        outside = f"; it wrote outside, to {some(swept.outside, 3)}" if swept.outside else ""
        refused = f"; it was refused a change to {some(swept.refused, 3)}" if swept.refused else ""
        return f"there is no crash point: the work changed {what}{outside}{refused}"


@dataclass(frozen=True, kw_only=True)
class Planned:
    recorded: Recorded
    survey: Survey
    trials: list[Trial]
    """The states to try. One that could not be made already has an outcome, which says why."""
    of_other_shards: list[Trial]
    """The states that other shards try. This shard may try some of them too, to identify the cause of a failure."""
    of_all_shards: list[Trial]
    """`trials` and `of_other_shards` together, in the order in which the states were listed."""
    listed: list[Trial]
    """Every state of the work, whether or not any shard tries it."""
    due: list[Trial]
    """The states that this shard would try if it took no sample."""
    spared: int
    """The number of this shard's states that are left out because they are only Chromium's housekeeping."""
    began: float
    """When the states had been listed, on the clock of `time.monotonic`."""
    unreached: int
    """The number of chosen states that the budget left no time to make."""
    untested: list[Unknown]
    """An UNKNOWN for each fault that could not be injected anywhere. The other faults are still judged."""

    @property
    def workspace(self) -> Workspace:
        return self.recorded.workspace


def plan(recorded: Recorded, part: SweepPart | None) -> Planned | NoCrashPoint:
    """List the states, draw a sample if the user asked for one, take this shard's share, and make those states."""
    workspace = recorded.workspace
    found, trials = _list_states(recorded)
    if not found.changes:
        return NoCrashPoint(recorded, found)
    untested = [
        Unknown(f"there is no crash point for {fault.name}: {fault.why_no_state}")
        for fault in mildest_first(workspace.settings.faults)
        if not fault.is_modelled and all(trial.fault is not fault for trial in trials)
    ]
    if untested and not (trials or workspace.real_cuts):
        raise untested[0]
    workspace.swept.points = len(found.points)
    if real_cuts := workspace.real_cuts:
        workspace.context.evidence.progress.step_started(f"running the work on {workspace.settings.fs}")
        trials += real_cuts.plan(recorded.rerun, partial(_start_position, workspace))
    listed, began = trials, time.monotonic()
    due, trials = choose(workspace, listed, shards=part.count if part else 1)
    share = _share(workspace, listed, part) if part else set(listed)
    workspace.swept.left_out += len(share.difference(trials))
    if real_cuts:
        trials = real_cuts.finish(trials)
        workspace.swept.remarks.append(real_cuts.remark)
    others = [trial for trial in trials if trial not in share and trial.fault.is_modelled]
    # A shard that has no states of its own, and none of other shards to try, takes the first state, so that it judges
    # something.
    own, unreached = _make_states(
        recorded, [each for each in trials if each in share] or trials[: not others], untested
    )
    kept = {*own, *others}
    return Planned(
        recorded=recorded,
        survey=found,
        trials=own,
        of_other_shards=others,
        of_all_shards=[trial for trial in trials if trial in kept],
        listed=listed,
        due=[trial for trial in due if trial in share],
        spared=len(share.difference(due)),
        began=began,
        unreached=unreached,
        untested=untested,
    )


def _list_states(recorded: Recorded) -> tuple[Survey, list[Trial]]:
    """List the states of every fault, the final one first. Raise UNKNOWN if the recording cannot be trusted."""
    workspace, work = recorded.workspace, recorded.work
    settings, result = workspace.settings, workspace.context.evidence.result
    since, most_alike = _start_position(workspace, work), settings.limit and max(settings.limit, _KEPT_FOR_A_SAMPLE)
    injected = [fault.name for fault in mildest_first(settings.faults) if not fault.is_modelled]
    modelled = set(settings.faults).difference(injected)
    found, states = survey(
        work.history, modelled, workspace.counts, since, result.seed, most_extras(workspace), most_alike
    )
    if injected:
        states += survey(work.history, injected, _may_fail(workspace, work), since)[1]
    workspace.swept.left_out += found.thinned_out
    if missed := workspace.recorder.verify(work, found, workspace.counts):
        result.notes.append(
            f"The recording missed changes to files that make no crash points: {some(list(map(show, missed)))}"
        )
    recorded.rerun.require_harmless_refusals(work, [])
    states.sort(key=lambda state: state.point < len(work.history.operations) or state.has_losses)
    return found, [Trial(work, found, state) for state in states]


def _may_fail(workspace: Workspace, work: Recording) -> Callable[[str], bool]:
    """Return a test for the paths at which an error is injected: the swept ones, and the work's temporary files.

    A crash while the program writes a temporary file changes no swept file. But the program's reaction to an error in
    that file can change one.
    """
    settings, drafts = workspace.settings, set[str]()
    for each in reversed(work.history.operations):
        if each.kind == trace.RENAME and (each.other in drafts or workspace.counts(each.other)):
            drafts.add(each.path)
    is_allowed = path_filter([], settings.ignore, workspace.context)

    def may_fail(path: str) -> bool:
        is_temporary = path in drafts or (path.startswith("tmp/") and not settings.only)
        return workspace.counts(path) or (is_temporary and is_allowed(path))

    return may_fail


def _start_position(workspace: Workspace, work: Recording) -> int:
    """Return the position in the work's output at which the sweep's `from` marker was printed, or 0 without one."""
    marker = workspace.settings.from_
    return markers.position_of(marker, work.past, workspace.context) if marker else 0


def most_extras(workspace: Workspace) -> int:
    """Return the limit on the extra crash states of one recording. Beyond the limit, they are sampled at random."""
    # The number of classes must not depend on the user's `limit`, or we could not suggest a limit that is enough.
    if workspace.settings.asks_for_sample:
        return MOST_EXTRAS
    return _MOST_EXTRAS_UNSAMPLED if workspace.settings.skip_known else sys.maxsize


def choose(workspace: Workspace, listed: list[Trial], shards: int = 1) -> tuple[list[Trial], list[Trial]]:
    """Return two lists: the states that a full sweep would try, and the sample that the user's `limit` allows."""
    settings, most = workspace.settings, _MOST_UNMODELLED * shards
    spares = settings.skip_known and workspace.sees_every_state
    due = sampling.classify(listed, workspace.context.random, spares_housekeeping=spares)
    if len(due) > most and settings.skip_known and not (workspace.sees_every_state or settings.asks_for_sample):
        workspace.swept.left_out += len(due)
        raise Unknown(
            f"{plural(len(due), 'state')} are more than the {most:,} that a sweep tries by default; "
            "set `limit` to try a sample, set a time `budget`, or narrow the sweep with `from`, `only` or `ignore`"
        )
    return due, sampling.sample(due, settings.limit) if settings.limit else due


def _share(workspace: Workspace, listed: list[Trial], part: SweepPart) -> set[Trial]:
    """Return this shard's states, and note in `part` what a merge needs to know."""
    swept = workspace.swept
    swept.part, part.is_sample = part, not workspace.sees_every_state
    part.left_out_by_all, part.points_of_all = swept.left_out, swept.points
    return sharding.take(listed, part)


def _make_states(recorded: Recorded, trials: list[Trial], untested: list[Unknown]) -> tuple[list[Trial], int]:
    """Have each fault finish its states, which for some faults means running the work again.

    Return the states without repeats, and the number that the budget left no time for. If a fault never struck,
    add the reason to `untested`.
    """
    workspace = recorded.workspace
    faults = mildest_first(workspace.settings.faults)
    dropped, unreached = set[Trial](), 0
    for number, fault in enumerate(faults):
        own = [trial for trial in trials if trial.fault is fault]
        own = own if fault.is_modelled else sampling.in_order(own)
        # Split the remaining time equally between the remaining faults and the recoveries. Under the default budget
        # every state must be tried to pass, so there the fault gets three quarters of the remaining time.
        budget = workspace.budget.part(4 / 3 if workspace.has_default_budget else len(faults) - number + 1)
        answers = fault.produce([trial.state for trial in own], replace(recorded.rerun, budget=budget))
        try:
            for done, (trial, answer) in enumerate(zip(own, answers, strict=True), 1):
                if answer is None or isinstance(answer, Unreached):
                    dropped.add(trial)
                    trial.is_repeat = answer is None
                    unreached += answer is not None
                elif isinstance(answer, Problem):
                    trial.outcome = Outcome([failure(answer, None)])
                else:
                    trial.state, trial.rerun = answer
                if not fault.is_modelled:
                    workspace.context.evidence.progress.advanced(f"runs under {fault.name}", done, len(own))
        except NeverStruck as reason:
            if len(own) == len(trials):
                raise
            untested.append(reason)
    workspace.swept.left_out += unreached
    return [trial for trial in trials if trial not in dropped], unreached
