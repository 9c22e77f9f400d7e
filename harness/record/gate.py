"""Defines the stored result of the release gate."""

from msgspec import Struct

from harness.record.verdict import Verdict


class GateRow(Struct, kw_only=True):
    name: str
    verdict: Verdict
    evidence: str
    advisory: bool = False
    """Whether this row is only shown, and does not count toward the run's verdict."""
    files: list[str] = []
    """The paths of screenshots, and of the logs of a gate that did not pass, relative to the run's folder."""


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
    fuses: dict[str, str] = {}
    gates: list[GateRow] = []
    kept: str | None = None
    """The folder of the unpacked build, if `--keep` kept it."""
    previous: Comparison | None = None

    def verdicts(self) -> list[Verdict]:
        """Return the verdicts of the gates that are not advisory."""
        return [row.verdict for row in self.gates if not row.advisory]
