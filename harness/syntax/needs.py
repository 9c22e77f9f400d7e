"""What steps and checks need of a run. Each declares it on its class, and what provides it defines the `Need`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    what: str


@dataclass(frozen=True)
class Needs:
    """Those of one scenario."""

    declared: frozenset[Need]
    is_open_ended: bool = False
    """Its steps come from code, one at a time, so a later one may need anything."""

    def __contains__(self, need: Need) -> bool:
        return need in self.declared

    def may_have(self, need: Need) -> bool:
        return self.is_open_ended or need in self.declared
