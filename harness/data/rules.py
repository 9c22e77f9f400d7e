"""Defines the rules that a command's crash states must meet.

Rules are plain data, so that a saved state is judged again by the very same ones. Their tags and fields are stored in
`rules.json`, so a new field needs a default.
"""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from harness.data.files import Files, digest
from harness.data.formats import entries_of
from harness.data.known import layers, read_database, read_refs
from harness.data.proof import Loss, Shape, worst
from harness.wording import plural, show_path, some


class Rule(Struct, tag=True):
    path: str

    lead: ClassVar[str] = ""
    """The words that open a message about rules of this kind. They appear once, however many such rules are broken."""

    def watched(self) -> list[str]:
        """Return the paths whose contents decide whether the rule holds."""
        return [self.path]

    def loss(self, files: Files) -> Loss | None:
        """Say how the files break the rule, or return None if they meet it."""
        raise NotImplementedError


class Whole(Rule):
    """Requires that the file holds one of its whole versions."""

    lead = "neither old nor new: "

    marks: list[str]
    """The fingerprints of the whole versions."""
    begins: tuple[int, str] | None = None
    """A length and a digest. A file that begins with those bytes also passes, even if it is compressed."""
    least: int = 0
    """If not 0, any file of at least this many bytes passes too. This is for files that differ in each run."""
    never: str = ""
    """The fingerprint of the old content, if the rule asks for the new one. A file that still has it never passes."""
    aside: str = ""
    """Words to add to the message when the rule is broken."""
    shape: Shape | None = None
    """What all complete versions have in common. This is set only for a file that only its own program can read.

    Unexpected content in such a file proves a loss only if it lacks this shape.
    """
    size: int = 0
    """The length of the new content, if the rule asks for a new file. Only the message uses it."""
    may_rotate: bool = False
    """Whether the file may be an old generation in a rotation, such as `app.log.2`.

    Nobody reads such a file during the rotation, so damage to it is not a proved loss.
    """

    def loss(self, files: Files) -> Loss | None:
        held, mark, name = files.held(self.path), files.mark(self.path), show_path(self.path)
        size = held[1][0] if held else 0
        if (
            mark in self.marks
            or (0 < self.least <= size and mark != self.never)
            or _begins(files, self.path, self.begins)
        ):
            return None
        if self.may_rotate:
            return Loss(f"{name} {files.describe(self.path)}, which is harmless only in a rotation", is_proved=False)
        if self.shape and held and mark != self.never:
            damage = self.shape.damage(files.read(self.path))
            return Loss(f"{name} {damage or files.describe(self.path)}", is_proved=bool(damage))
        if held and mark == self.never:
            return Loss(f"{name} was not updated")
        state = f"has only {size:,} of {self.size:,} bytes" if 0 < size < self.size else files.describe(self.path)
        return Loss(f"{name} {state}{self.aside}")


def _begins(files: Files, path: str, beginning: tuple[int, str] | None) -> bool:
    return bool(beginning and any(digest(each[: beginning[0]]) == beginning[1] for each in layers(files.read(path))))


class Symlink(Rule, tag="Link"):
    """Requires that a symlink which the command redirects always leads to whole files."""

    lead = Whole.lead

    places: dict[str, list[Whole]]
    """The rules for the files that the symlink leads to, by the fingerprint of the symlink."""

    def watched(self) -> list[str]:
        return [self.path, *(each.path for rules in self.places.values() for each in rules)]

    def loss(self, files: Files) -> Loss | None:
        losses = (each.loss(files) for each in self.places.get(files.mark(self.path), []))
        loss = next(filter(None, losses), None)
        return loss and Loss(f"{show_path(self.path)} is a link, and {loss.text}")


class Log(Rule):
    """Requires that a text file which is appended to keeps its lines, and does not end in half a line."""

    size: int
    digest: str
    """The digest of the file's content before the command ran."""
    halves: list[int]
    """The sizes of the file at which a write ended in the middle of a line."""
    replacements: list[tuple[int, str]] = []
    """The length and the digest of each whole version that a rename put in place, as when the log is compacted."""

    def loss(self, files: Files) -> Loss | None:
        data, name = files.read(self.path), show_path(self.path)
        if not files.held(self.path) or (self.size and not data):
            return Loss(f"{name} {files.describe(self.path)}")
        if all(digest(data[:size]) != wanted for size, wanted in [(self.size, self.digest), *self.replacements]):
            return Loss(f"{name} has lost lines that it had")
        return Loss(f"{name} ends in half a line") if len(data) in self.halves and data[-1:] != b"\n" else None


