"""Sorts crash states into classes of similar ones, after the representative testing of Pathfinder (OOPSLA 2025).

The states of one class usually pass or fail together, but not always. So one state of each class makes a good sample,
and never a whole sweep.
"""

from itertools import islice
from typing import NamedTuple

from harness import trace
from harness.sweep.model.history import History, Occasion, State, Survey
from harness.sweep.model.image import substance
from harness.sweep.model.operations import Operation, shape

END = "end"
_NO_OPERATION = Operation("")


class StateClass(NamedTuple):
    """Holds what similar crash states have in common. States with equal values are in the same class."""

    fault: str = ""
    loss: str = ""
    """The way in which the state lost unsynced changes, or empty if it lost none."""
    before: str = ""
    """The kind of the last operation, or of the one that the fault struck. It is empty if the state lost changes."""
    after: str = ""
    """The kind of the next operation, `torn` if a write was cut short, or `END`. It is empty if changes were lost."""
    files: tuple[str, ...] = ()
    """The files that lost changes, or else those of the last operation. It is empty if many files lost changes."""
    is_telling: bool = False
    """Whether the crash comes just after output or at the end, where a loss of acknowledged data would show."""
    is_dangerous: bool = False
    """Whether a file that existed before the work has just been truncated, removed or renamed."""
    is_housekeeping: bool = False
    """Whether the state differs from another that is tried only in Chromium's caches and housekeeping."""
    in_recovery: bool = False
    """Whether the crash interrupted a recovery, as it does with `depth: 2`."""


def class_of(
    history: History, survey: Survey, state: State, *, is_modelled: bool = True, is_housekeeping: bool = False
) -> StateClass:
    is_telling = bool(state.occasion & (Occasion.AFTER_OUTPUT | Occasion.END)) and not is_housekeeping
    common = StateClass(state.fault, is_telling=is_telling, is_housekeeping=is_housekeeping)
    if state.has_losses:
        return common._replace(loss=_way_of_loss(state), files=_lost_files(history, state, is_housekeeping))
    coming = history.operations[state.point] if state.point < len(history.operations) else _NO_OPERATION
    if state.torn or not is_modelled:
        files = (_name(history, coming.subject),)
        return common._replace(before=coming.kind, after="torn" if state.torn else "", files=files)
    index = survey.change_before(state.point)
    last = _NO_OPERATION if index is None else history.operations[index]
    paths = dict.fromkeys([last.subject, last.path])
    discards = last.kind in (trace.TRUNCATE, trace.REMOVE, trace.RENAME, trace.EXCHANGE)
    return common._replace(
        before=last.kind,
        after="" if is_housekeeping else coming.kind or END,
        files=tuple(_name(history, path) for path in paths if path == last.subject or history.start.get(path)),
        is_dangerous=discards and not is_housekeeping and any(map(history.start.get, paths)),
    )


def _way_of_loss(state: State) -> str:
    if state.loses_all:
        return "all"
    if state.cut:
        return "cut"
    return ("names" if state.lost_names else "data") + (", out of order" if state.is_extra else "")


def _lost_files(history: History, state: State, is_housekeeping: bool) -> tuple[str, ...]:
    most = 2 if state.lost_names else 1  # One lost rename changes two paths.
    lost = (
        path
        for path, whole, left in state.whole.differences(state.image)
        if substance(whole) != substance(left) and bool(history.chromium.housekeeping_of(path)) == is_housekeeping
    )
    paths = list(islice(lost, most + 1))
    return tuple(sorted({_name(history, path) for path in paths})) if len(paths) <= most else ()


def _name(history: History, path: str) -> str:
    """Return the name that stands for a path in a class. Only a file from before the work keeps its exact name."""
    if part := history.chromium.housekeeping_of(path):
        return shape(part)
    return path if history.start.get(path) else shape(path)
