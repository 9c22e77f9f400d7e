"""The result of one probe."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.record.masking import Masker
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.explain import explanation, next_step, probe_line
from harness.screen.diagnose.observations import AppSeen

if TYPE_CHECKING:
    from harness.screen.chromium.dumps import FoundDump
    from harness.screen.probe.story import Story


@dataclass
class ProbeResult:
    diagnosis: Diagnosis
    notes: list[str] = field(default_factory=list)
    dump: "FoundDump | None" = None
    """The dump of the process whose death is the cause."""
    story: "Story | None" = None
    """What happened before the diagnosis. Only a watch and a probe that launched the app know that."""
    journal: dict[str, object] | None = None
    """The samples and the exit status that `probe --watch` recorded. They are saved with the diagnosis."""

    @classmethod
    def unreachable(cls, why: str) -> "ProbeResult":
        return cls(diagnose(AppSeen(unreachable=why)))

    @classmethod
    def exited(cls, how: str) -> "ProbeResult":
        return cls(diagnose(AppSeen(exited=how)))

    def verdict_line(self, **more: object) -> str:
        """Return the probe's one line of standard output, with `more` added to its JSON."""
        return probe_line(self.diagnosis, **more)

    def advice(self) -> str | None:
        return next_step(self.diagnosis)

    def lines(self, *, with_story: bool = True) -> list[str]:
        """Return the explanation for people, with secrets masked. The first line names the cause."""
        cause, *details = explanation(self.diagnosis)
        story = self.story.lines if self.story and with_story else []
        told = ["  what happened:", *(f"    {line}" for line in story)] if story else []
        return Masker().record([cause, *told, *details, *(f"  {note}" for note in self.notes)])
