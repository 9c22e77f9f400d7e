"""What a sweep found."""

import shlex

from msgspec import Struct

from harness.record.verdict import Verdict
from harness.wording import plural, repeated_option


class CrashPoint(Struct, array_like=True):
    """One state that was tried. Stored as an array, because there can be 10,000."""

    point: int
    fault: str
    after: str
    """The last operation before the crash."""
    verdict: Verdict
    finding: int | None = None
    """An index into `findings`."""


class Kinship(Struct):
    """By which the findings of several shards are known to have one cause."""

    marks: list[str]
    """One in common is enough."""
    title: str
    """With `{}` for the paths; empty if it names none."""
    paths: list[str]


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
    kinship: Kinship | None = None


def replay_command(case: str, allow_write: list[str]) -> str:
    return shlex.join(["crash-harness", "replay", case, *repeated_option("--allow-write", allow_write)])


class SweepPart(Struct, kw_only=True):
    """The share of a sweep's states that one shard tried."""

    index: int
    count: int
    plan: str = ""
    """A digest of all the states: only parts that agree on it add up to all of them."""
    order: dict[str, str] = {}
    """For the digest of each path that lasts, one of where in the plan it changes. Parts must agree on those too."""
    is_sample: bool = False
    """The whole sweep does not claim to try them all."""
    left_out_by_all: int = 0
    points_of_all: int = 0


class SweepResult(Struct, kw_only=True):
    points: int = 0
    states: int = 0
    known: int = 0
    """The number of states that took another's verdict without a run. Only runs of earlier releases have any."""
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
    refused: list[str] = []
    """Paths outside the sandbox that the app was not allowed to change. Allowing it made no difference to the app."""
    judged: list[str] = []
    """What each state was held to, a few words each."""
    untried: list[str] = []
    """What a PASS does not cover, each a noun phrase."""
    remarks: list[str] = []
    """What else a PASS rests on, each a clause."""
    part: SweepPart | None = None

    @property
    def summary(self) -> str:
        parts = [plural(self.points, "point"), plural(self.states, "state"), f"{self.failed:,} failed"]
        parts += [f"{self.known:,} known without a run"] if self.known else []
        parts += [f"{self.left_out:,} left out"] if self.left_out else []
        return ", ".join(parts + ([f"{self.workers} workers"] if self.workers > 1 else []))

    @property
    def scope(self) -> str:
        """The one line that says what a PASS means."""
        judged = f"Judged {', '.join(self.judged) or 'the recovery'} in {plural(self.states, 'state')}"
        known = [f"{self.known:,} of them differ from one that was run only in what its recovery did not read"]
        parts = [f"{judged} under {', '.join(self.faults)}", *known * bool(self.known), *self.remarks]
        untried = [*["the other shards' states"] * bool(self.part), *self.untried]
        return "; ".join(parts) + "." + (f" Not tried: {'; '.join(untried)}." if untried else "")
