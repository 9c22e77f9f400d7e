"""Defines the stored result of a sweep."""

import shlex

from msgspec import Struct

from harness.record.verdict import Verdict
from harness.wording import plural, repeated_option


class CrashPoint(Struct, array_like=True):
    """One crash state that was tried. It is stored as a JSON array to save space, because there can be 10,000."""

    point: int
    fault: str
    after: str
    """The last operation before the crash."""
    verdict: Verdict
    finding: int | None = None
    """The index in `SweepResult.findings` of the finding that explains this state."""


class CheckCount(Struct):
    """The number of states in which one check of the recovery was judged."""

    kind: str
    """The name of the check's step, or else the kind of the check."""
    line: int
    states: int


class Kinship(Struct):
    """The facts that show whether findings from different shards have the same cause."""

    marks: list[str]
    """Identifiers of the cause. Two findings that share any one of them are merged."""
    title: str
    """The finding's title with `{}` in place of its paths, or empty if the title names no path."""
    paths: list[str]


class Finding(Struct, kw_only=True):
    """A group of failing crash states that have the same cause."""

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
    """A description of the moment of the crash, in the state that was saved."""
    last_lines: list[str] = []
    notes: list[str] = []
    """The notes of the recovery on the saved state. `last_lines` comes from the same recovery."""
    report: str | None = None
    """The path of a Markdown bug report for the program's maintainer. Only a sweep of a command writes one."""
    kinship: Kinship | None = None


def replay_command(case: str, allow_write: list[str]) -> str:
    return shlex.join(["crash-harness", "replay", case, *repeated_option("--allow-write", allow_write)])


class SweepPart(Struct, kw_only=True):
    """The share of a sweep's states that one shard tried."""

    index: int
    count: int
    plan: str = ""
    """A digest of all the states that this shard listed. It shows whether the shards' runs of the work differed."""
    order: dict[str, str] = {}
    """Maps a digest of each file's path to a digest of when it changed. Only earlier releases stored this."""
    is_sample: bool = False
    """Whether the states are only a sample, so that the shards together need not have tried them all."""
    taken: list[str] | None = None
    """The digests of the groups of classes that this shard took. Earlier releases did not split by class."""
    left_to_others: list[str] = []
    """The digests of the other groups in this shard's run of the work."""
    failed_for_another: str = ""
    """Describes a state that failed when this shard tried it, although another shard is responsible for it."""
    left_out_by_all: int = 0
    """The number of left-out states that are in every shard's count. A merge must count them only once."""
    points_of_all: int = 0
    """The number of crash points that are in every shard's count. A merge must count them only once."""


class SweepResult(Struct, kw_only=True):
    points: int = 0
    states: int = 0
    known: int = 0
    """The number of states that were not tried, but got the verdict of a similar one. Only earlier releases did so."""
    failed: int = 0
    left_out: int = 0
    classes: int = 0
    classes_tried: int = 0
    """The number of classes from which at least one state was tried."""
    workers: int = 1
    faults: list[str] = []
    fs: str | None = None
    """The real file system that produced the states of the `power` fault, or None if the model produced them."""
    tried: list[CrashPoint] = []
    findings: list[Finding] = []
    outside: list[str] = []
    """Paths outside the sandbox that the work wrote to."""
    refused: list[str] = []
    """Paths outside the sandbox that the app was not allowed to change. Allowing it made no difference to the app."""
    judged: list[str] = []
    """The requirements that each state had to meet, in a few words each."""
    checks: list[CheckCount] = []
    untried: list[str] = []
    """The things that a PASS does not cover, each as a noun phrase."""
    remarks: list[str] = []
    """Other conditions on which a PASS depends, each as a clause."""
    restrictions: list[str] = []
    """What kept the sweep from trying other states, such as its `only`. A baseline compares these between two runs."""
    part: SweepPart | None = None

    @property
    def summary(self) -> str:
        parts = [plural(self.points, "point"), plural(self.states, "state"), f"{self.failed:,} failed"]
        parts += [f"{self.known:,} known without a run"] if self.known else []
        parts += [f"{self.left_out:,} left out"] if self.left_out else []
        return ", ".join(parts + ([f"{self.workers} workers"] if self.workers > 1 else []))

    def _judged_by_count(self) -> dict[int, list[str]]:
        """Group the requirements by the number of states in which they were judged."""
        groups: dict[int, list[str]] = {}
        for name in self.judged or ["the recovery"]:
            checks = [each for each in self.checks if each.kind == name]
            if len({each.states for each in checks}) > 1:
                for each in checks:
                    groups.setdefault(each.states, []).append(f"{name} (line {each.line})" if each.line else name)
            else:
                groups.setdefault(checks[0].states if checks else self.states, []).append(name)
        return groups

    @property
    def scope(self) -> str:
        """One line that says what the sweep checked and what it did not try, and so what a PASS covers."""
        judged = "Judged " + ", and ".join(
            f"{', '.join(names)} in {f'{count:,} of ' if count < self.states else ''}{plural(self.states, 'state')}"
            for count, names in sorted(self._judged_by_count().items(), reverse=True)
        )
        known = [f"{self.known:,} of them differ from one that was run only in what its recovery did not read"]
        parts = [f"{judged} under {', '.join(self.faults)}", *known * bool(self.known), *self.remarks]
        untried = [*["the other shards' states"] * bool(self.part), *self.untried]
        return "; ".join(parts) + "." + (f" Not tried: {'; '.join(untried)}." if untried else "")
