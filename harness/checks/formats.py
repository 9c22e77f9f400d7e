"""Parses files to see whether they are complete and valid.

Each parser lets the exceptions of its library through, and `parser_errors` turns them into a verdict.
"""

import json
import re
import tomllib
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn
from xml.parsers import expat

import yaml

from harness.errors import Failed, Unknown
from harness.runtime.decoding import doubting_absence
from harness.wording import clip

_TYPED = ("null", "bool", "int", "float", "map", "seq")
_COLLECTIONS: dict[type[yaml.Node], str] = {yaml.MappingNode: "map", yaml.SequenceNode: "seq"}
_ZIP_MEMBER, _ZIP_END, _ZIP_LIST_OFFSET, _ZIP64_OFFSET = b"PK\3\4", b"PK\5\6", slice(12, 16), 0xFFFFFFFF
"""The zip specification gives all four values.

They are the signature of a member, the signature of the end record, the end record's bytes that say where the list of
members begins, and the value that those bytes have in a Zip64 archive.
"""
_PARSER_LIMITS = re.compile(
    "maximum recursion depth|integer string conversion"  # Python, in any format
    "|found unhashable key|found duplicate anchor"  # PyYAML
    "|unknown encoding|multi-byte encodings|amplification factor"  # expat
    "|compression method is not supported|password required"  # zipfile
    "|decompression bomb"  # Pillow
)
"""Matches the errors that mean a limit of the parser, and not an invalid file.

They are matched by their text, because most have no exception type of their own.
"""


class _AnyYaml(yaml.SafeLoader):
    """Loads an app's own YAML tags as plain data, and `on` and `12:30` as text.

    PyYAML refuses the tags, reads `on` as true, and reads `12:30` as the number 750.
    """

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        is_base_60 = kind in ("int", "float") and ":" in node.value
        if kind not in _TYPED or is_base_60 or (kind == "bool" and node.value.lower() not in ("true", "false")):
            plain = _COLLECTIONS.get(type(node), "str")
            node.tag = f"tag:yaml.org,2002:{plain}"
        return super().construct_object(node, deep)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a key that is given twice. YAML forbids that, but PyYAML silently keeps the last value."""
        node = super().compose_mapping_node(anchor)
        keys = Counter((key.tag, key.value) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [text for (_, text), times in keys.items() if times > 1 and text != "<<"]:
            raise yaml.MarkedYAMLError(problem=f"the key {twice[0]!r} is given twice", problem_mark=node.start_mark)
        return node


class _AnyYamlWithTabs(_AnyYaml):
    """Takes its events from libyaml, which accepts a tab where YAML allows one, as before a comment.

    PyYAML's own scanner refuses such a tab. We still try that scanner first, because it accepts an escaped surrogate
    pair, which libyaml refuses.
    """

    def __init__(self, stream: bytes) -> None:
        super().__init__(b"")
        parser = yaml.CSafeLoader(stream)
        vars(self).update(check_event=parser.check_event, peek_event=parser.peek_event, get_event=parser.get_event)


def read_text(path: Path) -> str:
    """Return a file's text. Line ends are not translated, as a lone CR is not a line end in TOML or JSON Lines."""
    return path.read_bytes().decode("utf-8-sig")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


parse_json = json.JSONDecoder(parse_constant=_refuse_constant).decode
"""Parses JSON. Unlike `json.loads`, it refuses NaN and Infinity, as the standard and JavaScript do."""


def _json_lines(path: Path) -> object:
    records = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            records += [parse_json(line)] if line.strip() else []
        except ValueError as error:
            raise ValueError(f"line {number}: {getattr(error, 'msg', error)}") from None
    return records


def _yaml(path: Path) -> object:
    content = path.read_bytes()
    try:
        documents = list(yaml.load_all(content, _AnyYaml))
    except yaml.scanner.ScannerError as error:
        if not (yaml.__with_libyaml__ and r"'\t'" in str(error.problem)):
            raise
        documents = list(yaml.load_all(content, _AnyYamlWithTabs))
    if not documents:
        raise ValueError("it holds no document")
    return documents[0] if len(documents) == 1 else documents


def _toml(path: Path) -> object:
    return tomllib.loads(read_text(path))


def _xml(path: Path) -> None:
    with path.open("rb") as file:
        expat.ParserCreate().ParseFile(file)


def _zip(path: Path) -> None:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        if broken := archive.testzip():
            raise ValueError(f"{broken} is corrupt")
        # An archive that was cut short may hold a whole archive as a member. zipfile then reads that one instead, and
        # takes all before it for a self-extracting program. But the file then begins with a member, and its end record
        # gives the wrong place for the list of members.
        file.seek(0)
        begins_with_member = file.read(len(_ZIP_MEMBER)) == _ZIP_MEMBER
        file.seek(archive.start_dir)
        end_record = file.read().rpartition(_ZIP_END)[2]
        listed_at = int.from_bytes(end_record[_ZIP_LIST_OFFSET], "little")
        if begins_with_member and listed_at not in (archive.start_dir, _ZIP64_OFFSET):
            raise ValueError("it is cut short, after an archive that it holds")


def _image(path: Path) -> None:
    # Most scenarios have a `file` check and few of them parse an image, so they should not all wait for Pillow to load.
    from harness.runtime.media import images

    images.require_whole(path)


DATA_FORMATS = ("json", "jsonl", "yaml", "toml")
TEXT_FORMATS = (*DATA_FORMATS, "xml")
PARSERS: dict[str, Callable[[Path], object]] = {
    "json": lambda path: parse_json(read_text(path)),
    "jsonl": _json_lines,
    "yaml": _yaml,
    "toml": _toml,
    "xml": _xml,
    "zip": _zip,
    "image": _image,
}


@contextmanager
def parser_errors(name: str, format_: str, blocks: Iterable[bytes], if_broken: type[Failed] = Failed) -> Iterator[None]:
    """Raise `if_broken` for a parser's error in the block, or Unknown if the parser only reached a limit of its own.

    For a text format, `blocks` gives the file's bytes. They are read only after an error, to see whether the file is in
    an encoding other than UTF-8, which also makes the result Unknown.
    """
    try:
        yield
    except (Unknown, PermissionError, MemoryError, ImportError):
        raise
    # Each library raises its own exceptions for a corrupt file.
    except Exception as error:
        said = re.sub(r"\s+", " ", re.sub(r" (in )?['\"]/.*?['\"]", "", str(error))) or type(error).__name__
        if _PARSER_LIMITS.search(said):
            # After a semicolon, Python adds advice that is meant for programmers.
            message = f"our parser cannot tell whether {name} is valid {format_}: {clip(said.partition(';')[0], 160)}"
            raise Unknown(message, final=False) from None
        broken = if_broken(f"{name} is not valid {format_}: {clip(said, 160)}")
        # JSON and TOML are decoded before they are parsed, but the parsers of YAML and XML do their own decoding.
        is_about_bytes = (
            isinstance(error, ValueError | yaml.reader.ReaderError) or expat.errors.XML_ERROR_INVALID_TOKEN in said
        )
        with doubting_absence(name, blocks, None) if is_about_bytes else nullcontext():
            raise broken from None
