"""Reads the SquashFS 4 image inside an AppImage, without running or mounting anything.

An image has a superblock, the files' data blocks, and tables of inodes, folder listings and fragments. The tables are
stored as runs of compressed metadata blocks. A fragment is a data block that holds the ends of several files. The
layouts and constants here are those of Linux's `fs/squashfs/squashfs_fs.h`.

No existing library is suitable. dissect.squashfs is under the AGPL, and PySquashfsImage decompresses a block with no
limit on its size. The program `unsquashfs` is missing from most machines.
"""

import lzma
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from harness.gate.unpack.archives import zstd
from harness.gate.unpack.writer import MAX_PATH_BYTES, BuildWriter, CannotUnpack

MAGIC = b"hsqs"
_SUPERBLOCK = struct.Struct("<12xI4xH10xQQ16xQQQ")
_DECOMPRESSORS: dict[int, Callable[[], Any]] = {
    1: zlib.decompressobj,
    4: lzma.LZMADecompressor,
    6: zstd.ZstdDecompressor,
}
_FOLDER, _FILE, _SYMLINK, _EXTENDED_FOLDER, _EXTENDED_FILE, _EXTENDED_SYMLINK = 1, 2, 3, 8, 9, 10
_METADATA_BLOCK_BYTES, _MAX_DATA_BLOCK_BYTES = 8192, 1 << 20
_PLAIN_METADATA, _PLAIN_DATA = 1 << 15, 1 << 24
"""A block's header has this bit set if the block is not compressed. The lower bits give the block's stored size."""
_NO_FRAGMENT = 0xFFFFFFFF
_FRAGMENT_ENTRY_BYTES = 16


class _TableReader:
    """Reads a table from a given place onwards, across the borders of its metadata blocks."""

    def __init__(self, image: "SquashImage", block: int, offset: int) -> None:
        self._image, self._next_block, self._unread = image, block, b""
        self.read(offset)

    def read(self, size: int) -> bytes:
        while len(self._unread) < size:
            content, self._next_block = self._image.metadata_block(self._next_block)
            self._unread += content
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))


class SquashImage:
    """Reads the image that starts `start` bytes into the file."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file, self._start = file, start
        fields = _SUPERBLOCK.unpack(self._read(0, _SUPERBLOCK.size))
        self._block_size, compression, self._root, image_size, self._inodes, self._listings, self._fragments = fields
        if not 0 < self._block_size <= _MAX_DATA_BLOCK_BYTES:
            raise ValueError("its SquashFS header is damaged")
        if compression not in _DECOMPRESSORS:
            raise CannotUnpack("its SquashFS compression is not gzip, xz or zstd; extract it, and give the folder")
        self._decompressor = _DECOMPRESSORS[compression]
        self._read(image_size - 1, 1)  # Reading the last byte now refuses a truncated image before any file is written.
        self._metadata: dict[int, tuple[bytes, int]] = {}
        self._last_fragment = _NO_FRAGMENT, b""

    def _read(self, at: int, size: int) -> bytes:
        self._file.seek(self._start + at)
        if len(content := self._file.read(size)) < size:
            raise EOFError("its SquashFS image ends early")
        return content

    def _block(self, at: int, header: int, plain_bit: int, max_bytes: int) -> bytes:
        content = self._read(at, header % plain_bit)
        return content if header & plain_bit else bytes(self._decompressor().decompress(content, max_bytes + 1))

    def metadata_block(self, at: int) -> tuple[bytes, int]:
        """Return the content of the metadata block at this position, and the position of the next block."""
        if at not in self._metadata:
            header = int.from_bytes(self._read(at, 2), "little")
            content = self._block(at + 2, header, _PLAIN_METADATA, _METADATA_BLOCK_BYTES)
            self._metadata[at] = content, at + 2 + header % _PLAIN_METADATA
        return self._metadata[at]

    def _fragment(self, index: int) -> bytes:
        if self._last_fragment[0] != index:
            block, offset = divmod(index * _FRAGMENT_ENTRY_BYTES, _METADATA_BLOCK_BYTES)
            table = int.from_bytes(self._read(self._fragments + 8 * block, 8), "little")
            at, header = _TableReader(self, table, offset).unpack("<QI")
            self._last_fragment = index, self._block(at, header, _PLAIN_DATA, self._block_size)
        return self._last_fragment[1]

    def _content(self, inode: _TableReader, at: int, size: int, fragment: int, offset: int) -> Iterator[bytes]:
        """Yield a file's blocks, whose headers follow its inode. A header of 0 stands for a block of zeros."""
        tail = 0 if fragment == _NO_FRAGMENT else size % self._block_size
        for done in range(0, size - tail, self._block_size):
            (header,) = inode.unpack("<I")
            length = min(self._block_size, size - done)
            yield self._block(at, header, _PLAIN_DATA, length) if header else bytes(length)
            at += header % _PLAIN_DATA
        if tail:
            yield self._fragment(fragment)[offset : offset + tail]

    def _children(self, block: int, offset: int, size: int) -> Iterator[tuple[str, int]]:
        """Yield the name of each entry in a folder's listing, and the reference to the entry's inode."""
        left = size - 3  # The size counts `.` and `..`, which are not stored.
        if left <= 0:
            return
        listing = _TableReader(self, self._listings + block, offset)
        while left > 0:
            last_index, inode_block = listing.unpack("<II4x")
            left -= 12
            for _ in range(last_index + 1):
                inode_offset, last_byte = listing.unpack("<H4xH")
                yield os.fsdecode(listing.read(last_byte + 1)), inode_block << 16 | inode_offset
                left -= 9 + last_byte

    def read_into(self, writer: BuildWriter) -> None:
        pending, folders = [(".", self._root)], set()
        while pending:
            name, reference = pending.pop()
            inode = _TableReader(self, self._inodes + (reference >> 16), reference & 0xFFFF)
            kind, mode = inode.unpack("<HH12x")
            if kind in (_FOLDER, _EXTENDED_FOLDER):
                if reference in folders:
                    raise ValueError(f"the folder {name} holds itself")
                folders.add(reference)
                if kind == _FOLDER:
                    block, size, offset = inode.unpack("<I4xHH")
                else:
                    size, block, offset = inode.unpack("<4xII6xH")
                writer.add_folder(name, mode)
                pending += [(f"{name}/{child}", where) for child, where in self._children(block, offset, size)]
            elif kind in (_FILE, _EXTENDED_FILE):
                if kind == _FILE:
                    at, fragment, offset, size = inode.unpack("<IIII")
                else:
                    at, size, fragment, offset = inode.unpack("<QQ12xII4x")
                writer.add_file(name, size, mode, self._content(inode, at, size, fragment, offset))
            elif kind in (_SYMLINK, _EXTENDED_SYMLINK):
                (length,) = inode.unpack("<4xI")
                writer.add_symlink(name, os.fsdecode(inode.read(min(length, MAX_PATH_BYTES))))
