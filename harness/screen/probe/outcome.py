"""The result of one probe, and the evidence files in which it is saved."""

import json
import os
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.record.masking import Masker
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.explain import as_data, explanation, next_step, probe_line
from harness.screen.diagnose.observations import AppSeen

if TYPE_CHECKING:
    from harness.screen.chromium.dumps import FoundDump


@dataclass
class ProbeResult:
    diagnosis: Diagnosis
    notes: list[str] = field(default_factory=list)
    dump: "FoundDump | None" = None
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

    def lines(self) -> list[str]:
        return Masker().record(explanation(self.diagnosis) + [f"  {note}" for note in self.notes])

    def save(self, folder: str) -> list[str]:
        """Write the evidence to new files in the folder, and return their paths. The diagnosis comes first."""
        stem = time.strftime("probe-%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()
        data = as_data(self.diagnosis)
        dump = {**vars(self.dump.dump), "path": str(self.dump.path)} if self.dump else None
        shown = [(each.url, each.screenshot) for each in self.diagnosis.pictured if each.screenshot]
        names = [f"{stem}-screenshot{f'-{number + 1}' if number else ''}.png" for number in range(len(shown))]
        masker = Masker()
        listed = {name: masker.text(url) for name, (url, _) in zip(names, shown, strict=True)}
        journal = masker.record(self.journal or {})
        record = json.dumps({**data, "screenshots": listed, "dump": dump, **journal}, indent=1) + "\n"
        files = {
            f"{stem}{'-journal' if self.journal else ''}.json": record.encode(),
            f"{stem}.txt": "\n".join([*self.lines(), ""]).encode(errors="backslashreplace"),
        }
        files |= {name: png for name, (_, png) in zip(names, shown, strict=True)}
        if self.dump:  # A dump holds the process's memory, so only its owner may read the folder.
            os.mkdir(os.path.join(folder, f"{stem}-private"), 0o700)
            files[os.path.join(f"{stem}-private", self.dump.path.name)] = self.dump.path.read_bytes()
        for name, content in files.items():
            with open(os.path.join(folder, name), "xb") as file:
                file.write(content)
        return [os.path.join(folder, name) for name in files]
