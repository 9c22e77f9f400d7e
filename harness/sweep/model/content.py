"""Every version of every file's bytes. Memory holds only digests; the bytes lie in one store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from hashlib import sha1
from itertools import takewhile
from typing import NamedTuple

from harness.sweep.model.trie import Trie

BLOCK = 1 << 13
_ZEROS = bytes(BLOCK)

Read = Callable[[int, int], bytes]
"""Takes a length and an offset, as `os.pread` does."""


def weigh(data: bytes) -> int:
    """Digests are combined by XOR, so that a change to one part costs only that part."""
    return int.from_bytes(sha1(data, usedforsecurity=False).digest())


class Block(NamedTuple):
    weight: int
    at: int
    length: int
    """Without its trailing zeros."""


class Content(NamedTuple):
    size: int
    weight: int
    blocks: Trie[Block]
    """A block of zeros is absent."""

    @property
    def key(self) -> tuple[int, int]:
        """Equal for equal bytes, however they came to be."""
        return self.size, self.weight


EMPTY = Content(0, 0, Trie())


def trimmed(data: bytes) -> bytes:
    return b"" if data == _ZEROS else data.rstrip(b"\0")


def block_weight(index: int, data: bytes) -> int:
    return weigh(b"%d:%b" % (index, data)) if data else 0


def _blocks_within(content: Content, start: int, end: int) -> Iterator[int]:
    return takewhile(lambda index: index * BLOCK < end, (index for index, _ in content.blocks.items(start // BLOCK)))


class Store(ABC):
    """Edits contents. A subclass keeps the bytes; it only ever adds to them."""

    @abstractmethod
    def read(self, block: Block | None) -> bytes: ...

    @abstractmethod
    def keep(self, data: bytes) -> int:
        """Returns the position that a `Block` finds it at."""

    def put_block(self, content: Content, index: int, data: bytes) -> Content:
        data, old = trimmed(data), content.blocks.get(index)
        weight, old_weight = block_weight(index, data), old.weight if old else 0
        if weight == old_weight:
            return content
        block = Block(weight, self.keep(data), len(data)) if data else None
        return Content(content.size, content.weight ^ old_weight ^ weight, content.blocks.set(index, block))

    def write(self, content: Content, offset: int, length: int, read: Read) -> Content:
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
        """With that range as another version of the file has it, or zeros where it has none. The size stays."""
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
