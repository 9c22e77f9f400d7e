"""One run of the harness, and each scenario in it."""

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import FailureCause
from harness.record.gate import GateResult
from harness.record.sweep import SweepResult
from harness.record.timing import Measurement
from harness.record.usage import ProcessUsage
from harness.record.verdict import EXIT_CODES, EXIT_MISUSE, Verdict, worst

FORMAT = 1
MOST_CHANGES = 200


class Failure(Struct, kw_only=True, frozen=True):
    message: str
    verdict: Verdict = Verdict.FAIL
    cause: FailureCause = FailureCause.OTHER
    line: int | None = None
    source: str | None = None
    """The scenario's text from that line on."""
    expected: str | None = None
    actual: str | None = None
    case: str | None = None
    """In a sweep, the folder of the saved state."""
    misuse: bool = False
    stalled: bool = False
    """Something did not happen in time."""
    across_rows: bool = False
    """It was found after the scenario's end, by comparing the rows of its matrix."""

    def followed_by(self, remark: str) -> "Failure":
        """Return a copy whose message ends with the remark, such as the round in which the failure happened."""
        return replace(self, message=f"{self.message} {remark}")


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
    """A moment on the timeline: launch, marker, crash, freeze, thaw, quit or exit."""

    at: float
    kind: str
    text: str


class Attachment(Struct, kw_only=True):
    """A file of evidence: log, screenshot, filmstrip, diagnosis or dump."""

    kind: str
    title: str
    path: str
    """Relative to the run's folder."""
    private: bool = False
    """It may hold user data, so no report embeds it."""


class Table(Struct, kw_only=True):
    title: str
    columns: list[str]
    rows: list[list[str]] = []
    notes: list[str] = []
    finding: str = ""
    """What the figures come to, in a sentence."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("each row needs one cell for each column")


class Change(Struct, kw_only=True):
    """A file that differs between the last crash and the end. A size of None: it was not there."""

    path: str
    before: int | None
    after: int | None


class ScenarioResult(Struct, kw_only=True):
    name: str
    file: str
    verdict: Verdict = Verdict.UNKNOWN
    failures: list[Failure] = []
    expected_failures: list[Failure] = []
    """What `xfail` turned into a pass."""
    xfail_across_rows: str | None = None
    """Its `xfail`, where only `scales` is left to fail."""
    row: dict[str, str] = {}
    attempt: int = 1
    seed: int = 0
    seconds: float = 0
    reproduce: str = ""
    steps: list[StepResult] = []
    events: list[Event] = []
    last_lines: list[str] = []
    notes: list[str] = []
    """Evidence and warnings in words; a note may have several lines."""
    tables: list[Table] = []
    attachments: list[Attachment] = []
    changes: list[Change] = []
    usage: list[ProcessUsage] = []
    measurements: list[Measurement] = []
    sweep: SweepResult | None = None
    sandbox: str | None = None
    """Where it was kept, with `--keep`."""
    forced_kills: list[str] = []
    """A sentence for each program that was asked to quit, and then died of it or had to be killed. Also in `notes`."""
    allow_write: list[str] = []
    """The folders that `--allow-write` named."""

    @property
    def label(self) -> str:
        return self.name if self.attempt == 1 else f"{self.name} (run {self.attempt})"


class Shard(Struct, kw_only=True):
    """The part of a selection that one run was given."""

    index: int
    count: int
    selection: str
    """A digest of the whole selection: only shards that agree on it add up to one run."""
    places: dict[str, int] = {}
    """Where each of its files stands in the whole selection."""
    split: list[str] = []
    """The files that every shard runs, each on its part of their sweeps' states."""


class Run(Struct, kw_only=True):
    format: int = FORMAT
    verdict: Verdict = Verdict.UNKNOWN
    seed: int = 0
    id: str = ""
    version: str = ""
    started: str = ""
    machines: list[str] = []
    """The system, kernel and cores that it ran on; several if it was merged."""
    seconds: float = 0
    finished: bool = False
    """False while it runs, and for ever if the harness was killed or interrupted."""
    interrupted: int | None = None
    """The signal's number."""
    scenarios: list[ScenarioResult] = []
    failures: list[Failure] = []
    """Those that belong to no one scenario."""
    tables: list[Table] = []
    gate: GateResult | None = None
    shard: Shard | None = None
    merged: list[str] = []
    """The ids of the runs that it was merged from."""

    def judge(self) -> None:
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
