"""Two releases under one of the user's scenarios, or under none; and what a clean upgrade between them showed."""

from dataclasses import dataclass, field

from harness.data.contents import Figure, StoredData
from harness.data.formats import Item
from harness.data.wanted import RequiredData, shape_of
from harness.gate.run.sight import Sight
from harness.gate.upgrade.losses import Baseline
from harness.gate.upgrade.releases import Release
from harness.record.gate import GateRow
from harness.runner.loading.scenario import Scenario


@dataclass
class Pair:
    own: Scenario | None
    old: Release
    new: Release
    baseline: Baseline | None = None
    sights: list[Sight] = field(default_factory=list)
    """Of the old and the new, on the old one's data."""
    kept: dict[Item, set[str]] = field(default_factory=dict)
    """With the shapes of the places that hold each afterwards."""
    copied: set[Item] = field(default_factory=set)
    sizes: dict[str, int] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    recurring: set[str] = field(default_factory=set)
    figures: set[Figure] = field(default_factory=set)
    rows: list[GateRow] = field(default_factory=list)
    """What the clean upgrade gave."""
    lag: float = 0
    """How long after it was up the new build last changed the data."""

    def title(self, name: str) -> str:
        return f"{name}, after {self.own.name}" if self.own else name

    def learn(self, now: StoredData, changed_after: dict[str, float]) -> None:
        """`changed_after` tells for each file how long after the new build was up it last changed."""
        assert self.baseline
        lost, places = set(self.baseline.lost_in(now)), now.places
        homes = {item: now.homes_of(item) for item in self.baseline.items if item not in lost}
        self.kept = {item: set(map(shape_of, own)) for item, own in homes.items()}
        self.copied = set(self.baseline.moves(now)[0])
        sizes = self.baseline.sizes.items()
        self.sizes = {name: size for name, size in sizes if name in places and places[name].size >= size}
        self.finished = set(map(shape_of, places))
        self.figures = self.figures_in(now)
        files = {places[name].file for own in homes.values() for name in own} | (places.keys() & self.baseline.digests)
        self.lag = max([0, *(changed_after.get(name, 0) for name in files - now.pages)])

    def figures_in(self, now: StoredData) -> set[Figure]:
        return now.figures({item.text for item in self.kept if item.kind == "entry"})

    def learn_what_recurs(self, now: StoredData) -> None:
        """From a finished upgrade in a second sandbox."""
        self.recurring = set(map(shape_of, now.places))
        self.figures &= self.figures_in(now)

    def wanted(self, old: StoredData, *, with_pages: bool) -> RequiredData:
        """Of the old one's data in another sandbox, where some values differ."""
        items = sorted(item for item in self.kept if with_pages or item.file not in old.pages)
        items, places = sorted(set(items).difference(old.lacks(items))), old.places
        return RequiredData(
            items=items,
            copied=[item for item in items if item in self.copied],
            sizes={name: size for name, size in self.sizes.items() if name in places and places[name].size == size},
            homes=[sorted(self.kept[item]) for item in items],
            finished=sorted(self.finished),
            recurring=sorted({*self.recurring, *map(shape_of, places)}),
            figures=sorted(self.figures),
        )
