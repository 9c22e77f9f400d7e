"""Reads Electron's asar archives.

An archive starts with four little-endian 32-bit numbers: 4, the header's size, the size of the header's payload, and
the length of the JSON. A JSON tree of entries follows, and then the files' bytes. Offsets in the tree count from the
end of the header.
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

# This limit bounds the memory used. A real header has about 300 bytes for each file.
_MAX_HEADER_BYTES = 128 << 20
_PREFIX = struct.Struct("<4I")
# Linux also follows at most 40 symlinks in one path.
_MAX_SYMLINKS = 40
_BLOCK_BYTES = 1 << 20


class _Integrity(msgspec.Struct):
    algorithm: str
    hash: str


class _HeaderEntry(msgspec.Struct):
    files: dict[str, "_HeaderEntry"] | None = None
    link: str | None = None
    size: int | None = None
    offset: str | None = None
    unpacked: bool = False
    integrity: _Integrity | None = None


@dataclass(frozen=True)
class AsarEntry:
    size: int
    start: int | None
    """This is the file's offset in the archive, or None if the file is unpacked beside the archive."""
    sha256: str | None


class Asar:
    """Reads one asar archive.

    Opening it raises `Failed` if the header is cut short or corrupt. Call `verify` to check the files' contents too.
    """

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

    def _cut_short(self, needed: int, what: str) -> Failed:
        return Failed(f"{self.path.name} is cut short: it has {plural(self._size, 'byte')}, and {what} {needed:,}")

    def _read_header(self) -> tuple[_HeaderEntry, int]:
        if self._size < _PREFIX.size:
            raise self._cut_short(_PREFIX.size, "an asar needs at least")
        with self.path.open("rb") as file:
            four, header_size, payload_size, length = _PREFIX.unpack(file.read(_PREFIX.size))
            if four != 4 or not length + 8 <= payload_size + 4 <= header_size:
                raise self._corrupt("it does not begin with an asar header")
            if 8 + header_size > self._size:
                raise self._cut_short(8 + header_size, "its header alone needs")
            if length > _MAX_HEADER_BYTES:
                raise Unknown(f"the header of {self.path.name} is past the limit of {show_size(_MAX_HEADER_BYTES)}")
            try:
                root = msgspec.convert(json.loads(file.read(length)), _HeaderEntry)
            except (ValueError, msgspec.ValidationError, RecursionError) as error:
                raise self._corrupt(f"its header is not a JSON tree of files ({error})") from None
        if root.files is None:
            raise self._corrupt("its header lists no files")
        return root, 8 + header_size

    def _entry(self, name: str, node: _HeaderEntry, data_start: int) -> AsarEntry:
        offset = node.offset or ""
        if node.size is None or node.size < 0 or not (node.unpacked or (offset.isdecimal() and len(offset) < 20)):
            raise self._corrupt(f"{name} has no valid size and offset")
        sha256 = node.integrity.hash if node.integrity and node.integrity.algorithm == "SHA256" else None
        return AsarEntry(node.size, None if node.unpacked else data_start + int(offset), sha256)

    def verify(self) -> int:
        """Raise `Failed` if a packed file is cut short or does not match its hash. Return how many have a hash."""
        packed = {name: (entry.start, entry) for name, entry in self.files.items() if entry.start is not None}
        end = max((start + entry.size for start, entry in packed.values()), default=0)
        if end > self._size:
            raise self._cut_short(end, "its files need")
        hashes = {name: entry.sha256 for name, (_, entry) in packed.items() if entry.sha256}
        if changed := sorted(name for name, sha256 in hashes.items() if self._hash(name) != sha256):
            raise self._corrupt(f"the SHA-256 in its header does not match {some(changed)}")
        return len(hashes)

    def _hash(self, name: str) -> str:
        digest = hashlib.sha256()
        for block in self._blocks(name, self.files[name].size):
            digest.update(block)
        return digest.hexdigest()

    def _blocks(self, name: str, max_bytes: int) -> Iterator[bytes]:
        entry = self.files[name]
        left = max_bytes if entry.start is None else min(max_bytes, entry.size)
        with (self.unpacked / name if entry.start is None else self.path).open("rb") as file:
            file.seek(min(entry.start or 0, self._size))
            while block := file.read(min(left, _BLOCK_BYTES)):
                left -= len(block)
                yield block

    def read(self, name: str, max_bytes: int) -> bytes:
        """Return at most `max_bytes` bytes from the start of a file in the archive."""
        return b"".join(self._blocks(name, max_bytes))

    def find(self, name: str) -> str | None:
        """Follow the archive's symlinks, and return the name of the file that the path leads to, if there is one."""
        for _ in range(_MAX_SYMLINKS):
            name = posixpath.normpath(name)
            link = next((each for each in self.links if f"{name}/".startswith(f"{each}/")), None)
            if link is None:
                return name if name in self.files else None
            name = self.links[link] + name.removeprefix(link)
        return None
