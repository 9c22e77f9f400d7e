"""What the release gate found."""

from msgspec import Struct

from harness.record.verdict import Verdict


class GateRow(Struct, kw_only=True):
    name: str
    verdict: Verdict
    evidence: str
    advisory: bool = False
    """Reported, but left out of the run's verdict."""
    files: list[str] = []
    """Screenshots, and the logs of a gate that did not pass, relative to the run's folder."""


class Comparison(Struct, kw_only=True):
    """The previous release beside this one."""

    build: str
    sha256: str
    rows: list[tuple[str, str, str]] = []
    """What is compared, then the previous build's figure and this one's."""
    gone: list[str] = []
    """The first of the files that only the previous build has."""


class GateResult(Struct, kw_only=True):
    build: str
    sha256: str
    executable: str | None = None
    fuses: dict[str, str] = {}
    gates: list[GateRow] = []
    kept: str | None = None
    """Where the unpacked copy was kept, with `--keep`."""
    previous: Comparison | None = None

    def verdicts(self) -> list[Verdict]:
        """Those that count."""
        return [row.verdict for row in self.gates if not row.advisory]