class Database(Rule):
    """Requires that SQLite recovers the database to a committed state, with every row that the command keeps."""

    commits: list[str] | None
    """The digests of the committed states, or None if no two runs write the same rows."""
    kept: list[str] = []
    """The digests of the rows that the database must have."""
    never: str = ""
    """The digest of the old state, if the rule asks for the new one."""
    whose: str = "that it has before and after"
    """The words that say, in a message, which rows are missing."""

    def watched(self) -> list[str]:
        return [self.path, f"{self.path}-journal", f"{self.path}-wal"]

    def loss(self, files: Files) -> Loss | None:
        name, tables = f"the database {show_path(self.path)}", read_database(files, self.path)
        if tables.fault:
            return Loss(f"{name} {tables.fault}")
        if lost := sum(row not in tables.rows for row in self.kept):
            return Loss(f"{name} lacks {plural(lost, 'row')} {self.whose}")
        if tables.digest == self.never:
            return Loss(f"{name} was not updated")
        if self.commits is not None and tables.digest not in self.commits:
            return Loss(f"{name} holds only a part of the change")
        return None


class Repository(Rule):
    """Requires that git finds no fault in the repository, and that every ref which the command keeps is there."""

    changing: list[str]
    refs: dict[str, str | None]
    """The refs to keep. Each has its value, or None if the command changes that value."""

    def watched(self) -> list[str]:
        return self.changing

    def loss(self, files: Files) -> Loss | None:
        name, (refs, _, fault) = f"the repository {show_path(self.path)}", read_refs(files, self.path)
        if fault:
            return Loss(f"{name} {fault}")
        lost = [ref for ref, value in self.refs.items() if ref not in refs or value not in (None, refs[ref])]
        return Loss(f"{name} has lost {some(lost)}") if lost else None


class Moved(Rule):
    """Requires that content which the command moves is whole at its old place, at its new one, or on the way."""

    source: Whole | Database
    successors: list[Whole | Database]
    one_will_do: bool = False
    """Whether each successor holds all of the content, so that one whole successor is enough."""
    pieces: list[str] = []
    """The digests of lines, JSON values or rows that may move one by one. Each must then be in one of the files."""
    stages: list[Whole] = []
    """Rules for the intermediate files that the content passes through. The content is safe if any of them holds."""
    doubtful: list[str] = []
    """The successors that may not really hold the moved content. Damage to them is not a proved loss."""

    def watched(self) -> list[str]:
        return [path for each in (self.source, *self.successors, *self.stages) for path in each.watched()]

    def loss(self, files: Files) -> Loss | None:
        if not (gone := self.source.loss(files)):
            return None
        found = ((each.path, each.loss(files)) for each in self.successors)
        losses = [Loss(loss.text, loss.is_proved and path not in self.doubtful) for path, loss in found if loss]
        if not losses or (self.one_will_do and len(losses) < len(self.successors)):
            return None
        if not all(each.loss(files) for each in self.stages):
            return None
        places = (self.source, *self.successors)
        if self.pieces and set(self.pieces) <= {piece for each in places for piece in _pieces(each, files)}:
            return None
        losses = worst(losses)
        is_proved = gone.is_proved and losses[0].is_proved
        where = f"{gone.text}, and {some([each.text for each in losses], 3)}"
        return Loss(f"what {show_path(self.path)} held {'is' if is_proved else 'may be'} lost: {where}", is_proved)


def _pieces(place: Whole | Database, files: Files) -> Iterable[str]:
    if isinstance(place, Whole):
        content = files.read(place.path)  # The rules that release e49479f saved have the digests of whole lines.
        return {*map(digest, content.splitlines()), *entries_of(content)}
    return read_database(files, place.path).rows


class Done(Rule):
    """Requires that a change was really made, for a run that exited with status 0 on a full disk."""

    lead = "it exited with status 0 on a full disk, but "

    change: Whole | Database

    def watched(self) -> list[str]:
        return self.change.watched()

    def loss(self, files: Files) -> Loss | None:
        return self.change.loss(files)


AnyRule = Whole | Symlink | Log | Database | Repository | Moved | Done
