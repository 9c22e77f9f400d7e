"""Represents the content of a file as an immutable list of blocks.

Only the digest and position of each block are held in memory. The bytes are kept in a `Store`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from hashlib import sha1
from itertools import takewhile
from typing import NamedTuple

from harness.sweep.model.trie import Trie

BLOCK = 1 << 13
"""The size of a block in bytes. It is a multiple of the page size, and otherwise a free choice."""
_ZEROS = bytes(BLOCK)

Read = Callable[[int, int], bytes]
"""A function that takes a length and an offset, as `os.pread` does, and returns those bytes."""


def weigh(data: bytes) -> int:
    """Return the SHA-1 digest of the bytes as an integer, which this package calls a weight.

    The weight of a file or an image is the XOR of the weights of its parts, so it is cheap to update when one part
    changes.
    """
    return int.from_bytes(sha1(data, usedforsecurity=False).digest())


class Block(NamedTuple):
    """One block of a file: its digest, and where its bytes are in the store."""

    weight: int
    at: int
    length: int
    """The number of bytes in the store. Trailing zeros are not stored."""


class Content(NamedTuple):
    """One version of a file's bytes."""

    size: int
    weight: int
    blocks: Trie[Block]
    """The blocks by their index in the file. A block that holds only zeros is left out."""

    @property
    def key(self) -> tuple[int, int]:
        """A value that is equal for two contents if their bytes are equal, whichever writes made them."""
        return self.size, self.weight


EMPTY = Content(0, 0, Trie())


def trimmed(data: bytes) -> bytes:
    """Return the bytes without their trailing zeros."""
    return b"" if data == _ZEROS else data.rstrip(b"\0")


def block_weight(index: int, data: bytes) -> int:
    return weigh(b"%d:%b" % (index, data)) if data else 0


def _blocks_within(content: Content, start: int, end: int) -> Iterator[int]:
    """Return the indexes of the stored blocks that overlap the byte range from `start` to `end`."""
    return takewhile(lambda index: index * BLOCK < end, (index for index, _ in content.blocks.items(start // BLOCK)))


class Store(ABC):
    """Makes edited versions of file contents. A subclass keeps the bytes, and never changes or removes any."""

    @abstractmethod
    def read(self, block: Block | None) -> bytes: ...

    @abstractmethod
    def keep(self, data: bytes) -> int:
        """Add the bytes to the store, and return their position there."""

    def put_block(self, content: Content, index: int, data: bytes) -> Content:
        """Return the content with the block at `index` replaced by `data`. The size does not change."""
        data, old = trimmed(data), content.blocks.get(index)
        weight, old_weight = block_weight(index, data), old.weight if old else 0
        if weight == old_weight:
            return content
        block = Block(weight, self.keep(data), len(data)) if data else None
        return Content(content.size, content.weight ^ old_weight ^ weight, content.blocks.set(index, block))

    def write(self, content: Content, offset: int, length: int, read: Read) -> Content:
        """Return the content after a write of `length` bytes at `offset`. `read` supplies the written bytes."""
        at, end = offset, offset + length
        while at < end:
            index, within = divmod(at, BLOCK)
            data = read(min(BLOCK - within, end - at), at - offset)
            at += len(data)
            if len(data) < BLOCK:
                old = self.read(content.blocks.get(index))
                data = old[:within].ljust(within, b"\0") + data + old[within + len(data) :]
            content = self.put_block(content, index, data)
        return content._replace(size=max(content.size, end))

    def graft(self, content: Content, source: Content, start: int, end: int) -> Content:
        """Return `content` with the bytes from `start` to `end` copied from `source`, another version of the file.

        Bytes past the end of `source` count as zeros. The size does not change.
        """
        end = min(end, content.size)
        held = (index for each in (content, source) for index in _blocks_within(each, start, end))
        for index in sorted(set(held)):
            ours, theirs = content.blocks.get(index), source.blocks.get(index)
            first, last = max(start - index * BLOCK, 0), min(end - index * BLOCK, BLOCK)
            if last - first == BLOCK:
                weight = content.weight ^ (ours.weight if ours else 0) ^ (theirs.weight if theirs else 0)
                content = Content(content.size, weight, content.blocks.set(index, theirs))
            elif first < last and ours != theirs:
                old, new = self.read(ours).ljust(last, b"\0"), self.read(theirs).ljust(last, b"\0")
                content = self.put_block(content, index, old[:first] + new[first:last] + old[last:])
        return content

    def truncate(self, content: Content, size: int) -> Content:
        if not size:
            return EMPTY
        for index, block in list(content.blocks.items(size // BLOCK)):
            kept = size - index * BLOCK
            content = self.put_block(content, index, self.read(block)[:kept] if kept > 0 else b"")
        return content._replace(size=size)
