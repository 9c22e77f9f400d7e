"""Parses YAML into nodes, and refuses text that YAML would silently read differently from what the user meant."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from harness.errors import Misuse
from harness.syntax.nodes import Collector, Items, Mistake, Mistakes, Node, Pairs, Place, Scalar, Source
from harness.units import show_size

MOST_BYTES = 1 << 20
MOST_DEPTH = 40
MOST_NODES = 50_000
"""The most nodes in a file, counted with every alias expanded.

This limit and the two above are far beyond any real scenario. They keep a bad file from using up the memory or the
stack.
"""
_STUCK_COMMENT = re.compile(r"[ \t]+#[^\s#]")
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_QUOTE = "put the value in single quotes"


def read_document(path: Path, collector: Collector, *, is_extended: bool = False) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Misuse(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise Misuse(f"{path}: a scenario may have at most {show_size(MOST_BYTES)}")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(Source(str(path)), content.count(b"\n", 0, error.start) + 1)
        raise Mistakes([Mistake(place, "this is not UTF-8 text", "save the file as UTF-8")]) from None
    return parse_document(text, str(path), collector, folder=path.absolute().parent if is_extended else None)


def parse_document(
    text: str, name: str, collector: Collector, *, is_saved: bool = False, folder: Path | None = None
) -> Node:
    """Parse YAML text. Mistakes after which parsing can continue go to the collector, and the others are raised."""
    text = re.sub(r"\r\n?", "\n", text)
    source = Source(name, tuple(_LINE_BREAK.split(text)), is_saved, folder)
    try:
        return _NodeBuilder(text, source, collector).document()
    except yaml.MarkedYAMLError as error:
        raise Mistakes([*collector.found, _syntax_mistake(error, source)]) from None
    except yaml.reader.ReaderError as error:
        place = Place(source, text.count("\n", 0, error.position) + 1)
        message = f"the character U+{error.character:04X} is not allowed in YAML"
        raise Mistakes([Mistake(place, message, r'in double quotes, write it as an escape such as "\e"')]) from None


def _syntax_mistake(error: yaml.MarkedYAMLError, source: Source) -> Mistake:
    problem = error.problem or "cannot be read"
    unclosed = "end of stream" in problem or "<stream end>" in problem or "expected ':'" in problem
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    place = Place(source, mark.line + 1, mark.column) if mark else Place(source, 1)
    if r"'\t'" in problem:
        hint = "indent with spaces, not tabs"
    elif "escape" in problem:
        hint = "use single quotes, in which a backslash is just a backslash"
    elif "block" in problem or unclosed:
        hint = "check the indentation, and that quotes and brackets are closed"
    else:
        hint = f"check the indentation; if the value holds any of : {{ }} [ ] * & ? , {_QUOTE}"
    return Mistake(place, f"bad YAML: {problem}", hint)


class _EscapeCheckingLoader(yaml.SafeLoader):
    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        """Scan a quoted value. Join escaped surrogate pairs, and refuse escapes that name no character.

        JSON writes an emoji as such a pair. PyYAML leaves the halves apart, and does not check the range of an escape.
        """
        mark = self.get_mark()
        try:
            token: yaml.ScalarToken = super().scan_flow_scalar(style)
            token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except (ValueError, OverflowError):
            raise yaml.MarkedYAMLError(problem="an escape in this text names no character", problem_mark=mark) from None
        return token


class _NodeBuilder:
    """Builds nodes from the events of the YAML parser, and enforces the size limits before anything large is built."""

    def __init__(self, text: str, source: Source, collector: Collector) -> None:
        self._text, self._source, self._collector = text, source, collector
        self._events: Iterator[Any] = yaml.parse(text, Loader=_EscapeCheckingLoader)
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._count = self._deepest = 0

    def document(self) -> Node:
        root: Node | None = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if isinstance(node, Scalar) and node.is_blank:
                    continue
                if root:
                    raise self._fatal(
                        node.place, "a file may hold only one scenario", "move what follows --- to its own file"
                    )
                root = node
        if not root:
            raise self._fatal(Place(self._source, 1), "the file is empty", "a scenario needs steps")
        return root

    def _fatal(self, place: Place, message: str, hint: str | None = None) -> Mistakes:
        return Mistakes([*self._collector.found, Mistake(place, message, hint)])

    def _grow(self, place: Place, count: int, depth: int) -> None:
        """Count new nodes at the given depth, and raise if the document is now too large or too deep."""
        self._count += count
        self._deepest = max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise self._fatal(place, f"nested deeper than the limit of {MOST_DEPTH} levels")
        if self._count > MOST_NODES:
            raise self._fatal(place, f"more than the limit of {MOST_NODES:,} values, with aliases expanded")

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        mark = event.start_mark
        place = Place(self._source, mark.line + 1, mark.column) if mark else Place(self._source)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fatal(place, f"*{event.anchor} names no earlier anchor", f"if it is a glob, {_QUOTE}")
            node, count, height = self._anchors[event.anchor]
            self._grow(place, count, depth + height)
            return node
        count, deepest, self._deepest = self._count, self._deepest, 0
        self._grow(place, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(self._children(depth), place)
        else:
            node = Pairs(self._pairs(self._children(depth)), place, bool(getattr(event, "flow_style", False)))
        if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
            self._collector.add(node, f"YAML reads {tag} as a tag, not as text", _QUOTE)
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - count, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _scalar(self, event: yaml.ScalarEvent, place: Place) -> Scalar:
        node = Scalar(event.value, place, plain=not event.style and not event.tag)
        if node.plain and event.end_mark and _STUCK_COMMENT.match(self._text, event.end_mark.index):
            hint = f"{_QUOTE}; or, for a comment, put a space after the #"
            self._collector.add(node, "YAML drops the rest of this value, from the #, as a comment", hint)
        return node

    def _pairs(self, children: list[Node]) -> list[tuple[Scalar, Node]]:
        pairs: dict[str, tuple[Scalar, Node]] = {}
        merged: dict[str, tuple[Scalar, Node]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self._collector.add(key, "a key must be a word", _QUOTE)
            elif key.text == "<<" and key.plain:
                for base in value.items if isinstance(value, Items) else [value]:
                    if isinstance(base, Pairs):
                        merged = {name.text: (name, item) for name, item in base.pairs} | merged
                    else:
                        self._collector.add(base, "<< merges mappings only")
            elif key.text in pairs:
                message = f"the key {key.text!r} is here twice; the first is on line {pairs[key.text][0].place.line}"
                self._collector.add(key, message, "remove one; or, in a list, start each entry with a dash")
            else:
                pairs[key.text] = key, value
        return list((merged | pairs).values())
