"""Limits how many states are held in memory when the user has asked to try only a sample of them."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

from harness.sweep.model.history import State
from harness.sweep.model.operations import Operation, shape

Key = TypeVar("Key")


class Thinning(Generic[Key]):
    """Keeps at most `most` states of each group of similar states, chosen at random (reservoir sampling).

    States are similar if the same fault leaves them in the same way after the same kind of operation on a similar path.
    A small group is kept whole, so rare states are not lost.
    """

    def __init__(self, most: int, operations: Sequence[Operation], seed: int) -> None:
        self._most, self._operations, self._draw = most, operations, random.Random(seed)
        self._kept: dict[object, list[Key]] = defaultdict(list)
        self._offered: Counter[object] = Counter()

    def admit(self, key: Key, state: State) -> Key | None:
        """Offer a state, and return the key of the state to drop: this one, an earlier one, or None."""
        last = self._operations[state.point - 1] if state.point else Operation("")
        sort = state.fault, state.has_losses, bool(state.torn), state.occasion, last.kind, shape(last.subject)
        kept = self._kept[sort]
        self._offered[sort] += 1
        if len(kept) < self._most:
            kept.append(key)
            return None
        if (place := self._draw.randrange(self._offered[sort])) < self._most:
            kept[place], key = key, kept[place]
        return key
