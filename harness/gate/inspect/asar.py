"""Reads Electron's asar archives.

Four little-endian u32 (4, the header's size, its payload's size, the JSON's length), then a JSON tree of
entries, then the files' bytes, at offsets that count from the end of the header.
"""

import hashlib
import json
import posixpath
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.errors import Failed, Unknown
from harness.units import show_size
from harness.wording import plural, some

MOST_HEADER = 128 << 20
_PREFIX = struct.Struct("<4I")
_MOST_LINKS = 40
_BLOCK = 1 << 20


class _Integrity(msgspec.Struct):
    algorithm: str
    hash: str


class _Node(msgspec.Struct):
    files: dict[str, "_Node"] | None = None
    link: str | None = None
    size: int | None = None
    offset: str | None = None
    unpacked: bool = False
    integrity: _Integrity | None = None


@dataclass(frozen=True)
class AsarEntry:
    size: int
    start: int | None
    """In the archive; None for a file that was unpacked beside it."""
    sha256: str | None


class Asar:
    """Raises `Failed` for a header that is cut short or corrupt; `verify` looks at the rest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unpacked = path.with_name(path.name + ".unpacked")
        self.files: dict[str, AsarEntry] = {}
        self.links: dict[str, str] = {}
        self._size = path.stat().st_size
        root, data_start = self._read_header()
        pending = [("", root)]
        while pending:
            name, node = pending.pop()
            if node.files is not None:
                if odd := [child for child in node.files if child in ("", ".", "..") or {"/", "\0"} & set(child)]:
                    raise self._corrupt(f"it has an entry called {odd[0]!r}")
                pending += [(posixpath.join(name, child), inner) for child, inner in node.files.items()]
            elif node.link is not None:
                self.links[name] = node.link.replace("\\", "/")
            else:
                self.files[name] = self._entry(name, node, data_start)

    def _corrupt(self, why: str) -> Failed:
        return Failed(f"{self.path.name} is corrupt: {why}")

    def _cut(self, needed: int, what: str) -> Failed:
        return Failed(f"{self.path.name} is cut short: it has {plural(self._size, 'byte')}, and {what} {needed:,}")

    def _read_header(self) -> tuple[_Node, int]:
        if self._size < _PREFIX.size:
            raise self._cut(_PREFIX.size, "an asar needs at least")
        with self.path.open("rb") as file:
            four, header_size, payload_size, length = _PREFIX.unpack(file.read(_PREFIX.size))
            if four != 4 or not length + 8 <= payload_size + 4 <= header_size:
                raise self._corrupt("it does not begin with an asar header")
            if 8 + header_size > self._size:
                raise self._cut(8 + header_size, "its header alone needs")
            if length > MOST_HEADER:
                raise Unknown(f"the header of {self.path.name} is past the limit of {show_size(MOST_HEADER)}")
            try:
                root = msgspec.convert(json.loads(file.read(length)), _Node)
            except (ValueError, msgspec.ValidationError, RecursionError) as error:
                raise self._corrupt(f"its header is not a JSON tree of files ({error})") from None
        if root.files is None:
            raise self._corrupt("its header lists no files")
        return root, 8 + header_size

    def _entry(self, name: str, node: _Node, data_start: int) -> AsarEntry:
        offset = node.offset or ""
        if node.size is None or node.size < 0 or not (node.unpacked or (offset.isdecimal() and len(offset) < 20)):
            raise self._corrupt(f"{name} has no valid size and offset")
        sha256 = node.integrity.hash if node.integrity and node.integrity.algorithm == "SHA256" else None
        return AsarEntry(node.size, None if node.unpacked else data_start + int(offset), sha256)

    def verify(self) -> int:
        """Every packed file is there, and matches its hash if it has one. Returns how many have."""
        packed = {name: (entry.start, entry) for name, entry in self.files.items() if entry.start is not None}
        end = max((start + entry.size for start, entry in packed.values()), default=0)
        if end > self._size:
            raise self._cut(end, "its files need")
        hashes = {name: entry.sha256 for name, (_, entry) in packed.items() if entry.sha256}
        if changed := sorted(name for name, sha256 in hashes.items() if self._hash(name) != sha256):
            raise self._corrupt(f"the SHA-256 in its header does not match {some(changed)}")
        return len(hashes)

    def _hash(self, name: str) -> str:
        digest = hashlib.sha256()
        for block in self._blocks(name, self.files[name].size):
            digest.update(block)
        return digest.hexdigest()

    def _blocks(self, name: str, most: int) -> Iterator[bytes]:
        entry = self.files[name]
        left = most if entry.start is None else min(most, entry.size)
        with (self.unpacked / name if entry.start is None else self.path).open("rb") as file:
            file.seek(min(entry.start or 0, self._size))
            while block := file.read(min(left, _BLOCK)):
                left -= len(block)
                yield block

    def read(self, name: str, most: int) -> bytes:
        return b"".join(self._blocks(name, most))

    def find(self, name: str) -> str | None:
        """The file that a path leads to, through any links."""
        for _ in range(_MOST_LINKS):
            name = posixpath.normpath(name)
            link = next((each for each in self.links if f"{name}/".startswith(f"{each}/")), None)
            if link is None:
                return name if name in self.files else None
            name = self.links[link] + name.removeprefix(link)
        return None
