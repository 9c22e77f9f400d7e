"""Computes what a file holds when an unsynced write reaches the disk only in part, or out of order.

The disk receives each sector as it was at some moment. So if a write is lost, later writes to the same sectors are lost
too, and if a write is kept, earlier writes to those sectors are kept too. The file's size reaches the disk separately
from its data.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

from harness import trace
from harness.sweep.model.content import Content, Store
from harness.sweep.model.filesystem import Node
from harness.sweep.model.operations import Operation

SECTOR = 512
"""The smallest unit, in bytes, that a disk writes atomically."""
PAGE = 4096
"""The size of a page in the kernel's cache on most systems, in bytes."""
_MOST_PAGES = 4
"""The most pages of one write that each get a state in which only that page is lost.

They are the first page, the last, and two that are chosen at random.
"""


class Span(NamedTuple):
    """A range of bytes in a file. `end` is not included."""

    start: int
    end: int


class Edit(NamedTuple):
    """One change to a file's content."""

    operation: Operation
    before: Content
    after: Content

    @classmethod
    def at(cls, node: Node, position: int, operation: Operation) -> "Edit":
        """Return the edit that is at this position among the file's unsynced changes."""
        return cls(operation, node.version(position), node.version(position + 1))

    @property
    def bytes_changed(self) -> Span:
        operation, sizes = self.operation, (self.before.size, self.after.size)
        if operation.kind == trace.WRITE:
            return Span(operation.number, operation.number + operation.length)
        return Span(min(sizes) if operation.kind == trace.TRUNCATE else 0, max(sizes))

    @property
    def sectors(self) -> Span:
        """The changed bytes, widened to whole sectors."""
        start, end = self.bytes_changed
        return Span(start // SECTOR * SECTOR, -(-end // SECTOR) * SECTOR)

    def pieces(self, draw: random.Random) -> Iterator[Span]:
        """Yield the parts of a write to lose one at a time: up to four of its pages, and its two halves."""
        start, end = self.sectors
        if self.operation.kind == trace.TRUNCATE or end - start <= SECTOR:
            return
        pages = range(start // PAGE * PAGE, end, PAGE)
        chosen = pages if len(pages) <= _MOST_PAGES else [pages[0], *draw.sample(pages[1:-1], 2), pages[-1]]
        for page in chosen if len(pages) > 1 else []:
            yield Span(max(page, start), min(page + PAGE, end))
        middle = (start + end) // 2 // SECTOR * SECTOR
        yield from (Span(start, middle), Span(middle, end))

    def lost_from(self, content: Content, store: Store, part: Span | None = None) -> Content:
        """Return a later content of the file with this edit undone, or with only `part` of it undone.

        If the edit made the file longer, the file keeps that length, and the lost bytes read as zeros.
        """
        if self.operation.kind != trace.TRUNCATE:
            return store.graft(content, self.before, *(part or self.sectors))
        if self.before.size <= max(content.size, self.after.size):
            return content
        rewritten = content.size if content.key == self.after.key else -(-content.size // SECTOR) * SECTOR
        return store.graft(content._replace(size=self.before.size), self.before, rewritten, self.before.size)

    def landed_on(self, content: Content, store: Store) -> Content:
        """Return an earlier content of the file with this edit applied, but none of the edits in between."""
        if self.operation.kind != trace.WRITE:
            return store.graft(store.truncate(content, self.after.size), self.after, *self.sectors)
        size = self.after.size if self.bytes_changed.end > content.size else content.size
        return store.graft(content._replace(size=size), self.after, *self.sectors)
