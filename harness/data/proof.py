"""Decides whether what a file holds now proves that data was lost.

A file that is missing, empty or cut short is proof. So is a file of a known format that the format's own reader
rejects. Any other change to a binary file proves nothing, because only the program that owns the file can read it.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from harness.data.known import is_text, layers, opened
from harness.errors import Aspect, Failed, Unknown
from harness.record.verdict import Verdict

MOST_NAMED = 20
"""The most files that one message names, so that it stays readable."""


class Loss(NamedTuple):
    """Something that is wrong with the user's data. If it is not proved, the verdict is UNKNOWN and not FAIL."""

    text: str
    is_proved: bool = True

    @property
    def verdict(self) -> Verdict:
        return Verdict.FAIL if self.is_proved else Verdict.UNKNOWN

    def problem(self, advice: str, error: str | None = None, of: Iterable["Loss"] = ()) -> Failed | Unknown:
        """Return the exception that reports this loss. `advice` says what would settle it, if it is not proved.

        `of` lists all the losses that were seen. Each proved loss becomes a separate part of the failure, so that a
        loss which the user has accepted cannot hide a new one.
        """
        parts = [Aspect("", each.text, way=each.text) for each in of if each.is_proved]
        return Failed(self.text, actual=error, parts=parts) if self.is_proved else Unknown(f"{self.text}; {advice}")


def worst(losses: Iterable[Loss]) -> list[Loss]:
    """Return the proved losses, or all of them if none is proved."""
    found = list(losses)
    return [loss for loss in found if loss.is_proved] or found


def listed(losses: Iterable[Loss]) -> str:
    texts = list(dict.fromkeys(loss.text for loss in losses))
    return ", ".join(texts[:MOST_NAMED]) + (f" and {len(texts) - MOST_NAMED:,} more" if texts[MOST_NAMED:] else "")


def pieces_of(content: bytes) -> set[str]:
    """Return the lines and words of a text file, or the readable words of a binary file, after any decompression.

    A line ends with a newline, and a word does not.
    """
    plain = layers(content)[-1]
    if b"\n" in plain:  # A power cut can leave zeros among the lines of a text.
        plain = plain.replace(b"\0", b"\n")
    if not is_text(plain):
        return {word.decode() for word in re.findall(rb"[A-Za-z]{4,}", plain)}
    text = plain.decode(errors="replace")
    return {f"{line}\n" for line in text.splitlines() if line.strip()} | set(re.findall(r"[^\W_]+", text))


class Shape(NamedTuple):
    """What all the whole versions of a file have in common. A file that lacks any of it is damaged."""

    shortest: int
    format: str = ""

    @classmethod
    def of(cls, versions: Iterable[bytes]) -> "Shape":
        sizes, formats = zip(*((len(each), opened(each).format) for each in versions), strict=True)
        return cls(min(sizes), formats[0] if len(set(formats)) == 1 else "")

    def damage(self, content: bytes | None) -> str | None:
        """Return how a file with this content is damaged, such as "is empty", or None if no damage is proved."""
        return self.damage_to(None if content is None else Shape.of([content]))

    def damage_to(self, found: "Shape | None") -> str | None:
        """Do as `damage` does, for a file of which only the length and the format are known."""
        if not found:
            return "is missing"
        if self.shortest and not found.shortest:
            return "is empty"
        if self.format:
            return None if found.format == self.format else f"is no longer valid {self.format}"
        return f"is cut to {found.shortest:,} of {self.shortest:,} bytes" if found.shortest < self.shortest else None
