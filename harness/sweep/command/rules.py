"""Defines the rules that a command's crash states must meet.

Rules are plain data, so that a saved state is judged again by the very same ones. Their tags are stored in
`rules.json`.
"""

from typing import ClassVar

from msgspec import Struct

from harness.sweep.command.files import Files, digest
from harness.sweep.command.formats import UnreadableStore, read_database, read_refs
from harness.sweep.model.operations import show
from harness.wording import plural, some


class Rule(Struct, tag=True):
    path: str

    lead: ClassVar[str] = ""
    """The words that open a message about rules of this kind. They appear once, however many such rules are broken."""

    def watched(self) -> list[str]:
        """Return the paths whose contents decide whether the rule holds."""
        return [self.path]

    def fault(self, files: Files) -> str | None:
        """Say how the files break the rule, or return None if they meet it."""
        raise NotImplementedError


class Whole(Rule):
    """Requires that the file holds one of its whole versions."""

    lead = "neither old nor new: "

    marks: list[str]
    """The fingerprints of the whole versions."""
    begins: tuple[int, str] | None = None
    """A length and a digest. A file that begins with those bytes also passes."""
    least: int = 0
    """The size from which a file that differs in every run also passes, unless its fingerprint is `never`."""
    never: str = ""
    aside: str = ""
    """Words to add to the message when the rule is broken."""

    def fault(self, files: Files) -> str | None:
        held, mark = files.held(self.path), files.mark(self.path)
        size = held[1][0] if held else 0
        if mark in self.marks or (0 < self.least <= size and mark != self.never):
            return None
        if self.begins and digest(files.read(self.path)[: self.begins[0]]) == self.begins[1]:
            return None
        if not held:
            what = "is missing"
        elif mark == self.never:
            what = "is as it was"
        else:
            what = f"holds something else ({plural(size, 'byte')})" if size or held[2] else "is empty"
        return f"{show(self.path)} {what}{self.aside}"


class Symlink(Rule, tag="Link"):
    """Requires that a symlink which the command redirects always leads to whole files."""

    lead = Whole.lead

    places: dict[str, list[Whole]]
    """The rules for the files that the symlink leads to, by the fingerprint of the symlink."""

    def watched(self) -> list[str]:
        return [self.path, *(each.path for rules in self.places.values() for each in rules)]

    def fault(self, files: Files) -> str | None:
        faults = (each.fault(files) for each in self.places.get(files.mark(self.path), []))
        fault = next(filter(None, faults), None)
        return fault and f"{show(self.path)} is a link, and {fault}"


class Log(Rule):
    """Requires that a text file which is only appended to keeps its lines, and does not end in half a line."""

    size: int
    digest: str
    """The digest of the file's content before the command ran."""
    halves: list[int]
    """The sizes of the file at which a write ended in the middle of a line."""

    def fault(self, files: Files) -> str | None:
        data = files.read(self.path)
        if not files.held(self.path):
            return f"{show(self.path)} is missing"
        if digest(data[: self.size]) != self.digest:
            return f"{show(self.path)} has lost lines that it had"
        return f"{show(self.path)} ends in half a line" if len(data) in self.halves and data[-1:] != b"\n" else None


class Database(Rule):
    """Requires that SQLite recovers the database to a committed state, with every row that the command keeps."""

    commits: list[str] | None
    """The digests of the committed states, or None if no two runs write the same rows."""
    kept: list[str] = []
    never: str = ""
    whose: str = "that it has before and after"

    def watched(self) -> list[str]:
        return [self.path, f"{self.path}-journal", f"{self.path}-wal"]

    def fault(self, files: Files) -> str | None:
        try:
            tables = read_database(files, self.path)
        except UnreadableStore as why:
            return f"the database {show(self.path)} {why}"
        if lost := sum(row not in tables.rows for row in self.kept):
            return f"the database {show(self.path)} lacks {plural(lost, 'row')} {self.whose}"
        if tables.digest == self.never:
            return f"the database {show(self.path)} is as it was"
        if self.commits is not None and tables.digest not in self.commits:
            return f"the database {show(self.path)} holds only a part of the change"
        return None


class Repository(Rule):
    """Requires that git finds no fault in the repository, and that every ref which the command keeps is there."""

    changing: list[str]
    refs: dict[str, str | None]
    """The refs to keep. Each has its value, or None if the command changes that value."""

    def watched(self) -> list[str]:
        return self.changing

    def fault(self, files: Files) -> str | None:
        try:
            refs = read_refs(files, self.path)
        except UnreadableStore as why:
            return f"the repository {show(self.path)} {why}"
        lost = [name for name, value in self.refs.items() if name not in refs or value not in (None, refs[name])]
        return f"the repository {show(self.path)} has lost {some(lost)}" if lost else None


class Moved(Rule):
    """Requires that content which the command moves is at its old place, or whole at its new one."""

    source: Whole | Database
    successors: list[Whole | Database]
    one_will_do: bool = False
    pieces: list[str] = []
    """The digests of lines or rows that may move one by one. Each must then be in one of the files."""

    def watched(self) -> list[str]:
        return [path for each in (self.source, *self.successors) for path in each.watched()]

    def fault(self, files: Files) -> str | None:
        if not (gone := self.source.fault(files)):
            return None
        faults = [fault for each in self.successors if (fault := each.fault(files))]
        if not faults or (self.one_will_do and len(faults) < len(self.successors)):
            return None
        places = (self.source, *self.successors)
        if self.pieces and set(self.pieces) <= {piece for each in places for piece in _pieces(each, files)}:
            return None
        return f"what {show(self.path)} held is lost: {gone}, and {some(faults, 3)}"


def _pieces(place: Whole | Database, files: Files) -> set[str]:
    if isinstance(place, Whole):
        return set(map(digest, files.read(place.path).splitlines()))
    try:
        return read_database(files, place.path).rows
    except UnreadableStore:
        return set()


class Done(Rule):
    """Requires that a change was really made, for a run that exited with status 0 on a full disk."""

    lead = "it exited with status 0 on a full disk, but "

    change: Whole | Database

    def watched(self) -> list[str]:
        return self.change.watched()

    def fault(self, files: Files) -> str | None:
        return self.change.fault(files)


AnyRule = Whole | Symlink | Log | Database | Repository | Moved | Done
