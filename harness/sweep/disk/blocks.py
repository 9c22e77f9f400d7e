"""Copies file contents between real files and the crash model's store of blocks."""

import os
from collections.abc import Iterator

from harness.process.host import host
from harness.sweep.model.content import BLOCK, EMPTY, Block, Content, Store, block_weight, trimmed

_CHUNK = 1 << 20
"""How many bytes are read in one system call. It must be a multiple of the block size."""


def _blocks_of(file: int) -> Iterator[tuple[int, bytes]]:
    """Yield the index and bytes of each block of an open file, skipping the holes of a sparse file."""
    at = 0
    while True:
        if (data := host.skip_hole(file, at)) is None:
            return
        at = data // BLOCK * BLOCK
        chunk = host.read_at(file, _CHUNK, at)
        for start in range(0, len(chunk), BLOCK):
            yield (at + start) // BLOCK, chunk[start : start + BLOCK]
        at += _CHUNK


def _write(file: int, data: bytes, at: int) -> None:
    while data:
        written = host.write_at(file, data, at)
        data, at = data[written:], at + written


def key_of_file(path: str) -> tuple[int, int]:
    """Return the `Content.key` that a real file would have, without storing its bytes."""
    with open(path, "rb", buffering=0) as file:
        weight = 0
        for index, data in _blocks_of(file.fileno()):
            weight ^= block_weight(index, trimmed(data))
        return os.fstat(file.fileno()).st_size, weight


class FileStore(Store):
    """Keeps all blocks in one append-only file, so a forked worker can read every block stored before the fork."""

    def __init__(self, file: int) -> None:
        self._file = file
        self._end = 0

    def read(self, block: Block | None) -> bytes:
        return host.read_at(self._file, block.length, block.at) if block else b""

    def keep(self, data: bytes) -> int:
        at, self._end = self._end, self._end + len(data)
        _write(self._file, data, at)
        return at

    def load(self, path: str, like: Content = EMPTY) -> Content:
        """Read a real file into the store. Blocks that are the same as in `like` are not stored again."""
        with open(path, "rb", buffering=0) as file:
            content, holes = like._replace(size=os.fstat(file.fileno()).st_size), dict(like.blocks.items())
            for index, data in _blocks_of(file.fileno()):
                content = self.put_block(content, index, data)
                holes.pop(index, None)
        for index in holes:
            content = self.put_block(content, index, b"")
        return content

    def mend(self, file: int, content: Content) -> None:
        """Make an open file hold `content`, whatever it holds now. Only the blocks that differ are written."""
        os.ftruncate(file, content.size)
        blocks = dict(content.blocks.items())
        for index, data in _blocks_of(file):
            if (wanted := self.read(blocks.pop(index, None)).ljust(len(data), b"\0")) != data:
                _write(file, wanted, index * BLOCK)
        for index, block in blocks.items():
            _write(file, self.read(block), index * BLOCK)

    def patch(self, file: int, old: Content, new: Content) -> None:
        """Make an open file that holds `old` hold `new`."""
        for index, was, block in old.blocks.differences(new.blocks):
            if index * BLOCK < new.size:
                _write(file, self.read(block).ljust(was.length if was else 0, b"\0"), index * BLOCK)
        os.ftruncate(file, new.size)
