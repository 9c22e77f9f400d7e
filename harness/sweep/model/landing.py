"""What a file holds when an unsynced change reaches the disk in part, or out of its turn.

The disk gets a sector as it was at some moment. So a write that is lost takes with it the later ones to its sectors,
and one that lands brings the earlier ones along. The file's size lands apart from its data.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

from harness import trace
from harness.sweep.model.content import Content, Store
from harness.sweep.model.filesystem import Node
from harness.sweep.model.operations import Operation

SECTOR = 512
PAGE = 4096
_MOST_PAGES = 4


class Span(NamedTuple):
    start: int
    end: int


class Edit(NamedTuple):
    """One change to a file's content."""

    operation: Operation
    before: Content
    after: Content

    @classmethod
    def at(cls, node: Node, position: int, operation: Operation) -> "Edit":
        return cls(operation, node.version(position), node.version(position + 1))

    @property
    def bytes_changed(self) -> Span:
        operation, sizes = self.operation, (self.before.size, self.after.size)
        if operation.kind == trace.WRITE:
            return Span(operation.number, operation.number + operation.length)
        return Span(min(sizes) if operation.kind == trace.TRUNCATE else 0, max(sizes))

    @property
    def sectors(self) -> Span:
        start, end = self.bytes_changed
        return Span(start // SECTOR * SECTOR, -(-end // SECTOR) * SECTOR)

    def pieces(self, draw: random.Random) -> Iterator[Span]:
        """The parts of a write to lose alone: its pages, or of many the ends and two more; and its halves."""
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
        """A later content of the file, without this change or that part of it. A size that it added stays."""
        if self.operation.kind != trace.TRUNCATE:
            return store.graft(content, self.before, *(part or self.sectors))
        if self.before.size <= max(content.size, self.after.size):
            return content
        rewritten = content.size if content.key == self.after.key else -(-content.size // SECTOR) * SECTOR
        return store.graft(content._replace(size=self.before.size), self.before, rewritten, self.before.size)

    def landed_on(self, content: Content, store: Store) -> Content:
        """An earlier content of the file, with this change alone."""
        if self.operation.kind != trace.WRITE:
            return store.graft(store.truncate(content, self.after.size), self.after, *self.sectors)
        size = self.after.size if self.bytes_changed.end > content.size else content.size
        return store.graft(content._replace(size=size), self.after, *self.sectors)
