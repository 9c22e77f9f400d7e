"""Ranks states by how likely they are to show a bug, for a sweep that cannot try them all."""

import itertools
import random
from collections import defaultdict
from operator import itemgetter
from typing import TypeVar

from harness.sweep.model.history import Occasion
from harness.sweep.model.operations import Operation, shape
from harness.sweep.recover.trials import Trial

T = TypeVar("T")


def sample(trials: list[Trial], limit: int, draw: random.Random) -> list[Trial]:
    """Choose `limit` states, and return them in their original order.

    The first state is always chosen. Up to three quarters of the rest come from the moments at which most bugs show,
    and the others from each kind of state in turn.
    """
    if len(trials) <= limit:
        return trials
    others = trials[1:]
    urgent = _at_risky_moments(others, draw)[: (limit - 1) * 3 // 4 or limit - 1]
    taken = set(urgent)
    rest = _rare_first([trial for trial in others if trial not in taken], draw)
    chosen = {trials[0], *taken, *rest[: limit - 1 - len(taken)]}
    return [trial for trial in trials if trial in chosen]


def riskiest_first(trials: list[Trial], draw: random.Random) -> list[Trial]:
    """Order the states so that those before any cut-off make a good sample. One state of each fault comes first."""
    urgent = _at_risky_moments(trials, draw)
    taken = set(urgent)
    rest = _rare_first([trial for trial in trials if trial not in taken], draw)
    ranked = _in_turn([urgent[::3], urgent[1::3], urgent[2::3], rest])
    # States that needed another run of the work are few and were slow to make, so every second place is theirs.
    ranked = _in_turn([[trial for trial in ranked if bool(trial.rerun) is ran_again] for ran_again in (False, True)])
    return list(dict.fromkeys([*trials[:1], *first_of_each_fault([*trials[:1], *ranked]), *ranked]))


def first_of_each_fault(trials: list[Trial]) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in trials:
        firsts.setdefault(trial.state.fault, trial)
    return list(firsts.values())


def first_after_each_kind_of_change(trials: list[Trial], most: int) -> list[Trial]:
    """Return the first state that follows each kind of operation on each file, up to `most` states."""
    firsts: dict[tuple[str, str], Trial] = {}
    for trial in itertools.takewhile(lambda _: len(firsts) < most, trials):
        operation = trial.operation or Operation("")
        firsts.setdefault((operation.kind, shape(operation.subject)), trial)
    return list(firsts.values())


def _at_risky_moments(trials: list[Trial], draw: random.Random) -> list[Trial]:
    """Return the states just after output and those just before a sync, alternately. Most bugs show there."""
    lanes = [_on(occasion, trials, draw) for occasion in (Occasion.AFTER_OUTPUT, Occasion.BEFORE_SYNC)]
    return list(dict.fromkeys(_in_turn(lanes)))


def _on(occasion: Occasion, trials: list[Trial], draw: random.Random) -> list[Trial]:
    """Order the states that lie at this kind of moment, so that the first few cover many points and operations."""
    by_point: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.state.occasion & occasion:
            by_point[trial.recording, trial.state.point].append(trial)
    kinds: dict[object, list[list[Trial]]] = defaultdict(list)
    for group in draw.sample(list(by_point.values()), len(by_point)):
        draw.shuffle(group)
        if occasion is Occasion.AFTER_OUTPUT:  # Lost acknowledged data shows best where the most is lost.
            group.sort(key=lambda trial: (not trial.state.loses_all, trial.state.has_losses))
        kinds[_kind(group[0]), shape((group[0].operation or Operation("")).subject)].append(group)
    return _in_turn(_in_turn(list(kinds.values())))


def _rare_first(trials: list[Trial], draw: random.Random) -> list[Trial]:
    """Order the states so that each kind comes up in turn, starting with the rarest kind."""
    kinds: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
        state, operation = trial.state, trial.operation or Operation("")
        kinds[state.fault, state.has_losses, bool(state.torn), operation.kind, shape(operation.subject)].append(trial)
    by_operation: dict[str, int] = defaultdict(int)
    for group in kinds.values():
        draw.shuffle(group)
        by_operation[_kind(group[0])] += len(group)
    groups = sorted(
        draw.sample(list(kinds.values()), len(kinds)), key=lambda group: (by_operation[_kind(group[0])], len(group))
    )
    # Each kind of operation gets its turn before any gets a second, however many files it was done to.
    lanes = [_in_turn(list(same)) for _, same in itertools.groupby(groups, key=lambda group: _kind(group[0]))]
    return _in_turn(lanes)


def _kind(trial: Trial) -> str:
    return trial.operation.kind if trial.operation else ""


def _in_turn(groups: list[list[T]]) -> list[T]:
    """Interleave the groups: take the first item of each, then the second of each, and so on."""
    turns = ((turn, item) for group in groups for turn, item in enumerate(group))
    return [item for _, item in sorted(turns, key=itemgetter(0))]
