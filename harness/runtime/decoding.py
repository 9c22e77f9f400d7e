"""Decides whether "the text is not there" may be believed of bytes that we read as UTF-8.

No other encoding is ever guessed, so a match always counts, and only an absence is in doubt:

| the bytes | an absence is |
|---|---|
| UTF-8, with or without a BOM | an answer |
| spaced out with NULs, or after a BOM of UTF-16 or UTF-32 | UNKNOWN |
| other text that is not UTF-8 | an answer if only ASCII was looked for, which such encodings share; else UNKNOWN |
| not UTF-8, and with control characters: binary, or damaged | a failure that `not` does not turn into a pass |
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from harness.errors import Failed, Inconclusive, Unknown

_SPACED_OUT = re.compile(rb"[ -~]\0{1,3}[ -~]\0{1,3}[ -~]\0{1,3}[ -~]")
"""Matches four ASCII characters in UTF-16 or UTF-32. Fewer would often occur by chance in binary data."""
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL = re.compile(rb"[\0-\x06\x0e-\x1a\x1c-\x1f]")
"""Matches the control characters that text has no use for: all but white space, bell, backspace and escape."""


class Decoding:
    """Notes whether a stream of bytes, which is given in pieces, is UTF-8."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._is_begun = self._is_wide = self._is_invalid = self._has_controls = self._has_multibyte = False

    def add(self, data: bytes) -> None:
        self._is_wide |= not self._is_begun and data.startswith(_WIDE_BOMS)
        self._is_wide |= b"\0" in data and bool(_SPACED_OUT.search(data))
        self._has_controls = self._has_controls or bool(_CONTROL.search(data))
        self._is_begun = True
        try:
            self._has_multibyte |= not self._decoder.decode(data).isascii()
        except UnicodeDecodeError:
            self._is_invalid = True

    @property
    def is_binary(self) -> bool:
        return self._is_invalid and self._has_controls and not self._is_wide

    def may_hide(self, wanted: str | None) -> bool:
        """Return whether the bytes may hold this text in another encoding. None stands for a whole document."""
        if wanted is None:
            return self._is_wide or self._is_invalid
        # A last character that is cut short may also be a whole one of Latin-1, unless earlier ones were UTF-8.
        has_odd_end = bool(self._decoder.getstate()[0]) and not self._has_multibyte
        return self._is_wide or (not wanted.isascii() and (self._is_invalid or has_odd_end))


def require_decoded(subject: str, blocks: Iterable[bytes], wanted: str | None) -> Decoding:
    """Raise Unknown if the blocks may be text in another encoding that hides `wanted`."""
    decoding = Decoding()
    for block in blocks:
        decoding.add(block)
    if decoding.may_hide(wanted) and not decoding.is_binary:
        raise Unknown(f"{subject} is not UTF-8, so its text cannot be judged; convert it, as with iconv", final=False)
    return decoding


@contextmanager
def doubting_absence(subject: str, blocks: Iterable[bytes], wanted: str | None) -> Iterator[None]:
    """Apply this module's table to a failure in the `with` block. The blocks are read only after a failure."""
    try:
        yield
    except Failed as absence:
        # A document that is binary is not in a text format, whatever it may hold.
        if require_decoded(subject, blocks, wanted).is_binary and wanted is not None:
            raise Inconclusive(absence.message, expected=absence.expected, actual=absence.actual) from None
        raise
