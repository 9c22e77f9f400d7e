"""What a sweep found."""

from msgspec import Struct

from harness.record.verdict import Verdict
from harness.units import plural


class CrashPoint(Struct, array_like=True):
    """One state that was tried. Stored as an array, because there can be 10,000."""

    point: int
    fault: str
    after: str
    """The last operation before the crash."""
    verdict: Verdict
    finding: int | None = None
    """An index into `findings`."""


class Finding(Struct, kw_only=True):
    """All the bad states that have one cause."""

    title: str
    fault: str
    states: int
    message: str
    before: list[str] = []
    after: list[str] = []
    lost: list[str] = []
    """The smallest set of lost writes that still fails."""
    fix: str | None = None
    case: str | None = None
    moment: str = ""
    """When the crash came, in the state that was saved."""
    last_lines: list[str] = []
    notes: list[str] = []
    """Both from the recovery on that state."""
    report: str | None = None
    """For a command: the path of a Markdown file to send to its maintainer."""


class SweepResult(Struct, kw_only=True):
    points: int = 0
    states: int = 0
    failed: int = 0
    left_out: int = 0
    workers: int = 1
    faults: list[str] = []
    fs: str | None = None
    """The real file system that left the states of `power`; None for the model."""
    tried: list[CrashPoint] = []
    findings: list[Finding] = []
    outside: list[str] = []
    """Paths outside the sandbox that the work wrote to."""
    judged: list[str] = []
    """What each state was held to, a few words each."""
    untried: list[str] = []
    """What a PASS does not cover, each a noun phrase."""
    remarks: list[str] = []
    """What else a PASS rests on, each a clause."""

    @property
    def scope(self) -> str:
        """The one line that says what a PASS means."""
        judged = f"Judged {', '.join(self.judged) or 'the recovery'} in {plural(self.states, 'state')}"
        parts = [f"{judged} under {', '.join(self.faults)}", *self.remarks]
        return "; ".join(parts) + "." + (f" Not tried: {'; '.join(self.untried)}." if self.untried else "")
