"""Implements `--again`: the command runs once more in each state, and must end as one or two clean runs do."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from harness.errors import Unknown
from harness.sweep.command import formats
from harness.sweep.command.changes import Changes, is_file_in
from harness.sweep.command.clean_runs import CleanRun
from harness.sweep.command.files import MISSING, Files, digest, is_lines, mark_in
from harness.sweep.command.formats import UnreadableStore
from harness.sweep.command.rules import Moved
from harness.sweep.explain.ranking import by_worth
from harness.sweep.model.operations import show
from harness.wording import plural

_PATIENCE, _LEAST_PATIENCE = 20, 10.0
"""The second run may take this many times as long as a clean run, and at least this many seconds.

It needs a limit, because a run that waits for a stale lock never ends. Both numbers are generous choices.
"""
_READERS: dict[str, Callable[[Files, str], dict[str, str]]] = {
    "database": lambda files, path: formats.read_database(files, path).parts,
    "repository": formats.read_repository,
}

Pair = tuple[str, str]
"""A value after one clean run, and the same value after two."""


class GrowingLog(Struct):
    """A text file to which each run adds lines. A run that was cut short may have added some too."""

    path: str
    size: int
    digest: str
    """The digest of the file's content before the first run."""
    marks: Pair
    lines: tuple[int, int]
    record: int
    """The length of the first line that a run adds."""

    def fault(self, before: bytes, files: Files) -> str | None:
        data, name = files.read(self.path), show(self.path)
        if files.mark(self.path) in self.marks:
            return None
        if digest(data[: self.size]) != self.digest:
            return f"{name} has lost lines that it had"
        if (
            before[-1:] not in (b"", b"\n")
            and data.startswith(before)
            and data.find(b"\n", len(before)) >= (len(before) + self.record)
        ):
            return f"in {name} the next record is joined to half a line"
        if not self.lines[0] <= (count := data.count(b"\n")) <= self.lines[1]:
            return f"{name} has {plural(count, 'line')}, where clean runs leave {self.lines[0]} or {self.lines[1]}"
        return None


class StoreEndings(Struct):
    """How clean runs leave a database or a repository, in those parts on which they agree."""

    path: str
    kind: str
    parts: dict[str, Pair]


class Endings(Struct):
    """How the command ends after one clean run and after two. A second run after a crash must match either."""

    statuses: tuple[int, int]
    patience: float
    files: dict[str, Pair] = {}
    stores: list[StoreEndings] = []
    logs: list[GrowingLog] = []
    moves: list[Moved] = []
    """Contents that must survive in any case.

    A second clean run may also find its input gone, so ending like one does not show that nothing was lost.
    """

    def faults(self, status: int, logs_before: Mapping[str, bytes], files: Files) -> list[str]:
        """Describe how the files and the exit status differ from the nearer of the two clean endings."""
        either = [fault for log in self.logs if (fault := log.fault(logs_before[log.path], files))]
        ways: tuple[list[str], list[str]] = ([], [])
        for way, wanted in zip(ways, self.statuses, strict=True):
            way += [f"it exits with status {status}, not {wanted}"] if status != wanted else []
        for path, marks in self.files.items():
            mark = files.mark(path)
            for way, clean in zip(ways, marks, strict=True):
                way += [f"{show(path)} {_difference(files, path, clean)}"] if mark != clean else []
        for store in self.stores:
            try:
                parts = _READERS[store.kind](files, store.path)
            except UnreadableStore as why:
                either.append(f"the {store.kind} {show(store.path)} {why}")
                continue
            for turn, way in enumerate(ways):
                wrong = [part for part, pair in store.parts.items() if parts.get(part, MISSING) != pair[turn]]
                way += [f"the {store.kind} {show(store.path)} differs in {wrong[0]}"] if wrong else []
        return min(ways, key=len) + either


def _difference(files: Files, path: str, clean: str) -> str:
    if not (held := files.held(path)):
        return "is missing"
    if clean == MISSING:
        return "is still there"
    return f"holds something else ({plural(held[1][0], 'byte')})" if held[1][0] or held[2] else "is empty"


def find_endings(changes: Changes) -> tuple[Endings, set[str]]:
    """Run the command twice in a row, and do that twice over, to learn how clean runs end.

    Also return the paths on which the two pairs of runs disagree.
    """
    clean_runs, began = changes.clean_runs, time.monotonic()
    second = clean_runs.run(changes.end)
    patience = max(_LEAST_PATIENCE, _PATIENCE * (time.monotonic() - began))
    time.sleep(1 - time.time() % 1)  # Wait for the next second, so that files that hold the time will differ.
    control = clean_runs.run(changes.start)
    runs = [clean_runs.first, second, control, clean_runs.run(control.end)]
    statuses = [run.status for run in runs]
    if statuses[:2] != statuses[2:] or statuses[0] is None or statuses[1] is None:
        told = ", ".join("no end" if status is None else str(status) for status in statuses)
        raise Unknown(f"--again needs clean runs that end alike, and two pairs of them gave these statuses: {told}")
    endings, varying = Endings((statuses[0], statuses[1]), patience), set[str]()
    paths = {path for image in (changes.start, changes.end, second.end) for path, _ in image.items()}
    repositories = set(changes.repositories)
    for path in sorted(filter(changes.counts, paths), key=by_worth(changes.start, changes.end)):
        repository = formats.repository_of(path, repositories)
        is_file = any(is_file_in(image, path) for image in (changes.start, changes.end, second.end))
        if not is_file or not changes.is_plain(path) or (repository and path == f"{repository}/index"):
            continue
        marks = [mark_in(run.end, path) for run in runs]
        if marks[0] != marks[1] and (log := _growing_log(changes, path, runs)):
            endings.logs.append(log)
        elif marks[:2] == marks[2:]:
            endings.files[path] = marks[0], marks[1]
        else:
            varying.add(path)
    for kind, stores in (("database", changes.databases), ("repository", sorted(repositories))):
        for path in stores:
            parts = [_parts(changes, run, kind, path) for run in runs]
            values = {part: [each.get(part, MISSING) for each in parts] for part in {**parts[0], **parts[1]}}
            agreed = {part: (four[0], four[1]) for part, four in values.items() if four[:2] == four[2:]}
            endings.stores += [StoreEndings(path, kind, agreed)] if all(parts) else []
            varying |= {path} if len(agreed) < len(values) or not all(parts) else set()
    return endings, varying


def _parts(changes: Changes, run: CleanRun, kind: str, path: str) -> dict[str, str]:
    with changes.clean_runs.looking_at(run.end) as files:
        try:
            return _READERS[kind](files, path)
        except UnreadableStore:
            return {}


def _growing_log(changes: Changes, path: str, runs: Sequence[CleanRun]) -> GrowingLog | None:
    old = changes.clean_runs.read(changes.start, path)
    texts = [changes.clean_runs.read(run.end, path) for run in runs]
    steps = [(old, texts[0]), (texts[0], texts[1]), (old, texts[2]), (texts[2], texts[3])]
    if not all(is_lines(less) and is_lines(more) and more.startswith(less) and more != less for less, more in steps):
        return None
    counts = [text.count(b"\n") for text in texts]
    record = min(more.index(b"\n", len(less)) - len(less) for less, more in steps)
    marks = mark_in(runs[0].end, path), mark_in(runs[1].end, path)
    return GrowingLog(path, len(old), digest(old), marks, (min(counts), max(counts)), max(record, 1))
