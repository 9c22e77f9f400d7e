"""Computes percentiles of any number of samples in bounded memory."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from harness.record.downsampling import Downsampled
from harness.record.timing import PERCENTILES

MOST_EXACT = 20_000
"""Beyond this many distinct values, samples are rounded to four significant digits. Minimum and maximum stay exact."""
_MOST_POINTS = 240
"""The chart of a measurement has at most this many points."""


def _rounded(value: float) -> float:
    return float(f"{value:.3e}")


def _higher(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    return other if other[1] > one[1] else one


class Distribution:
    def __init__(self) -> None:
        self.count = 0
        self.series = Downsampled(_MOST_POINTS, _higher)
        self._counts: dict[float, int] = {}
        self._is_exact = True
        self._lowest, self._highest = math.inf, -math.inf
        self._known: tuple[int, dict[str, float]] = (0, {})

    def add(self, moment: float, value: float) -> None:
        self.count += 1
        self.series.add((moment, value))
        self._lowest, self._highest = min(self._lowest, value), max(self._highest, value)
        counts = self._counts
        key = value if self._is_exact else _rounded(value)
        counts[key] = counts.get(key, 0) + 1
        if self._is_exact and len(counts) > MOST_EXACT:
            self._is_exact, self._counts = False, {}
            for exact, count in counts.items():
                self._counts[_rounded(exact)] = self._counts.get(_rounded(exact), 0) + count

    def figures(self, also: Sequence[float] = (), *, roughly: bool = False) -> dict[str, float]:
        """Return the minimum, the maximum and the nearest-rank percentiles. `also` adds samples for this call only.

        With `roughly`, the percentiles may leave out the newest 1% of the samples, so that a long `watch` sorts less
        often.
        """
        if also:
            return self._figures(also)
        if self.count > self._known[0] * (1.01 if roughly else 1):
            self._known = self.count, self._figures(())
        return self._known[1] | {"min": self._lowest, "max": self._highest}

    def _figures(self, also: Sequence[float]) -> dict[str, float]:
        counts = Counter(self._counts)
        counts.update(also)
        values = sorted(counts)
        ranks = list(accumulate(map(counts.__getitem__, values)))
        highest = max([*also, self._highest])
        return {
            name: min(values[bisect_left(ranks, -(-ranks[-1] * percent // 100))], highest)
            for name, percent in PERCENTILES.items()
        } | {"min": min([*also, self._lowest]), "max": highest}
