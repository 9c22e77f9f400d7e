"""Remembers what an undisturbed upgrade did to the data, so that later gates know what to expect after a kill."""

from dataclasses import dataclass, field

from harness.data.contents import Figure, StoredData
from harness.data.formats import Item
from harness.data.wanted import RequiredData, shape_of
from harness.gate.run.observation import AppObservation
from harness.gate.upgrade.losses import DataFinding, PreviousData
from harness.gate.upgrade.releases import Release
from harness.runner.loading.scenario import Scenario


@dataclass
class ReleasePair:
    """The old and the new release, and what the gate `upgrade` learned about the migration between them.

    A place is a file or a database table. Its shape is its name without the numbers that differ from run to run.
    """

    own: Scenario | None
    """The user's scenario that makes the data. It is None if the app is only started."""
    old: Release
    new: Release
    previous_data: PreviousData | None = None
    observations: list[AppObservation] = field(default_factory=list)
    """What was seen of the old build and then of the new build, both on the old build's data."""
    kept: dict[Item, set[str]] = field(default_factory=dict)
    """The items that survived the upgrade, each with the shapes of the places that hold it afterwards."""
    copied: set[Item] = field(default_factory=set)
    """The items that the upgrade copies to new files, while it leaves the old files as they were."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The number of entries in each table or list that loses none in the upgrade."""
    finished: set[str] = field(default_factory=set)
    """The shapes of all the places that a finished upgrade leaves."""
    recurring: set[str] = field(default_factory=set)
    """The shapes that a second upgrade, in another sandbox, left. Only these are known not to be random names."""
    figures: set[Figure] = field(default_factory=set)
    """The records with numbers in them that a finished upgrade leaves."""
    findings: list[DataFinding] = field(default_factory=list)
    """What the comparison of the data before and after the upgrade found, for the gate `data-kept`."""
    scenario_passed: bool = False
    """The user's own checks passed on the migrated data, which settles the findings that are UNKNOWN."""
    lag: float = 0
    """The number of seconds for which the new build went on changing the data after it was up."""

    def title(self, name: str) -> str:
        return f"{name}, after {self.own.name}" if self.own else name

    def learn(self, now: StoredData, changed_after: dict[str, float]) -> None:
        """Note what the finished upgrade left in the sandbox.

        `changed_after` gives, for each file, the seconds from the moment the new build was up to the last change.
        """
        assert self.previous_data
        lost, places = set(self.previous_data.lost_in(now)), now.places
        homes = {item: now.homes_of(item) for item in self.previous_data.items if item not in lost}
        self.kept = {item: set(map(shape_of, own)) for item, own in homes.items()}
        self.copied = set(self.previous_data.moves(now)[0])
        sizes = self.previous_data.sizes.items()
        self.sizes = {name: size for name, size in sizes if name in places and places[name].size >= size}
        self.finished = set(map(shape_of, places))
        self.figures = self.figures_in(now)
        files = {places[name].file for own in homes.values() for name in own} | (
            places.keys() & self.previous_data.digests
        )
        self.lag = max([0, *(changed_after.get(name, 0) for name in files - now.pages)])

    def figures_in(self, now: StoredData) -> set[Figure]:
        return now.figures({item.text for item in self.kept if item.kind == "entry"})

    def learn_what_recurs(self, now: StoredData) -> None:
        """Learn which data is the same after every upgrade, from `now`, the result of repeating it in a new sandbox.

        Note which files and tables exist again. A stored number that came out differently is no longer required.
        """
        self.recurring = set(map(shape_of, now.places))
        self.figures &= self.figures_in(now)

    def wanted(self, old: StoredData, *, with_pages: bool) -> RequiredData:
        """Return what must survive an upgrade of `old`, which is the old build's data in another sandbox.

        Values that differ from one sandbox to the next are left out.
        """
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
