"""Collects what a run keeps for its report: the result, its events and its attached files."""

from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path

from harness.record.masking import Masker
from harness.record.progress import Progress
from harness.record.run import Attachment, Event, ScenarioResult
from harness.runtime.clock import Clock
from harness.runtime.failures import Doubt

_MOST_EVENTS = 2000
"""A limit that we chose to keep `run.json` and the report's timeline small."""


@dataclass(frozen=True)
class EvidenceFolder:
    """The folder for one scenario's attachments, inside the folder of the stored run."""

    run_folder: Path
    name: str

    def make(self, *, private: bool) -> Path:
        folder = self.run_folder / self.name
        folder.mkdir(parents=True, exist_ok=True)
        if private:
            folder /= "private"
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder


@dataclass(frozen=True)
class Evidence:
    result: ScenarioResult
    folder: EvidenceFolder
    progress: Progress
    clock: Clock
    secrets: Set[str]
    doubts: list[Doubt] = field(default_factory=list)

    def event(self, kind: str, text: str, moment: float | None = None) -> None:
        events = self.result.events
        if len(events) >= _MOST_EVENTS:
            del events[_MOST_EVENTS // 2]  # Drop from the middle, to keep the run's beginning and end.
        events.append(Event(self.clock.offset(moment), kind, text))

    def masker(self) -> Masker:
        return Masker(self.secrets)

    def attach(self, kind: str, title: str, filename: str, *, private: bool = False) -> Path:
        """List a file of evidence in the result, and return the path to write it to."""
        folder = self.folder.make(private=private)
        path = folder / filename
        if path.exists():
            path = folder / f"{len(self.result.attachments)}-{filename}"
        relative = str(path.relative_to(self.folder.run_folder))
        self.result.attachments.append(Attachment(kind=kind, title=title, path=relative, private=private))
        return path
