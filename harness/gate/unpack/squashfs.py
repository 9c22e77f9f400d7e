"""Reads the SquashFS 4 image inside an AppImage, without running or mounting anything."""

import lzma
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from harness.gate.unpack.archives import zstd
from harness.gate.unpack.tree import Refused, Tree

MAGIC = b"hsqs"
_SUPERBLOCK = struct.Struct("<12xI4xH10xQQ16xQQQ")
_DECOMPRESSORS: dict[int, Callable[[], Any]] = {
    1: zlib.decompressobj,
    4: lzma.LZMADecompressor,
    6: zstd.ZstdDecompressor,
}
_FOLDER, _FILE, _LINK, _LARGE_FOLDER, _LARGE_FILE, _LARGE_LINK = 1, 2, 3, 8, 9, 10
_METADATA_BLOCK = 8192
_LARGEST_BLOCK = 1 << 20
_STORED_METADATA, _STORED_DATA = 1 << 15, 1 << 24
_NO_FRAGMENT = 0xFFFFFFFF
_FRAGMENTS_PER_BLOCK = 512


class _Cursor:
    """Reads on through a run of metadata blocks."""

    def __init__(self, image: "SquashImage", block: int, skip: int) -> None:
        self._image, self._next, self._held = image, block, b""
        self.read(skip)

    def read(self, size: int) -> bytes:
        while len(self._held) < size:
            content, self._next = self._image.metadata(self._next)
            self._held += content
        taken, self._held = self._held[:size], self._held[size:]
        return taken

    def take(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))


class SquashImage:
    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file, self._start = file, start
        fields = _SUPERBLOCK.unpack(self._read(0, _SUPERBLOCK.size))
        self._block_size, compression, self._root, used, self._inodes, self._folders, self._fragments = fields
        if not 0 < self._block_size <= _LARGEST_BLOCK:
            raise ValueError("its SquashFS header is damaged")
        if compression not in _DECOMPRESSORS:
            raise Refused("its SquashFS compression is not gzip, xz or zstd; gate its extracted folder")
        self._decompressor = _DECOMPRESSORS[compression]
        self._read(used - 1, 1)
        self._metadata: dict[int, tuple[bytes, int]] = {}
        self._last_fragment = _NO_FRAGMENT, b""

    def _read(self, at: int, size: int) -> bytes:
        self._file.seek(self._start + at)
        content = self._file.read(size)
        if len(content) < size:
            raise EOFError("its SquashFS image ends early")
        return content

    def _block(self, at: int, header: int, stored: int, most: int) -> bytes:
        content = self._read(at, header % stored)
        return content if header & stored else bytes(self._decompressor().decompress(content, most + 1))

    def metadata(self, at: int) -> tuple[bytes, int]:
        """A block, and where the next begins."""
        if at not in self._metadata:
            header = int.from_bytes(self._read(at, 2), "little")
            content = self._block(at + 2, header, _STORED_METADATA, _METADATA_BLOCK)
            self._metadata[at] = content, at + 2 + header % _STORED_METADATA
        return self._metadata[at]

    def _fragment(self, index: int) -> bytes:
        """A block that holds the ends of several files."""
        if self._last_fragment[0] != index:
            block, slot = divmod(index, _FRAGMENTS_PER_BLOCK)
            table = int.from_bytes(self._read(self._fragments + 8 * block, 8), "little")
            at, header = _Cursor(self, table, 16 * slot).take("<QI")
            self._last_fragment = index, self._block(at, header, _STORED_DATA, self._block_size)
        return self._last_fragment[1]

    def _content(self, inode: _Cursor, at: int, size: int, fragment: int, offset: int) -> Iterator[bytes]:
        tail = 0 if fragment == _NO_FRAGMENT else size % self._block_size
        for done in range(0, size - tail, self._block_size):
            (header,) = inode.take("<I")
            length = min(self._block_size, size - done)
            yield self._block(at, header, _STORED_DATA, length) if header else bytes(length)
            at += header % _STORED_DATA
        if tail:
            yield self._fragment(fragment)[offset : offset + tail]

    def _children(self, block: int, offset: int, size: int) -> Iterator[tuple[str, int]]:
        left = size - 3  # the size counts `.` and `..`, which are not stored
        if left <= 0:
            return
        listing = _Cursor(self, self._folders + block, offset)
        while left > 0:
            more, inode_block = listing.take("<II4x")
            left -= 12
            for _ in range(more + 1):
                inode_offset, length = listing.take("<H4xH")
                yield os.fsdecode(listing.read(length + 1)), inode_block << 16 | inode_offset
                left -= 9 + length

    def read_into(self, tree: Tree) -> None:
        pending, folders = [(".", self._root)], set()
        while pending:
            name, reference = pending.pop()
            inode = _Cursor(self, self._inodes + (reference >> 16), reference & 0xFFFF)
            kind, mode = inode.take("<HH12x")
            if kind in (_FOLDER, _LARGE_FOLDER):
                if reference in folders:
                    raise ValueError(f"the folder {name} holds itself")
                folders.add(reference)
                if kind == _FOLDER:
                    block, size, offset = inode.take("<I4xHH")
                else:
                    size, block, offset = inode.take("<4xII6xH")
                tree.add_folder(name, mode)
                pending += [(f"{name}/{child}", where) for child, where in self._children(block, offset, size)]
            elif kind in (_FILE, _LARGE_FILE):
                if kind == _FILE:
                    at, fragment, offset, size = inode.take("<IIII")
                else:
                    at, size, fragment, offset = inode.take("<QQ12xII4x")
                tree.add_file(name, size, mode, self._content(inode, at, size, fragment, offset))
            elif kind in (_LINK, _LARGE_LINK):
                (length,) = inode.take("<4xI")
                tree.add_link(name, os.fsdecode(inode.read(min(length, _METADATA_BLOCK))))
