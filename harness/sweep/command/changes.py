"""Sorts the files that the command changed by their kind: plain files, logs, databases and repositories."""

import re
import shutil
from collections.abc import Callable, Iterable
from functools import cached_property

from harness import trace
from harness.data import known
from harness.data.files import Files, is_lines, mark
from harness.data.grouping import grouped
from harness.data.known import Holdings, is_text, opened
from harness.data.proof import Shape
from harness.data.rules import Whole
from harness.data.sqlite import SQLITE_COMPANIONS, SQLITE_MAGIC
from harness.sweep.command.clean_runs import CleanRuns
from harness.sweep.command.files import mark_in
from harness.sweep.command.trail import Trail
from harness.sweep.model.history import Survey
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation

_NUMBER = re.compile(r"\d+")
Reader = Callable[[Files, str], Holdings]


def is_file_in(image: Image, path: str) -> bool:
    """Return whether the path is a file or a symlink in the image."""
    entry = image.get(path)
    return bool(entry and not entry.is_folder)


def size_in(image: Image, path: str) -> int:
    entry = image.get(path)
    return entry.content.size if entry else 0


class Changes:
    """Says what the first clean run of the command did to each file."""

    def __init__(
        self, clean_runs: CleanRuns, survey: Survey, counts: Callable[[str], bool], states: Iterable[Image]
    ) -> None:
        self.clean_runs, self.survey, self.counts = clean_runs, survey, counts
        self.start, self.end = clean_runs.start, clean_runs.first.end
        self.everywhere = self.start.changed(self.end)
        """The paths that differ from the start in any state, including paths that are not swept."""
        last = self.start
        for image in states:
            self.everywhere |= last.changed(image)
            last = image
        self.touched = sorted(filter(counts, self.everywhere))
        self._holdings: dict[tuple[Reader, int, str], Holdings] = {}

    @cached_property
    def existing(self) -> list[str]:
        """Return the touched files that were there before the command ran."""
        return [path for path in self.touched if is_file_in(self.start, path)]

    @cached_property
    def made(self) -> list[str]:
        """Return the new files that the command leaves in the folder."""
        own = (path for path in self.touched if path.startswith("data/"))
        return [path for path in own if is_file_in(self.end, path) and not is_file_in(self.start, path)]

    @cached_property
    def trail(self) -> Trail:
        return Trail(self.clean_runs.work.history)

    def old(self, path: str) -> Whole:
        """Return the rule that a file still holds its old content.

        A version that the command renames into place and later replaces counts as old too.
        """
        versions = set(map(mark, self.survey.renamed_in.get(path, ()))) - {mark_in(self.end, path)}
        return Whole(path, [mark_in(self.start, path), *sorted(versions)], shape=self.shape(path))

    def new(self, path: str) -> Whole:
        """Return the rule that a file holds the content that a clean run leaves in it."""
        old, new = mark_in(self.start, path), mark_in(self.end, path)
        return Whole(path, [new], never=old, shape=self.shape(path), size=0 if old else size_in(self.end, path))

    def is_store(self, path: str) -> bool:
        """Return whether the file is binary, and the command writes into it without first emptying or replacing it."""
        first = next(iter(self.operations[path]), None)
        is_emptied = first and first.kind == trace.TRUNCATE and not first.number
        is_edited = first and first.kind in trace.CONTENT_CHANGES and not is_emptied and self.start.get(path)
        return bool(is_edited) and not all(is_text(self.clean_runs.read(each, path)) for each in (self.start, self.end))

    def shape(self, path: str) -> Shape | None:
        """Return what the old and the new content of a binary store have in common, or None for any other file."""
        images = [image for image in (self.start, self.end) if image.get(path)]
        return Shape.of(self.clean_runs.read(image, path) for image in images) if self.is_store(path) else None

    def fingerprint(self, image: Image, path: str) -> str:
        """Return text that is equal for two images if the file holds the same in both.

        A database is compared by its tables, and any other file by its bytes.
        """
        name = self.namesake(path, image)
        is_readable = path in self.databases and not self.tables(image, name).fault
        return self.tables(image, name).digest if is_readable else mark_in(image, name)

    def varies(self, path: str) -> bool:
        """Return whether two clean runs leave different contents in the file."""
        return self.fingerprint(self.end, path) != self.fingerprint(self.clean_runs.control.end, path)

    @cached_property
    def databases(self) -> list[str]:
        """Return the databases that SQLite can read both at the start and at the end.

        Others are judged by their bytes.
        """
        named = {path.removesuffix(suffix) for path in self.touched for suffix in SQLITE_COMPANIONS}
        return [
            path
            for path in sorted(filter(self.counts, named))
            if any(self.clean_runs.read(image, path, 16) == SQLITE_MAGIC for image in (self.start, self.end))
            and not self.tables(self.end, path).fault
            and not (self.start.get(path) and self.tables(self.start, path).fault)
        ]

    def holdings(self, reader: Reader, image: Image, path: str) -> Holdings:
        """Return what a format's reader finds in a database or a repository of the image."""
        if (key := (reader, image.key, path)) not in self._holdings:
            with self.clean_runs.looking_at(image) as files:
                self._holdings[key] = reader(files, path)
        return self._holdings[key]

    def tables(self, image: Image, path: str) -> Holdings:
        return self.holdings(known.read_database, image, path)

    @cached_property
    def repositories(self) -> list[str]:
        """Return the touched repositories in which git finds no fault, either at the start or at the end."""
        found = [(image, known.repositories_among(dict(image.items()))) for image in (self.start, self.end)]
        touched = {known.repository_of(path, found[-1][1]) for path in self.touched} if shutil.which("git") else set()
        return [
            path
            for path in sorted(filter(None, touched))
            if not any(self.holdings(known.read_refs, image, path).fault for image, own in found if path in own)
        ]

    def namesake(self, path: str, image: Image) -> str:
        """Return the name that the new file `path` has in `image`, which another run left.

        The names can differ if they contain the time or another number. Return `path` unless exactly one file matches.
        """
        if image.get(path) or self.start.get(path):
            return path
        own = (each for each in self.start.changed(image) if not self.start.get(each) and not self.end.get(each))
        alike = [each for each in own if _NUMBER.sub("0", each) == _NUMBER.sub("0", path)]
        return alike[0] if len(alike) == 1 else path

    def may_hold_data(self, path: str) -> bool:
        """Return whether the path is a plain file under `data` or `home`, where moved content counts as kept.

        Content in TMPDIR does not count as kept, because that folder is cleared at a restart.
        """
        return path.startswith(("data/", "home/")) and self.is_plain(path)

    def is_plain(self, path: str) -> bool:
        """Return whether the file is judged by its bytes, and not as a part of a database or a repository."""
        return not known.is_left_to_its_reader(path, self.databases, self.repositories)

    @cached_property
    def operations(self) -> dict[str, list[Operation]]:
        """Return, for each path, the operations that change what it holds."""
        kinds = (*trace.CONTENT_CHANGES, trace.CREATE, trace.REMOVE, trace.RENAME, trace.EXCHANGE, trace.LINK)
        changing = (each for each in self.clean_runs.work.history.operations if each.kind in kinds)
        return grouped((path, each) for each in changing for path in {each.path, each.subject})

    def is_appended(self, path: str) -> bool:
        """Return whether the command writes to the file, and only through descriptors that append."""
        writes = [each for each in self.operations[path] if each.kind in (trace.WRITE, trace.REPLACE)]
        return bool(writes) and all(each.flags & trace.APPENDS for each in writes)

    def is_log(self, path: str) -> bool:
        """Return whether the command appends lines to the file, and otherwise only renames finished files over it."""
        old, arrivals, appends = self.start.get(path), (each.content.size for each in self.trail.arrivals[path]), 0
        if not (old and old.is_file):
            return False
        size = old.content.size
        for each in self.operations[path]:
            if each.kind == trace.WRITE and each.number == size:
                size, appends = size + each.length, appends + 1
            elif each.kind == trace.RENAME and each.other == path and not each.flags & trace.STILL_OPEN:
                if not (size := next(arrivals, 0)):
                    return False
            else:
                return False
        return bool(appends) and all(is_lines(self.clean_runs.read(each, path)) for each in (self.start, self.end))

    def is_wrecked(self, path: str) -> bool:
        """Return whether the command failed and left the file empty, or left a known format that no longer parses."""
        if self.clean_runs.first.status == 0 or not is_file_in(self.end, path):
            return False
        old, new = self.clean_runs.read(self.start, path), self.clean_runs.read(self.end, path)
        return bool(old) and (not new or opened(old).format not in ("", opened(new).format))
