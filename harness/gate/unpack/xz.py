"""Decompresses the blocks of an xz stream on several cores. Unpacking a package is mostly decompression.

dpkg-deb and `xz -T` write independent blocks, followed by an index of their sizes. The layout is that of "The .xz File
Format", sections 2 to 4. liblzma still checks each block. A stream with any other layout is not read here, but by
liblzma in the ordinary way.
"""

import io
import lzma
import os
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, NamedTuple

from harness.process.host import host

_MAGIC = b"\xfd7zXZ\0"
_HEADER_BYTES = _FOOTER_BYTES = 12
# These limits bound the memory that is used. The default level of xz makes blocks of 24 MiB.
_MOST_THREADS, _MAX_BLOCK_BYTES, _MAX_INDEX_BYTES = 4, 32 << 20, 1 << 20


class Block(NamedTuple):
    stored_size: int
    size: int


def independent_blocks(file: IO[bytes]) -> list[Block]:
    """Return the file's xz blocks, if they can be decompressed in parallel, and otherwise an empty list.

    The file must be exactly one xz stream, with a valid index and no block larger than `_MAX_BLOCK_BYTES`.
    """
    header, size = file.read(_HEADER_BYTES), file.seek(0, os.SEEK_END)
    index = _read_index(file, header, size) if header.startswith(_MAGIC) else b""
    file.seek(0)
    # The index has a zero byte, the number of blocks, two sizes for each block, padding, and a checksum.
    count, *sizes = [*_numbers(index[1:-4])] or [0]
    pairs = zip(sizes[: 2 * count : 2], sizes[1::2], strict=False)
    blocks = [Block(unpadded + -unpadded % 4, unpacked) for unpadded, unpacked in pairs]
    is_whole = _HEADER_BYTES + sum(block.stored_size for block in blocks) + len(index) + _FOOTER_BYTES == size
    return blocks if is_whole and all(max(block) <= _MAX_BLOCK_BYTES for block in blocks) else []


def _read_index(file: IO[bytes], header: bytes, size: int) -> bytes:
    """Return the index that the stream's footer points to, or nothing if either of the two is damaged."""
    file.seek(max(size - _FOOTER_BYTES, 0))
    footer = file.read(_FOOTER_BYTES)
    fields = footer[4:8] + header[6:8]  # These are the index's length, and the stream's flags.
    length = 4 * (int.from_bytes(fields[:4], "little") + 1)
    if footer != _checksum(fields) + fields + b"YZ" or length > min(_MAX_INDEX_BYTES, size - _FOOTER_BYTES):
        return b""
    file.seek(size - _FOOTER_BYTES - length)
    index = file.read(length)
    return index if index[-4:] == _checksum(index[:-4]) else b""


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def _numbers(content: bytes) -> Iterator[int]:
    """Yield numbers that are stored as seven bits in each byte. The eighth bit says that another byte follows."""
    number = shift = 0
    for byte in content:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80 or shift > 63:
            yield number
            number = shift = 0


class ParallelReader(io.RawIOBase):
    """Reads the decompressed content of the file's blocks in order, while threads work on the next blocks."""

    def __init__(self, file: IO[bytes], blocks: list[Block]) -> None:
        self._file, self._header, self._blocks = file, file.read(_HEADER_BYTES), deque(blocks)
        self._threads = min(host.cores(), _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads)
        self._begun: deque[Future[bytes]] = deque()
        self._unread = io.BytesIO()

    def read(self, size: int = -1) -> bytes:
        while not (content := self._unread.read(size)) and (self._blocks or self._begun):
            while self._blocks and len(self._begun) <= self._threads:
                block = self._blocks.popleft()
                self._begun.append(self._pool.submit(self._decompress, self._file.read(block.stored_size), block.size))
            self._unread = io.BytesIO(self._begun.popleft().result())
        return content

    def _decompress(self, stored: bytes, size: int) -> bytes:
        content = lzma.LZMADecompressor(lzma.FORMAT_XZ).decompress(self._header + stored, size + 1)
        if len(content) != size:
            raise lzma.LZMAError("a block does not have the size that the index states")
        return content

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        super().close()
