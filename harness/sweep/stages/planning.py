"""The second stage: list the crash states of the recorded work, and choose those that this sweep tries.

Everything that decides which states are tried, and in what order, is here or in `recover/sampling.py` and
`recover/sharding.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.errors import Problem, Unknown
from harness.record.sweep import SweepPart
from harness.runner.loading.sweep_settings import MOST_STATES
from harness.runtime.failures import failure
from harness.sweep.faults.base import MOST_EXTRAS, mildest_first, survey
from harness.sweep.model.history import Survey
from harness.sweep.model.operations import show
from harness.sweep.record import markers
from harness.sweep.record.budget import Unreached
from harness.sweep.record.recorder import Recording
from harness.sweep.recover import sampling, sharding
from harness.sweep.recover.recovery import Outcome
from harness.sweep.recover.trials import Trial
from harness.sweep.stages.recording import Recorded
from harness.sweep.stages.workspace import Workspace
from harness.wording import plural, some

_EXTRAS_PER_SAMPLED = 20
"""The optional states that are made for each state of a `limit`. It is chosen to give the sample enough variety."""
_KEPT_FOR_A_SAMPLE = 2_000
"""The fewest similar states that are kept for a `limit` to draw from. It is chosen to bound the memory."""


@dataclass(frozen=True)
class NoCrashPoint:
    """Explains a lack of crash points: the recorded steps changed nothing in the sandbox, or only ignored paths."""

    recorded: Recorded
    survey: Survey

    @property
    def changed_sandbox(self) -> bool:
        """Whether the work did change the sandbox, but only in paths that do not count."""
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
    """The states that other shards try, and that this shard may borrow to name a cause."""
    of_all_shards: list[Trial]
    """Both lists together, in the order in which the states were listed."""
    unreached: int
    """The number of chosen states that the budget left no time to make."""

    @property
    def workspace(self) -> Workspace:
        return self.recorded.workspace


def plan(recorded: Recorded, part: SweepPart | None) -> Planned | NoCrashPoint:
    """List the states, draw a sample if the user asked for one, take this shard's share, and make those states."""
    workspace = recorded.workspace
    found, trials = _list_states(recorded)
    if not found.changes:
        return NoCrashPoint(recorded, found)
    for fault in mildest_first(workspace.settings.faults):
        if not fault.is_modelled and all(trial.fault is not fault for trial in trials):
            raise Unknown(f"there is no crash point for {fault.name}: {fault.why_no_state}")
    workspace.swept.points = len(found.points)
    if real_cuts := workspace.real_cuts:
        workspace.context.evidence.progress.step_started(f"running the work on {workspace.settings.fs}")
        trials += real_cuts.plan(recorded.rerun, partial(_start_position, workspace))
    trials = choose(workspace, trials, shards=part.count if part else 1)
    if real_cuts:
        trials = real_cuts.finish(trials)
        workspace.swept.remarks.append(real_cuts.remark)
    own, others = _share(workspace, trials, part) if part else (trials, [])
    own, unreached = _make_states(recorded, own)
    kept = {*own, *others}
    return Planned(
        recorded=recorded,
        survey=found,
        trials=own,
        of_other_shards=others,
        of_all_shards=[trial for trial in trials if trial in kept],
        unreached=unreached,
    )


def _list_states(recorded: Recorded) -> tuple[Survey, list[Trial]]:
    """List the states of every fault, the final one first. Raise UNKNOWN if the recording cannot be trusted."""
    workspace, work = recorded.workspace, recorded.work
    settings, result = workspace.settings, workspace.context.evidence.result
    since, most_alike = _start_position(workspace, work), settings.limit and max(settings.limit, _KEPT_FOR_A_SAMPLE)
    found, states = survey(
        work.history, settings.faults, workspace.counts, since, result.seed, most_extras(workspace), most_alike
    )
    workspace.swept.left_out += found.thinned_out
    if missed := workspace.recorder.verify(work, found, workspace.counts):
        result.notes.append(
            f"The recording missed changes to files that make no crash points: {some(list(map(show, missed)))}"
        )
    recorded.rerun.require_harmless_refusals(work, [])
    states.sort(key=lambda state: state.point < len(work.history.operations) or state.has_losses)
    return found, [Trial(work, found, state) for state in states]


