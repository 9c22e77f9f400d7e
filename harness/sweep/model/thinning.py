"""Limits how many states are held in memory when the user has asked to try only a sample of them."""

import random
from collections import Counter, defaultdict
from typing import Generic, TypeVar

from harness.sweep.model.classes import StateClass

Key = TypeVar("Key")


class Thinning(Generic[Key]):
    """Keeps the last state of each class, and at most `most` others that are chosen at random (reservoir sampling)."""

    def __init__(self, most: int, seed: int) -> None:
        self._most, self._draw = most, random.Random(seed)
        self._last: dict[StateClass, Key] = {}
        self._kept: dict[StateClass, list[Key]] = defaultdict(list)
        self._offered: Counter[StateClass] = Counter()

    def admit(self, newest: Key, state_class: StateClass) -> Key | None:
        """Offer a state, and return the key of an earlier state to drop, if any."""
        key, self._last[state_class] = self._last.get(state_class), newest
        if key is None:
            return None
        kept = self._kept[state_class]
        self._offered[state_class] += 1
        if len(kept) < self._most:
            kept.append(key)
            return None
        if (place := self._draw.randrange(self._offered[state_class])) < self._most:
            kept[place], key = key, kept[place]
        return key
