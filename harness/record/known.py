"""Decides whether a failure is one that the user has accepted, with `xfail` or with `--baseline`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from harness.record.identity import Part
from harness.record.run import Failure


@dataclass(frozen=True)
class Known:
    """The failures that are accepted in one scenario."""

    xfail: Sequence[re.Pattern[str]] = ()
    baseline: frozenset[str] = frozenset()
    """The ids of the parts of the scenario's failures in the baseline."""

    def marked(self, failure: Failure) -> Failure:
        """Return a copy of the failure that records whether the `xfail` list or the baseline run accepts it."""
        return replace(failure, xfail=self.expecting(failure), known=self.in_baseline(failure.parts))

    def in_baseline(self, parts: Sequence[Part]) -> bool:
        return bool(parts) and all(part.id in self.baseline for part in parts)

    def naming(self, id_: str, heading: str = "") -> tuple[str, ...]:
        """Return the entries of the `xfail` list that name a finding, either by its id or by its whole heading."""
        return tuple(
            each.pattern
            for each in self.xfail
            if each.pattern.replace(r"\$", "$") in (id_, heading) or (heading and each.fullmatch(heading))
        )

    def expecting(self, failure: Failure) -> tuple[str, ...]:
        """Return the entries of `xfail` that accept the failure, or none if one of its parts is not expected."""
        messages = [part.message for part in failure.parts] if len(failure.parts) > 1 else [failure.message]
        matching = [[each.pattern for each in self.xfail if each.search(message)] for message in messages]
        if not any(matching):  # An entry may match words that belong to no single part, such as "timed out".
            matching = [[each.pattern for each in self.xfail if each.search(failure.message)]]
        return self.naming(failure.id) + all_or_none(matching)

    def unmet(self, failures: Iterable[Failure]) -> list[str]:
        """Return the entries of `xfail` that accepted none of these marked failures."""
        met = {entry for each in failures for entry in each.xfail}
        return [each.pattern for each in self.xfail if each.pattern not in met]


NOTHING_KNOWN = Known()


def all_or_none(entries: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Merge lists of `xfail` entries, one list for each failure or part. If any list is empty, return no entries."""
    return tuple(dict.fromkeys(entry for each in entries for entry in each)) if all(entries) else ()


def missing_failure(entry: str, *, has_others: bool) -> Failure:
    """Return the FAIL for an entry of `xfail` that nothing matched. It has no id, so no baseline accepts it."""
    lead = (
        "xfail expects another failure, which did not happen"
        if has_others
        else "it passed, but xfail expects a failure"
    )
    return Failure(message=f"{lead}: /{entry}/")
