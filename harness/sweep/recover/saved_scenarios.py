"""Stores a scenario that was merged from several files in a saved crash state, so that a replay needs none of them.

The whole tree is stored, with each node's place. A replay then has the same `$here` and reports the same lines.
"""

from pathlib import Path

from msgspec import Struct

from harness.errors import Misuse
from harness.syntax.nodes import Items, Node, Pairs, Place, Scalar, Source


class SavedFile(Struct):
    name: str
    here: str
    """The folder of a file that the scenario extends. It is empty for the scenario's own file."""
    text: str


class SavedNode(Struct, omit_defaults=True):
    """Holds a value if `items` and `pairs` are both None, and otherwise a list or a mapping."""

    place: tuple[int, int, int]
    """The number of the file, the line and the column."""
    text: str = ""
    quoted: bool = False
    items: "list[SavedNode] | None" = None
    pairs: "list[tuple[SavedNode, SavedNode]] | None" = None


class MergedScenario(Struct):
    files: list[SavedFile]
    root: SavedNode


def to_saved(root: Node) -> MergedScenario | None:
    """Return the scenario in the form to store, or None if it extends no file."""
    numbers: dict[Source, int] = {}

    def pack(node: Node) -> SavedNode:
        place = numbers.setdefault(node.place.source, len(numbers)), node.place.line, node.place.column
        if isinstance(node, Scalar):
            return SavedNode(place, node.text, quoted=not node.plain)
        if isinstance(node, Items):
            return SavedNode(place, items=list(map(pack, node.items)))
        return SavedNode(place, pairs=[(pack(key), pack(value)) for key, value in node.pairs])

    packed = pack(root)
    files = [SavedFile(each.name, str(each.folder or ""), "\n".join(each.lines)) for each in numbers]
    return MergedScenario(files, packed) if any(each.here for each in files) else None


def from_saved(saved: MergedScenario) -> Node:
    sources = {
        number: Source(each.name, tuple(each.text.split("\n")), True, Path(each.here) if each.here else None)
        for number, each in enumerate(saved.files)
    }

    def scalar(node: SavedNode) -> Scalar:
        number, line, column = node.place
        if number not in sources:
            raise Misuse(f"the saved state is damaged: its scenario has no file number {number}")
        return Scalar(node.text, Place(sources[number], line, column), plain=not node.quoted)

    def unpack(node: SavedNode) -> Node:
        value = scalar(node)
        if node.pairs is not None:
            return Pairs([(scalar(key), unpack(each)) for key, each in node.pairs], value.place)
        return value if node.items is None else Items(list(map(unpack, node.items)), value.place)

    return unpack(saved.root)
