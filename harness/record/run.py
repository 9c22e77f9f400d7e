"""Defines the stored record of one run of the harness, and of each scenario in that run."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import FailureCause
from harness.record.gate import GateResult
from harness.record.identity import Part, id_of
from harness.record.sweep import Finding, SweepResult
from harness.record.timing import Measurement
from harness.record.usage import ProcessUsage
from harness.record.verdict import EXIT_CODES, EXIT_MISUSE, Verdict, worst
from harness.wording import plural

FORMAT = 1
"""The version of the format of `run.json`. Adding a field with a default does not change it."""
MOST_CHANGES = 200
"""The most changed files that one result lists. We chose the limit to keep the report small."""


class Failure(Struct, kw_only=True, frozen=True):
    message: str
    verdict: Verdict = Verdict.FAIL
    cause: FailureCause = FailureCause.OTHER
    file: str | None = None
    """The file that holds `line`, if that is not the scenario's own file but one that it extends."""
    line: int | None = None
    source: str | None = None
    """The text of the file at `line`."""
    expected: str | None = None
    actual: str | None = None
    case: str | None = None
    """The folder of the saved crash state, if a sweep found this failure."""
    misuse: bool = False
    stalled: bool = False
    """Whether the failure is a timeout."""
    across_rows: bool = False
    """Whether the failure was found after the scenario ended, by comparing the rows of its matrix."""
    id: str = ""
    """The same failure has the same id in another run. It is a digest of the ids of `parts`."""
    parts: tuple[Part, ...] = ()
    xfail: tuple[str, ...] = ()
    """The entries of the scenario's `xfail` that accept this failure."""
    known: bool = False
    """Whether the baseline has every part of this failure."""

    @property
    def is_accepted(self) -> bool:
        return self.verdict is Verdict.FAIL and (self.known or bool(self.xfail))

    @property
    def is_only_known(self) -> bool:
        """Whether the baseline accepts the failure, and `xfail` does not."""
        return self.known and not self.xfail

    def made_of(self, parts: Iterable[Part]) -> "Failure":
        """Return a copy that has these parts, and the id that follows from them."""
        parts = tuple(parts)
        return replace(self, parts=parts, id=id_of(parts))

    def followed_by(self, remark: str) -> "Failure":
        """Return a copy whose message ends with the remark, such as the round in which the failure happened."""
        parts = tuple(replace(part, message=f"{part.message} {remark}") for part in self.parts)
        return replace(self, message=f"{self.message} {remark}", parts=parts)


class StepResult(Struct, kw_only=True):
    title: str
    line: int | None = None
    verdict: Verdict = Verdict.UNKNOWN
    setup: bool = False
    skipped: bool = False
    at: float = 0
    seconds: float = 0
    detail: str = ""
    steps: list["StepResult"] = []


class Event(Struct):
    """An event on the report's timeline, such as a launch, marker, crash, freeze, thaw, quit or exit."""

    at: float
    kind: str
    text: str


class Attachment(Struct, kw_only=True):
    """A file that is kept as evidence: a log, screenshot, filmstrip, diagnosis or dump."""

    kind: str
    title: str
    path: str
    """The file's path, relative to the run's folder."""
    private: bool = False
    """Whether the file may contain user data. No report embeds such a file."""


