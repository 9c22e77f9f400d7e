"""Keeps a series small however long the run is."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Downsampled(Generic[T]):
    """A series of at most `most` evenly spaced items.

    When the series is full, each pair of neighbours is merged, and each later item stands for twice as many values.
    """

    def __init__(self, most: int, merge: Callable[[T, T], T]) -> None:
        self.items: list[T] = []
        self._most, self._merge = most - most % 2, merge
        self._stride = 1
        self._room = 0
        """The number of further values that will be merged into the last item."""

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
