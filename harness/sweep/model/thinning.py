"""Where only a sample of the states will be tried, not all of them need be kept until it is drawn."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

from harness.sweep.model.history import State
from harness.sweep.model.operations import Operation, shape

Key = TypeVar("Key")


class Thinning(Generic[Key]):
    """Of each sort of state it keeps at most so many, each with the same chance. Rare sorts stay whole."""

    def __init__(self, most: int, operations: Sequence[Operation], seed: int) -> None:
        self._most, self._operations, self._draw = most, operations, random.Random(seed)
        self._kept: dict[object, list[Key]] = defaultdict(list)
        self._offered: Counter[object] = Counter()

    def admit(self, key: Key, state: State) -> Key | None:
        """Returns the one to drop, which may be this one."""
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
