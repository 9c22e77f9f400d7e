"""What must be there after an upgrade that did not go smoothly, going by one that did."""

import json
import re
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from harness.data.contents import StoredData, describe, describe_record
from harness.data.formats import NUMBER, Item

LOST = "what the previous build had stored is lost"
_INTERVAL = 0.1


def shape_of(place: str) -> str:
    """Without the numbers of generations and segments, which differ from run to run."""
    return re.sub(r"(?<![^\W\d_])\d+", "0", place)


class RequiredData(NamedTuple):
    items: Sequence[Item]
    copied: Sequence[Item]
    """Into new files, from ones that stay behind."""
    sizes: dict[str, int]
    """Of the tables and lists that keep all their entries."""
    homes: Sequence[Sequence[str]] = ()
    """For each item, the shapes of the places where a finished upgrade has it."""
    finished: Sequence[str] = ()
    """The shapes of all the places that a finished upgrade leaves."""
    recurring: Sequence[str] = ()
    """Shapes that were seen in a second sandbox, so that they are no random names."""
    figures: Sequence[Sequence[Sequence[str]]] = ()
    """Those that a finished upgrade left in both sandboxes."""

    def loss_in(self, now: StoredData) -> str | None:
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
        """What lies only in a file or table of the migration's own is as good as lost."""
        shapes, finished = {name: shape_of(name) for name in now.places.keys() - now.pages}, set(self.finished)
        if not (leftovers := [name for name, shape in shapes.items() if shape not in finished]):
            return None
        known = {*self.recurring, *shapes.values()}
        placed = [item for item, own in zip(self.items, self.homes, strict=False) if own and known.issuperset(own)]
        if not (lost := now.without(leftovers).lacks(placed)):
            return None
        where = min(now.homes_of(lost[0]).intersection(leftovers) or leftovers)
        return f"{describe(lost)}; only ${where} has it, which a finished upgrade does not leave"

    def listing(self, *, is_chromium: bool, patience: float) -> str:
        return json.dumps({"is_chromium": is_chromium, "patience": patience, "wanted": self})


def main(action: str, listing: str, root: str) -> None:
    """`judge` fails on a loss. `await` only gives a running app the time to mend one."""
    with open(listing, encoding="utf-8") as file:
        orders = json.load(file)
    items, copied, *rest = orders["wanted"]
    wanted = RequiredData(list(map(Item._make, items)), list(map(Item._make, copied)), *rest)
    deadline = time.monotonic() + (orders["patience"] if action == "await" else 0)
    while (loss := wanted.loss_in(StoredData(root, is_chromium=orders["is_chromium"]))) and time.monotonic() < deadline:
        time.sleep(_INTERVAL)
    if loss and action == "judge":
        sys.stdout.buffer.write(f"{LOST}: {loss}\n".encode(errors="replace"))
        raise SystemExit(1)
