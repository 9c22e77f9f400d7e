"""Checks that an interrupted upgrade has kept the data that an uninterrupted upgrade keeps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.data.contents import StoredData, describe, describe_record
from harness.data.formats import NUMBER, Item


def shape_of(place: str) -> str:
    """Return a place's name with its numbers replaced by 0, because numbered files differ from run to run."""
    return re.sub(r"(?<![^\W\d_])\d+", "0", place)


class RequiredData(NamedTuple):
    """The data that must still be there after an interrupted upgrade."""

    items: Sequence[Item]
    copied: Sequence[Item]
    """The items that a finished upgrade copies into new files, while it leaves the old files in place."""
    sizes: dict[str, int]
    """The number of entries in each table or list from which a finished upgrade removes none."""
    homes: Sequence[Sequence[str]] = ()
    """The places that hold each item after a finished upgrade, as `shape_of` names them."""
    finished: Sequence[str] = ()
    """All the places that a finished upgrade leaves, as `shape_of` names them."""
    recurring: Sequence[str] = ()
    """The place names that a second sandbox had too, which shows that they are not random."""
    figures: Sequence[Sequence[Sequence[str]]] = ()
    """The records of texts and numbers (see `Figure`) that a finished upgrade left in both sandboxes."""

    def loss_in(self, now: StoredData) -> str | None:
        """Describe the first loss that is found in this data, or return None if nothing is lost."""
        if lost := now.lacks(self.items):
            return describe(lost)
        if self.copied and (lost := now.without({*now.pages, *(each.file for each in self.copied)}).lacks(self.copied)):
            return f"{describe(lost)}, which a finished upgrade copies to its own files"
        places = now.places
        for name, size in self.sizes.items():
            if (left := places[name].size if name in places else 0) < size:
                return f"{size - left:,} of the {size:,} entries of ${name}"
        texts = {value for figure in self.figures for _, value in figure if not NUMBER.fullmatch(value)}
        held = now.figures(texts) if texts else set()
        for figure in self.figures:
            if tuple(map(tuple, figure)) not in held:
                return f"{describe_record(figure)}, which a finished upgrade leaves"
        return self._left_over(now)

    def _left_over(self, now: StoredData) -> str | None:
        """Describe the items that survive only in a migration's temporary file or table. Those count as lost."""
        shapes, finished = {name: shape_of(name) for name in now.places.keys() - now.pages}, set(self.finished)
        if not (leftovers := [name for name, shape in shapes.items() if shape not in finished]):
            return None
        known = {*self.recurring, *shapes.values()}
        placed = [item for item, own in zip(self.items, self.homes, strict=False) if own and known.issuperset(own)]
        if not (lost := now.without(leftovers).lacks(placed)):
            return None
        where = min(now.homes_of(lost[0]).intersection(leftovers) or leftovers)
        return f"{describe(lost)}; only ${where} has it, which a finished upgrade does not leave"
