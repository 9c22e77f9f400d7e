"""Saves the evidence of a probe or a watch: its data, its explanation, its screenshots, its dumps and its page."""

import json
import os
import time
from pathlib import Path

from harness.record.masking import Masker
from harness.record.run import Attachment
from harness.record.store import RECORD, write_whole
from harness.report.page import frame, probe
from harness.screen.diagnose.explain import as_data
from harness.screen.probe.outcome import ProbeResult


class ProbeEvidence:
    """Saves the evidence files of one probe in a folder, which other probes may use too.

    Saving again replaces the files that this probe saved before.
    """

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.outcome: ProbeResult | None = None
        self.paths: list[Path] = []
        """The files that the latest call of `save` wrote. The JSON file comes first."""
        self.error: str | None = None
        """The reason why the last attempt to save failed, or None.

        A failure to save never changes a verdict or ends a watch.
        """
        self._stem = time.strftime("probe-%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()

    def save(self, outcome: ProbeResult) -> None:
        earlier, self.outcome, self.paths, self.error = self.paths, outcome, [], None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._save(outcome)
            # Remove the files of our earlier save. Keep report.html, because another tool may have written its own
            # since we wrote ours.
            for path in set(earlier).difference(self.paths, [self.folder / frame.NAME]):
                path.unlink(missing_ok=True)
        except OSError as error:
            self.error = error.strerror

    def lines(self) -> list[str]:
        """Return the lines that tell a person what was saved."""
        saved = ["  saved:", *(f"    {path}" for path in self.paths)] if self.paths else []
        return saved + ([f"  could not keep the evidence in {self.folder}: {self.error}"] if self.error else [])

    def fields(self) -> dict[str, str]:
        """Return the paths of the saved files for the probe's output line, by the name of their field in that line."""
        endings = {"evidence": ".json", "screenshot": "-screenshot.png", "report": f"{self._stem}.html"}
        return {key: str(path) for key, end in endings.items() for path in self.paths if path.name.endswith(end)}

    def _write(self, name: str, content: bytes) -> str:
        write_whole(self.folder / name, content)
        self.paths.append(self.folder / name)
        return name

    def _save(self, outcome: ProbeResult) -> None:
        stem, masker, story = self._stem, Masker(), outcome.story
        shown = [(each, each.screenshot) for each in outcome.diagnosis.pictured if each.screenshot]
        names = [f"{stem}-screenshot{f'-{number + 1}' if number else ''}.png" for number in range(len(shown))]
        dump = {**vars(outcome.dump.dump), "path": str(outcome.dump.path)} if outcome.dump else None
        urls = {name: window.url for name, (window, _) in zip(names, shown, strict=True)}
        more = masker.record({"screenshots": urls, "dump": dump, **(outcome.journal or {})})
        record = json.dumps(as_data(outcome.diagnosis) | more, indent=1) + "\n"
        self._write(f"{stem}{'-journal' if outcome.journal else ''}.json", record.encode())
        self._write(f"{stem}.txt", "\n".join([*outcome.lines(), ""]).encode(errors="backslashreplace"))
        pictures = [(name, window.title or window.url, png) for name, (window, png) in zip(names, shown, strict=True)]
        if story and outcome.diagnosis.cause not in ("healthy", "warning"):
            pictures += [(f"{stem}-earlier-{number}.png", *each) for number, each in enumerate(story.last_healthy, 1)]
        files = [
            Attachment(kind="screenshot", title=title, path=self._write(name, png)) for name, title, png in pictures
        ]
        for found in story.dumps if story else filter(None, [outcome.dump]):
            # A dump holds the process's memory, so only its owner may read the folder.
            (self.folder / f"{stem}-private").mkdir(0o700, exist_ok=True)
            name = self._write(f"{stem}-private/{found.path.name}", found.content)
            files.append(Attachment(kind="dump", title=str(found.dump), path=name, private=True))
        page = probe.render(outcome, files, self.folder).encode()
        self._write(f"{stem}.html", page)
        if not (frame.would_replace_foreign_page(self.folder) or (self.folder / RECORD).exists()):
            self._write(frame.NAME, page)
