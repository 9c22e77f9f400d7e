"""Keeps a series small however long the run is."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Downsampled(Generic[T]):
    """At most `most` items, evenly spread: when it is full, neighbours merge, and so do those still to come."""

    def __init__(self, most: int, merge: Callable[[T, T], T]) -> None:
        self.items: list[T] = []
        self._most, self._merge = most - most % 2, merge
        self._stride = 1
        self._room = 0
        """How many more the last item takes in."""

    def add(self, item: T) -> None:
        if self._room:
            self._room -= 1
            self.items[-1] = self._merge(self.items[-1], item)
            return
        if len(self.items) == self._most:
            self.items = list(map(self._merge, self.items[::2], self.items[1::2]))
            self._stride *= 2
        self.items.append(item)
        self._room = self._stride - 1
