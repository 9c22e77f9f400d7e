"""Checks that an interrupted upgrade has kept the data that an uninterrupted upgrade keeps, and in the same places."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from harness.data.contents import Figure, StoredData, describe, describe_record, is_of_a_page, show_place
from harness.data.formats import Item, ItemKind
from harness.data.migration import Migration, Rows
from harness.data.proof import Loss


def shape_of(place: str) -> str:
    """Return a place's name with its numbers replaced by 0, because numbered files differ from run to run."""
    return re.sub(r"(?<![^\W\d_])\d+", "0", place)


class RequiredData(NamedTuple):
    """The data that must still be there after an interrupted upgrade. Saved crash states hold these fields in order."""

    items: Sequence[Item]
    """The items that must be found. An item that is listed a second time must also stay in its old place."""
    moved: Sequence[Item]
    """The items that a finished upgrade takes elsewhere, so that their old place no longer counts."""
    sizes: dict[str, int]
    """The number of entries in each table or list from which a finished upgrade removes none."""
    homes: Sequence[Sequence[str]]
    """The names of the places that must keep each item, with numbers replaced as by `shape_of`.

    The list is empty if a finished upgrade gives those places random names. Any place is then accepted.
    """
    figures: Sequence[Figure]
    """The records of texts and numbers (see `Figure`) that every finished upgrade leaves."""

    @classmethod
    def after(cls, finished: Migration, other: Migration) -> "RequiredData":
        """Return the requirement that the data which the `finished` upgrade kept is still there.

        `other` is the same upgrade in another sandbox. Comparing the two shows what differs by chance.
        """
        places = finished.now.places
        # An item is not required if the other upgrade, which nothing disturbed, did not keep it or kept it in a log.
        lasting = {item.place for item, own in other.homes.items() if own} - other.previous.logs
        passing = {item for item in other.old.items if not other.homes.get(item)}
        passing_places = other.old.places.keys() - lasting
        in_use = finished.in_use().items()
        homes = {item: own for item, own in in_use if item not in passing and item.place not in passing_places}
        rewritten = [item for item in finished.lost if item.kind is ItemKind.FILE and finished.now.length(item.place)]
        recurring, shapes = set(map(shape_of, other.now.places)), [set(map(shape_of, own)) for own in homes.values()]
        texts = {item.text for item in homes if item.kind is ItemKind.ENTRY and other.homes.get(item)}
        # If another store had the same words, the new place may have got them from there. The item must then also stay
        # in its old place, where the finished upgrade left it.
        shared = [item for item in homes if finished.previous.holders[item] - {item.place}]
        staying = [item for item in shared if item.place in finished.homes[item] - homes[item]]
        sizes = finished.previous.sizes.items()
        return cls(
            items=[*homes, *rewritten, *staying],
            moved=[item for item, own in homes.items() if item.place not in own],
            sizes={name: size for name, size in sizes if name in places and places[name].size >= size},
            homes=[sorted(own) if own <= recurring else [] for own in shapes]
            + [[] for _ in rewritten]
            + [[shape_of(item.place)] for item in staying],
            figures=sorted(finished.now.figures(texts) & other.now.figures(texts)),
        )

    def anywhere(self, held: StoredData | None = None) -> "RequiredData":
        """Return a looser requirement, by which an item may be in any file or table and not just in its usual one.

        With `held`, leave out the items and entries that this data lacks already.
        """
        items, sizes = list(dict.fromkeys(self.items)), self.sizes
        if held:
            items = [item for item, places in held.find(items).items() if places]
            sizes = {name: place.size for name, place in held.places.items() if sizes.get(name) == place.size}
        return RequiredData(items, self.moved, sizes, [[] for _ in items], [])

    @property
    def needs_pages(self) -> bool:
        """Return whether some of the data is expected in a store that only a running page can read."""
        expected = (homes or [item.place] for item, homes in zip(self.items, self.homes, strict=True))
        return any(map(is_of_a_page, chain(self.sizes, *expected)))

    def loss_in(self, now: StoredData) -> Loss | None:
        """Return the first loss in this data, or None."""
        if self.needs_pages and not now.has_asked_pages:
            return Loss("no page could be asked for its storage", is_proved=False)
        found, moved, lost, doubts = now.find(self.items), set(self.moved), [], []
        for item, homes in zip(self.items, self.homes, strict=True):
            places = found[item] - ({item.place} if item in moved else set())
            moved.discard(item)  # If the item is listed again, it is sought in its old place.
            missing = set(homes) - set(map(shape_of, places))
            is_somewhere = places or (item.kind is ItemKind.FILE and now.length(item.place))
            if missing == set(homes) and (homes or not is_somewhere):
                lost.append(item)
            elif missing:
                doubts.append(f"{describe([item])} is not in {show_place(min(missing))}, as after a finished upgrade")
        if lost:
            aside = min(found[lost[0]], default=None)
            where = f"; only {show_place(aside)} has it, and a finished upgrade keeps it elsewhere" if aside else ""
            return Loss(describe(list(dict.fromkeys(lost))) + where)
        for name, size in self.sizes.items():
            if (left := now.places[name].size if name in now.places else 0) < size:
                return Loss(f"{size - left:,} of the {size:,} entries of {show_place(name)}")
        rows = Rows(row for place in now.places.values() for row in place.rows)
        for figure in self.figures:
            if not rows.has(dict(figure)):
                return Loss(f"{describe_record(figure)}, which a finished upgrade leaves")
        return Loss(doubts[0], is_proved=False) if doubts else None
