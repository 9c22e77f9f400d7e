"""Defines the interface of a fault, and collects the states that a set of faults can leave.

States are made in two steps. First, `Fault.states_at` lists them cheaply during one replay of the recording. Then,
after a sample may have been drawn, `Fault.produce` finishes the chosen ones. A state from the crash model is complete
after the first step. A state that needs the work to run again is only a placeholder until the second.

A fault that can leave more states than anyone could try offers the further ones through `Fault.extras_at`. Only a
bounded sample of those is built, to bound the memory, and the rest count as left out.
"""

import importlib
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import ClassVar, NamedTuple

from harness.errors import Problem
from harness.sweep.model.classes import class_of
from harness.sweep.model.filesystem import LostChanges
from harness.sweep.model.history import History, Moment, State, Survey, walk
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation
from harness.sweep.model.thinning import Thinning
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import Recording
from harness.sweep.record.rerun import Rerun

MOST_EXTRAS = 10_000
"""The default size of the sample of extra states."""

Recipe = Callable[[], State | None]
"""A function that builds one state. It reads the live model, so it must not be called after the replay moves on."""


class Produced(NamedTuple):
    """A finished state, ready for the recovery to be tried on it."""

    state: State
    rerun: Recording | None = None
    """The recording that this state came from, or None if it came from the first recording."""

    @classmethod
    def at_end(cls, state: State, made: Recording, image: Image) -> "Produced":
        """Return a state with the files and output that `made`, a second run of the recorded steps, left at its end."""
        return cls(state._replace(image=image, whole=image, seen=made.past.end), made)


class Fault:
    """One kind of failure that a sweep can simulate. Faults are used as classes and never instantiated."""

    name: ClassVar[str]
    includes: ClassVar["type[Fault] | None"] = None
    """A milder fault, all of whose states this one can leave too."""
    losses: ClassVar[Collection[LostChanges]] = ()
    """The kinds of loss for which `states_at` needs the model to maintain a view."""
    is_modelled: ClassVar[bool] = True
    """Whether the crash model computes the states. If not, `produce` runs the work again with an error injected."""
    pattern: ClassVar[Pattern | None] = None
    """The kind of bug to report for every failure under this fault. If None, each failure is diagnosed."""
    why_no_state: ClassVar[str] = "this fault applies to none of the work's file operations"
    """The explanation for the user if the work has no operation to which this fault applies."""

    def __init_subclass__(cls) -> None:
        cls.name = cls.__module__.rpartition(".")[2].replace("_", "-")
        _BY_NAME[cls.name] = cls

    @classmethod
    def with_milder(cls) -> list["type[Fault]"]:
        """Return this fault and all the faults that it includes, the mildest first."""
        return [*(cls.includes.with_milder() if cls.includes else []), cls]

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        """Yield the states that this fault can leave at one crash point, and that no milder fault leaves."""
        raise NotImplementedError

    @classmethod
    def extras_at(cls, moment: Moment, draw: random.Random) -> Iterator[Recipe]:
        """Yield recipes for further states at one crash point. Only a random sample of them is built."""
        return iter(())

    @classmethod
    def moment(cls, state: State, operation: Operation) -> str:
        """Describe, for a message, when an injected error struck. Modelled faults do not use this."""
        return f"from {operation} on"

    @classmethod
    def produce(cls, states: Sequence[State], rerun: Rerun) -> Iterator[Produced | Problem | None]:
        """Finish the states, and yield one result for each, in order.

        The result is a `Problem` if the state could not be made, and None if it turned out the same as an earlier one.
        """
        return map(Produced, states)


_BY_NAME: dict[str, type[Fault]] = {}


@cache
def fault_named(name: str) -> type[Fault]:
    importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
    return _BY_NAME[name]


def mildest_first(names: Collection[str]) -> list[type[Fault]]:
    return sorted(
        map(fault_named, set(names)), key=lambda each: (not each.is_modelled, len(each.with_milder()), each.name)
    )


def survey(
    history: History,
    names: Collection[str],
    counts: Callable[[str], bool],
    since: int = 0,
    seed: int = 0,
    most_extras: int = MOST_EXTRAS,
    most_alike: int | None = None,
) -> tuple[Survey, list[State]]:
    """Replay the recorded operations, and return the distinct crash states that the named faults can leave.

    Each state is labelled with the mildest requested fault that leaves it. `counts` says whether a path is swept, and
    crash points before the output position `since` are skipped. With `most_alike`, only about that many states are kept
    from each class of similar states, and the returned `Survey` counts the dropped ones.
    """
    requested = mildest_first(names)
    labels: dict[type[Fault], str] = {}
    for fault in requested:
        for milder in fault.with_milder():
            labels.setdefault(milder, fault.name)
    latest: dict[tuple[int, type[Fault]], State] = {}
    placeholders: list[State] = []

    extras: list[tuple[type[Fault], State]] = []
    draw, offered = random.Random(seed), 0
    thinning = Thinning[tuple[int, type[Fault]]](most_alike, seed) if most_alike else None
    dropped: set[int] = set()

    def keep(fault: type[Fault], state: State, found: Survey) -> None:
        """Add a state. Of two equal states, keep the later one, because more had been acknowledged by then."""
        if twin := latest.get(key := (state.image.key, fault)):
            older, newer = (twin, state) if twin.point <= state.point else (state, twin)
            if newer.is_extra and not older.is_extra and older.seen == newer.seen:
                newer = older  # The older state tests just as much, and is easier to explain.
            state = newer._replace(
                occasion=twin.occasion | state.occasion,
                loses_all=twin.loses_all or state.loses_all,
                is_extra=twin.is_extra and state.is_extra,
            )
        latest[key] = state = state._replace(fault=labels[fault])
        is_new = not (twin or state.is_extra)
        if thinning and is_new and (victim := thinning.admit(key, class_of(history, found, state))):
            dropped.add(hash(latest.pop(victim).image.key))

    def offer(fault: type[Fault], recipe: Recipe) -> None:
        """Add an extra state by reservoir sampling, which gives each the same chance however many are offered."""
        nonlocal offered
        offered += 1
        place = len(extras) if len(extras) < most_extras else draw.randrange(offered)
        if place < most_extras and (state := recipe()) and state.has_losses:
            extras[place : place + 1] = [(fault, state._replace(is_extra=True))]

    def collect(moment: Moment) -> None:
        for fault, label in labels.items():
            for state in fault.states_at(moment):
                if fault.is_modelled:
                    keep(fault, state, moment.survey)
                else:
                    placeholders.append(state._replace(fault=label))
            for recipe in fault.extras_at(moment, draw):
                offer(fault, recipe)

    def has_milder_twin(state: State, fault: type[Fault]) -> bool:
        twins = (latest.get((state.image.key, milder)) for milder in fault.with_milder()[:-1])
        return any(twin and twin.seen >= state.seen for twin in twins)

    found = walk(history, counts, since, [loss for fault in labels for loss in fault.losses], collect)
    for fault, state in extras:
        keep(fault, state, found)
    states = [state for (_, fault), state in latest.items() if not has_milder_twin(state, fault)]
    found.thinned_out = len(dropped.difference(hash(state.image.key) for state in states)) if dropped else 0
    found.thinned_out += max(offered - most_extras, 0)
    ranks = {fault.name: rank for rank, fault in enumerate(requested)}
    states.sort(key=lambda state: (state.point, ranks[state.fault], state.has_losses, state.torn, state.is_extra))
    return found, states + placeholders