def _start_position(workspace: Workspace, work: Recording) -> int:
    """Return the position in the work's output at which the sweep's `from` marker was printed, or 0 without one."""
    marker = workspace.settings.from_
    return markers.position_of(marker, work.past, workspace.context) if marker else 0


def most_extras(workspace: Workspace) -> int:
    """Return how many optional states the faults may offer for one recording."""
    limit = workspace.settings.limit
    return max(limit, min(MOST_EXTRAS, _EXTRAS_PER_SAMPLED * limit)) if limit else MOST_EXTRAS


def choose(
    workspace: Workspace, candidates: list[Trial], *, earlier: Sequence[Trial] = (), shards: int = 1
) -> list[Trial]:
    """Return the candidates to try, in addition to the `earlier` ones. The others are counted as left out.

    With no `limit` and no `budget`, raise UNKNOWN if there are too many. A fault's optional states are sampled instead,
    so they never make a sweep too large.
    """
    settings, draw = workspace.settings, workspace.context.random
    if settings.limit:
        chosen = sampling.sample(candidates, settings.limit, draw)
    else:
        extras = [trial for trial in candidates if trial.state.is_extra]
        required = sum(not trial.state.is_extra for trial in [*earlier, *candidates])
        if required > MOST_STATES * shards and not settings.budget:
            workspace.swept.left_out += len(candidates) - len(extras)
            raise Unknown(
                f"{plural(required, 'state')} are more than the {MOST_STATES * shards:,} that a sweep tries unasked; "
                "give it a limit to sample them, or a budget, or narrow it with from, only or ignore"
            )
        room = MOST_EXTRAS - sum(trial.state.is_extra for trial in earlier)
        dropped = set(draw.sample(extras, max(len(extras) - room, 0)))
        chosen = [trial for trial in candidates if trial not in dropped]
    workspace.swept.left_out += len(candidates) - len(chosen)
    return chosen


def in_order(workspace: Workspace, trials: list[Trial]) -> list[Trial]:
    """Return the states in the order in which to try them.

    With a budget, those most likely to fail come first. Without one the order stays as it is, because neighbouring
    states differ little and are quick to restore.
    """
    return sampling.riskiest_first(trials, workspace.context.random) if workspace.settings.budget else trials


def _share(workspace: Workspace, trials: list[Trial], part: SweepPart) -> tuple[list[Trial], list[Trial]]:
    """Return this shard's states and those that it may borrow, and note in `part` what a merge needs to know."""
    settings, swept, context = workspace.settings, workspace.swept, workspace.context
    swept.part = part
    part.is_sample = bool(settings.limit or settings.budget or workspace.real_cuts or not context.mode.traced)
    part.left_out_by_all, part.points_of_all = swept.left_out, swept.points
    return sharding.take(trials, part, context.evidence.result.seed)


def _make_states(recorded: Recorded, trials: list[Trial]) -> tuple[list[Trial], int]:
    """Have each fault finish its states, which for some faults means running the work again.

    Return the states without repeats, and the number that the budget left no time for.
    """
    workspace = recorded.workspace
    faults = mildest_first(workspace.settings.faults)
    dropped, unreached = set[Trial](), 0
    for number, fault in enumerate(faults):
        own = [trial for trial in trials if trial.fault is fault]
        own = own if fault.is_modelled else in_order(workspace, own)
        budget = workspace.budget.part(len(faults) - number + 1)  # One part is kept for the recoveries.
        answers = fault.produce([trial.state for trial in own], replace(recorded.rerun, budget=budget))
        for done, (trial, answer) in enumerate(zip(own, answers, strict=True), 1):
            if answer is None or isinstance(answer, Unreached):
                dropped.add(trial)
                unreached += answer is not None
            elif isinstance(answer, Problem):
                trial.outcome = Outcome([failure(answer, None)])
            else:
                trial.state, trial.rerun = answer
            if not fault.is_modelled:
                workspace.context.evidence.progress.advanced(f"runs under {fault.name}", done, len(own))
    workspace.swept.left_out += unreached
    return [trial for trial in trials if trial not in dropped], unreached
