"""Defines the stored result of the release gate."""

import re

from msgspec import Struct

from harness.record.identity import Part, digest, without_numbers
from harness.record.verdict import Verdict

_RANDOM_NAME = re.compile(r"[0-9a-f]{8,}")
"""Matches the random part of the name of a folder that the gate made."""


class GateRow(Struct, kw_only=True):
    name: str
    verdict: Verdict
    evidence: str
    advisory: bool = False
    """Whether this row is only shown, and does not count toward the run's verdict."""
    files: list[str] = []
    """The paths of screenshots, and of the logs of a gate that did not pass, relative to the run's folder."""
    is_from_run: bool = False
    """Whether `evidence` comes from a run of the app, so that its numbers may differ in the next run."""
    known: bool = False
    """Whether this row failed in the same way in the baseline, and so does not count toward the run's verdict."""

    @property
    def is_excused(self) -> bool:
        """Whether the row did not pass, and yet does not count against the build."""
        return self.known or (self.advisory and self.verdict is not Verdict.PASS)

    def parts(self) -> list[Part]:
        """Return a part for each item in the evidence. A baseline accepts the row only if it has all these parts."""
        if self.is_from_run:
            return [Part(digest(self.name, without_numbers(self.evidence.partition("\n")[0])), self.evidence)]
        lists = (line.rpartition(": ") for line in re.split("\n|; ", _RANDOM_NAME.sub("", self.evidence)))
        return [Part(digest(self.name, lead, item), item) for lead, _, items in lists for item in items.split(", ")]


class Comparison(Struct, kw_only=True):
    """A comparison of this build with the previous release."""

    build: str
    sha256: str
    rows: list[tuple[str, str, str]] = []
    """Each row holds a label, the previous build's value and this build's value."""
    gone: list[str] = []
    """The first few files that the previous build has and this build lacks."""


class GateResult(Struct, kw_only=True):
    build: str
    sha256: str
    executable: str | None = None
    programs: list[str] = []
    """The programs that really ran. The path of one from the build is relative, and that of any other is absolute."""
    fuses: dict[str, str] = {}
    gates: list[GateRow] = []
    kept: str | None = None
    """The folder of the unpacked build, if `--keep` kept it."""
    previous: Comparison | None = None

    def verdicts(self) -> list[Verdict]:
        """Return the verdicts of the gates that are not advisory. A known failure counts as a PASS."""
        return [Verdict.PASS if row.known else row.verdict for row in self.gates if not row.advisory]