class Table(Struct, kw_only=True):
    title: str
    columns: list[str]
    rows: list[list[str]] = []
    notes: list[str] = []
    finding: str = ""
    """A sentence that states the conclusion to draw from the table."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("each row needs one cell for each column")


class Change(Struct, kw_only=True):
    """A file that changed between the last crash and the end of the run. A size of None means that it did not exist."""

    path: str
    before: int | None
    after: int | None


class ScenarioResult(Struct, kw_only=True):
    name: str
    file: str
    verdict: Verdict = Verdict.UNKNOWN
    failures: list[Failure] = []
    expected_failures: list[Failure] = []
    """The failures that `xfail` or the baseline accepts, which do not count toward the verdict."""
    proof_not_run: bool = False
    """Whether `--prove` was asked for, but left out because the scenario failed with its data intact."""
    xfail_across_rows: list[str] | str | None = None
    """The entries of `xfail` that no failure of this row matched. A failure of `scales` may still match them.

    Earlier releases stored a single string.
    """
    steps_not_run: int = 0
    """How many top-level steps were left when a failure ended the scenario."""
    ended_inside: str = ""
    """The kind of the top-level step that a failure cut short, if that is a step with parts, such as `repeat`."""
    unknown_if_accepted: list[Failure] = []
    """The failures to report if `report --baseline` later accepts all of this run's own failures.

    They say why the run still could not pass: something was left untested, or an entry of `xfail` was not met.
    """
    judged: dict[str, bool] = {}
    """Maps the digest of each step and check to whether it ran and had something to act on."""
    row: dict[str, str] = {}
    attempt: int = 1
    seed: int = 0
    seconds: float = 0
    reproduce: str = ""
    reproduce_all_rows: str = ""
    """The command line that runs every row of the scenario's matrix again."""
    steps: list[StepResult] = []
    events: list[Event] = []
    last_lines: list[str] = []
    notes: list[str] = []
    """Evidence and warnings for the reader. A note may have several lines."""
    tables: list[Table] = []
    attachments: list[Attachment] = []
    changes: list[Change] = []
    usage: list[ProcessUsage] = []
    measurements: list[Measurement] = []
    sweep: SweepResult | None = None
    sandbox: str | None = None
    """The sandbox's folder, if `--keep` kept it."""
    forced_kills: list[str] = []
    """A sentence about each program that died or had to be killed when asked to quit. `notes` holds these too."""
    allow_write: list[str] = []
    """The folders that `--allow-write` named."""

    @property
    def label(self) -> str:
        return self.name if self.attempt == 1 else f"{self.name} (run {self.attempt})"

    @property
    def not_run(self) -> str:
        """A sentence about the steps that did not run because an accepted failure ended the scenario, or empty text."""
        left = [f"whatever was left of the `{self.ended_inside}` step"] if self.ended_inside else []
        left += [plural(self.steps_not_run, "later step")] if self.steps_not_run else []
        if self.failures or not left:
            return ""
        return f"That failure ended the scenario, so {' and '.join(left)} did not run."

    def conclude_with(self, failures: Sequence[Failure]) -> None:
        """Make these the scenario's failures. Those that are not accepted decide its verdict."""
        self.expected_failures = [each for each in failures if each.is_accepted]
        self.failures = [each for each in failures if not each.is_accepted]
        self.verdict = worst(each.verdict for each in self.failures)

    def finding_of(self, failure: Failure) -> Finding | None:
        """Return the sweep's finding that this failure reports, if it reports one."""
        findings = self.sweep.findings if self.sweep and failure.case else []
        return next((each for each in findings if each.case == failure.case), None)


class Status(StrEnum):
    NEW = "new"
    KNOWN = "known"
    FIXED = "fixed"


class Standing(Struct, frozen=True):
    """How one finding compares with the baseline."""

    status: Status
    id: str
    test: str
    """The name of the scenario or the gate."""
    title: str


class Compared(Struct):
    """The comparison of a run with its baseline."""

    id: str
    """The id of the baseline's run."""
    findings: list[Standing]

    def counts(self) -> dict[str, int]:
        return {status: sum(each.status is status for each in self.findings) for status in Status}


class Shard(Struct, kw_only=True):
    """Describes the share of the selected scenarios that one CI job ran."""

    index: int
    count: int
    selection: str
    """A digest of all the selected scenarios. Only shards with the same digest can be merged into one run."""
    places: dict[str, int] = {}
    """The position of each of this shard's files among all the selected files."""
    split: list[str] = []
    """The files that every shard runs. Each shard tries its own share of their sweeps' states."""


class Run(Struct, kw_only=True):
    format: int = FORMAT
    verdict: Verdict = Verdict.UNKNOWN
    seed: int = 0
    id: str = ""
    version: str = ""
    started: str = ""
    machines: list[str] = []
    """The system, kernel and number of cores of the machine. A merged run can list several machines."""
    seconds: float = 0
    finished: bool = False
    """Whether the run completed. This stays false if the harness was killed or interrupted."""
    interrupted: int | None = None
    """The number of the signal that interrupted the run, if one did."""
    scenarios: list[ScenarioResult] = []
    failures: list[Failure] = []
    """The failures that do not belong to any one scenario."""
    tables: list[Table] = []
    gate: GateResult | None = None
    shard: Shard | None = None
    merged: list[str] = []
    """The ids of the runs from which this run was merged."""
    baseline: Compared | None = None

    def judge(self) -> None:
        """Set the run's verdict to the worst of its parts. An unfinished run is UNKNOWN at best."""
        verdicts = [part.verdict for part in self.scenarios] + [part.verdict for part in self.failures]
        verdicts += self.gate.verdicts() if self.gate else []
        self.verdict = worst(verdicts if self.finished else [*verdicts, Verdict.UNKNOWN])

    @property
    def exit_code(self) -> int:
        return 128 + self.interrupted if self.interrupted else self.verdict_code

    @property
    def verdict_code(self) -> int:
        if any(failure.misuse for scenario in self.scenarios for failure in scenario.failures):
            return EXIT_MISUSE
        return EXIT_CODES[self.verdict]
