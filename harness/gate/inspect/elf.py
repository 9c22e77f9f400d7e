"""What an ELF file asks of the dynamic loader.

It reads the segments, as the loader does, so a file without sections is no obstacle. pyelftools would take longer
over a large build's libraries than unpacking them does.
"""

import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

_LOAD, _DYNAMIC, _INTERPRETER = 1, 2, 3
_NEEDED, _STRINGS, _SONAME, _RPATH, _RUNPATH = 1, 5, 14, 15, 29
_VERSIONS_DEFINED, _VERSIONS_NEEDED = 0x6FFFFFFC, 0x6FFFFFFE
_WEAK = 2
_LONGEST_TEXT = 4096
_LONGEST_TABLE = 1 << 16
_LONGEST_CHAIN = 1000
Read = Callable[[int, int], bytes]
"""Takes an offset and a length."""


@dataclass
class Linking:
    interpreter: str | None = None
    soname: str | None = None
    needed: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    """Searched for what its libraries need, too."""
    runpath: list[str] = field(default_factory=list)
    versions_needed: dict[str, list[str]] = field(default_factory=dict)
    """By library."""
    versions_defined: set[str] = field(default_factory=set)


def read_linking(read: Read) -> Linking | None:
    """None for a file that is damaged."""
    try:
        return _Image(read).linking()
    except (struct.error, LookupError, OverflowError):
        return None


class _Image:
    def __init__(self, read: Read) -> None:
        self._read = read
        wide, order = read(4, 2)[0] == 2, read(4, 2)[1]
        self._order, self._word = ">" if order == 2 else "<", "Q" if wide else "I"
        table, size, count = self._take("32xQ14xHH" if wide else "28xI10xHH", 0)
        self._segments = [self._take("I4xQQ8xQ" if wide else "III4xI", table + size * at) for at in range(count)]
        """Kind, offset, address and length."""
        self._strings = 0

    def _take(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack(self._order + layout, self._read(at, struct.calcsize(self._order + layout)))

    def _offset(self, address: int) -> int:
        for kind, offset, start, length in self._segments:
            if kind == _LOAD and start <= address < start + length:
                return offset + address - start
        raise LookupError(address)

    def _text(self, at: int) -> str:
        return os.fsdecode(self._read(self._strings + at, _LONGEST_TEXT).partition(b"\0")[0])

    def _tags(self) -> Iterator[tuple[int, int]]:
        for kind, offset, _, length in self._segments:
            if kind == _DYNAMIC:
                table = self._read(offset, min(length, _LONGEST_TABLE))
                for tag in struct.iter_unpack(self._order + 2 * self._word, table):
                    if not tag[0]:
                        return
                    yield tag

    def _chain(self, layout: str, at: int) -> Iterator[tuple[int, ...]]:
        """Entries whose last field is the distance to the next. Each comes as its place and its other fields."""
        for _ in range(_LONGEST_CHAIN):
            *fields, step = self._take(layout, at)
            yield at, *fields
            if not step:
                return
            at += step

    def linking(self) -> Linking:
        interpreters = [self._text(offset) for kind, offset, _, size in self._segments if kind == _INTERPRETER and size]
        found = Linking(interpreter=next(iter(interpreters), None))
        tags = list(self._tags())
        values = dict(tags)
        if _STRINGS not in values:
            return found
        self._strings = self._offset(values[_STRINGS])
        found.needed = [self._text(value) for tag, value in tags if tag == _NEEDED]
        found.soname = self._text(values[_SONAME]) if _SONAME in values else None
        if _RUNPATH in values:
            found.runpath = self._text(values[_RUNPATH]).split(":")
        elif _RPATH in values:
            found.rpath = self._text(values[_RPATH]).split(":")
        if _VERSIONS_NEEDED in values:
            for at, library, first in self._chain("4xIII", self._offset(values[_VERSIONS_NEEDED])):
                names = [self._text(name) for _, flags, name in self._chain("4xH2xII", at + first) if not flags & _WEAK]
                found.versions_needed[self._text(library)] = names
        if _VERSIONS_DEFINED in values:
            for at, first in self._chain("12xII", self._offset(values[_VERSIONS_DEFINED])):
                found.versions_defined.add(self._text(*self._take("I", at + first)))
        return found
