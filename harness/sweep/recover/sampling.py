"""Gives each state its class, and its place in the order in which states are tried.

The final state comes first, and the most dangerous states next. Then comes the last state of each class, which found
more bugs in real programs than the first or a random one. The rest follow in turn by class.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness.sweep.model.classes import END, StateClass, class_of
from harness.sweep.model.history import Occasion
from harness.sweep.model.image import Image
from harness.sweep.recover.trials import Trial


def classify(trials: Sequence[Trial], draw: random.Random, *, spares_housekeeping: bool) -> list[Trial]:
    """Group similar states into classes, and return the states that a full sweep tries, in their original order.

    Each state also gets its `turn`, which is its rank within its class: states with a lower turn are tried earlier.
    With `spares_housekeeping`, a class that differs only in Chromium's caches and internal files keeps only its first
    turn.
    """
    housekeeping = _housekeeping(trials)
    classes: dict[StateClass, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.state.point):
        trial.state_class = class_of(
            trial.recording.history,
            trial.survey,
            trial.state,
            is_modelled=trial.fault.is_modelled,
            is_housekeeping=trial in housekeeping,
        )._replace(in_recovery=bool(trial.after))
        classes[trial.state_class].append(trial)
    for state_class, (*earlier, last) in classes.items():
        between = draw.sample(earlier[1:], len(earlier[1:]))
        for turn, trial in enumerate([last, *earlier[:1], *between]):
            # In a dangerous class, the first state is the one that discards the user's old data. So that state gets
            # turn 0, as the last state does.
            trial.turn = max(turn - state_class.is_dangerous, 0)
    return [trial for trial in trials if not (spares_housekeeping and trial in housekeeping and trial.turn)]


def sample(trials: list[Trial], limit: int) -> list[Trial]:
    """Choose `limit` states, and return them in their original order."""
    chosen = set(sorted(trials, key=lambda trial: (trial.turn, _urgency(trial)))[:limit])
    return [trial for trial in trials if trial in chosen]


def in_order(trials: Iterable[Trial]) -> list[Trial]:
    """Order the states so that a sweep that stops early has still tried a good sample.

    A state's `turn` is its rank among similar states. Turn 0 comes first, then turn 1, then turns 2 to 3, then 4 to 7,
    and so on. The later groups keep their original order, because neighbouring states differ little and so are much
    quicker to restore.
    """
    return sorted(trials, key=lambda trial: (trial.turn.bit_length(), 0 if trial.turn else _urgency(trial)))


def _urgency(trial: Trial) -> int:
    """Return a sort key that puts first the states that are most likely to reveal a bug."""
    state_class = trial.state_class
    reasons = [
        state_class.after == END and not trial.after,
        state_class.is_dangerous,
        # A loss is easiest to notice when all unsynced data is lost.
        state_class.is_telling and state_class.loss == "all",
        state_class.is_telling,
        not state_class.is_housekeeping,
        True,
    ]
    return next(rank for rank, applies in enumerate(reasons) if applies)


def _housekeeping(trials: Sequence[Trial]) -> set[Trial]:
    """Return the states that differ from another state only in Chromium's caches and housekeeping.

    States are grouped by the content of all other files. From each group, these are not returned: the first state that
    a kill leaves, the state in which the app had acknowledged the most, and the final state of the work.
    """
    found: set[Trial] = set()
    alike: dict[int, list[Trial]] = defaultdict(list)
    in_chromium = [trial for trial in trials if trial.recording.history.chromium.folders and not trial.state.is_real]
    if not in_chromium:
        return found
    previous = data = Image(in_chromium[0].state.image.paths)
    for trial in sorted(in_chromium, key=lambda trial: trial.state.point):
        housekeeping_of = trial.recording.history.chromium.housekeeping_of
        if trial.fault.is_modelled:
            for path, _, entry in previous.differences(trial.state.image):
                data = data if housekeeping_of(path) else data.put(path, entry)
            previous = trial.state.image
            alike[data.key].append(trial)
        elif trial.operation and housekeeping_of(trial.operation.subject):
            found.add(trial)
    for group in alike.values():
        first = [trial for trial in group if not trial.state.has_losses][:1]
        latest = min(group, key=lambda trial: (-trial.state.seen, trial.state.has_losses, _others_lost(trial)))
        final = [trial for trial in group if trial.state.occasion & Occasion.END and not trial.state.has_losses]
        found.update(set(group) - {*first, latest, *final})
    return found


def _others_lost(trial: Trial) -> int:
    """Return how many paths lost changes in this state. Counting stops at four, which is enough to compare states."""
    return len(list(itertools.islice(trial.state.whole.differences(trial.state.image), 4)))


def first_of_each_fault(trials: list[Trial]) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in trials:
        firsts.setdefault(trial.state.fault, trial)
    return list(firsts.values())
