"""Describes a fault that the relay applies to traffic, and counts how often it took effect."""

import re
import time
from dataclasses import dataclass

DROP, DELAY, CUT, SILENCE, HEAL = KINDS = "drop", "delay", "cut", "silence", "heal"
CLIENT, SERVER = SIDES = "client", "server"
_QUOTED = 200
"""How many bytes of the first affected message are kept for the report."""


@dataclass(eq=False)
class Disruption:
    kind: str
    matching: str | None = None
    towards: str | None = None
    count: int | None = None
    seconds: float = 0
    spare_new: bool = False
    counts_connections: bool = False
    """Whether each open connection counts as a hit when a silence begins, even if nothing is sent on it afterwards."""

    hits: int = 0
    """How many messages were dropped, delayed or withheld, or how many connections were cut."""
    first_at: float | None = None
    first: str = ""
    began_at: float | None = None
    """The time at which a cut or a silence began, or None if it has not begun."""

    def applies(self, towards: str, opened_at: float) -> bool:
        """Return whether the disruption affects traffic in this direction, on a connection opened at that time."""
        is_spared = self.spare_new and self.began_at is not None and opened_at > self.began_at
        is_this_way = self.towards in (None, towards) or (self.kind == CUT and self.began_at is not None)
        return is_this_way and self.hits != self.count and not is_spared

    def matches(self, message: bytes | None) -> bool:
        if not self.matching:
            return True
        if message is None:
            return False
        text = message.decode(errors="replace")
        # Also try the text with LF in place of CRLF, because `$` does not match before the CR.
        return any(re.search(self.matching, each, re.MULTILINE) for each in {text, text.replace("\r\n", "\n")})

    def hit(self, message: bytes | None) -> None:
        """Count one affected message or connection, and remember the first for the report."""
        self.hits += 1
        if self.first_at is None:
            self.first_at = time.monotonic()
            self.first = " ".join((message or b"")[:_QUOTED].decode(errors="replace").split())
