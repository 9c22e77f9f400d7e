"""Remembers what an upgrade with no kill did to the data, so that later gates know what to expect after a kill."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from harness.data.formats import Item
from harness.data.migration import Migration
from harness.data.wanted import RequiredData
from harness.gate.run.observation import AppObservation
from harness.gate.upgrade.releases import Release
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario

ASK_THE_APP = "a --scenario that launches twice, and checks the data, can tell"


class DataFinding(Struct, frozen=True):
    """The outcome of one comparison of the data before and after an upgrade."""

    verdict: Verdict
    observed: str
    hint: str = ""
    """The advice that tells the user how to settle an UNKNOWN."""
    advisory: bool = False
    items: Sequence[Item] = ()
    """The old data that an UNKNOWN is about. A scenario that fails without this data settles the UNKNOWN."""

    @property
    def evidence(self) -> str:
        return f"{self.observed}; {self.hint}" if self.hint else self.observed


@dataclass
class ReleasePair:
    """The old and the new release, and what the gate `upgrade` learned about the migration between them."""

    own: Scenario | None
    """The user's scenario that makes the data. It is None if the app is only started."""
    old: Release
    new: Release
    migration: Migration = field(init=False)
    """Says where the old build's data was after the new build had started twice. The gate `upgrade` sets it."""
    observations: list[AppObservation] = field(default_factory=list)
    """What was seen of the old build and then of the new build, both on the old build's data."""
    findings: list[DataFinding] = field(default_factory=list)
    """What the comparison of the data before and after the upgrade found, for the gate `data-kept`."""
    scenario_passed: bool = False
    """The user's own checks passed on the migrated data, so they can judge the states of the sweep."""
    lag: float = 0
    """The number of seconds for which the new build went on changing the data after it was up."""

    def title(self, name: str) -> str:
        return f"{name}, after {self.own.name}" if self.own else name

    @property
    def has_page_items(self) -> bool:
        return self.migration.previous.has_page_items

    def required(self) -> RequiredData:
        """Return the data that the upgrade kept when nothing was killed."""
        return RequiredData.after(self.migration, self.migration)
