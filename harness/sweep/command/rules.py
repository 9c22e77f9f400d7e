"""What a state must hold. Rules are plain data, so a saved state is judged again by the very same ones."""

from typing import ClassVar

from msgspec import Struct

from harness.sweep.command.files import Files, digest
from harness.sweep.command.formats import UnreadableStore, read_database, read_refs
from harness.sweep.model.operations import show
from harness.wording import plural, some


class Rule(Struct, tag=True):
    path: str

    lead: ClassVar[str] = ""
    """What stands before the faults of this kind, once for all of them."""

    def watched(self) -> list[str]:
        """The paths that its answer depends on."""
        return [self.path]

    def fault(self, files: Files) -> str | None:
        raise NotImplementedError


class Whole(Rule):
    """The file holds one of its whole versions."""

    lead = "neither old nor new: "

    marks: list[str]
    begins: tuple[int, str] | None = None
    """Or it begins with so many bytes, which have this digest."""
    least: int = 0
    """Or, where no two runs write the same, it is this long and not `never`."""
    never: str = ""
    aside: str = ""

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
    """A link that is turned from one place to another leads, at every moment, to something whole."""

    lead = Whole.lead

    places: dict[str, list[Whole]]
    """By the link's mark: the files that it then leads to."""

    def watched(self) -> list[str]:
        return [self.path, *(each.path for rules in self.places.values() for each in rules)]

    def fault(self, files: Files) -> str | None:
        faults = (each.fault(files) for each in self.places.get(files.mark(self.path), []))
        fault = next(filter(None, faults), None)
        return fault and f"{show(self.path)} is a link, and {fault}"


class Log(Rule):
    """A text file that is only appended to keeps its lines, and is never left in mid-line between two writes."""

    size: int
    digest: str
    """Of what it held at the start."""
    halves: list[int]
    """The lengths at which a write ended and a line did not."""

    def fault(self, files: Files) -> str | None:
        data = files.read(self.path)
        if not files.held(self.path):
            return f"{show(self.path)} is missing"
        if digest(data[: self.size]) != self.digest:
            return f"{show(self.path)} has lost lines that it had"
        return f"{show(self.path)} ends in half a line" if len(data) in self.halves and data[-1:] != b"\n" else None


class Database(Rule):
    """After SQLite's recovery it is intact, as a transaction left it, with every row that it has before and after."""

    commits: list[str] | None
    """None where no two runs write the same."""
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
    """Git finds no fault in it, and it has every ref that it has before and after."""

    changing: list[str]
    refs: dict[str, str | None]
    """With its value, if the command leaves that alone."""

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
    """Content that the command takes elsewhere is at its old place, or whole at its new one."""

    source: Whole | Database
    successors: list[Whole | Database]
    one_will_do: bool = False
    pieces: list[str] = []
    """The digests of lines or rows, which may go one by one. Each is then in one of the files."""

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
    """The change is made."""

    lead = "it exited with status 0 on a full disk, but "

    change: Whole | Database

    def watched(self) -> list[str]:
        return self.change.watched()

    def fault(self, files: Files) -> str | None:
        return self.change.fault(files)


AnyRule = Whole | Symlink | Log | Database | Repository | Moved | Done
