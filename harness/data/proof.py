"""Decides whether what a file holds now proves that data was lost.

A file that is missing, empty or cut short is proof. So is a file of a known format that the format's own reader
rejects. Any other change to a binary file proves nothing, because only the program that owns the file can read it.
"""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

LARGEST_FILE = 64 << 20
"""The most bytes that one file is decompressed to. It is a chosen bound on the memory."""
_MOST_LAYERS = 4
"""The most rounds of decompression. It is a chosen bound, since a file can be made to decompress to itself."""
_REJECTIONS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
"""What the standard library's readers raise for damaged input."""


class Loss(NamedTuple):
    """Something that is wrong with the user's data. If it is not proved, the verdict is UNKNOWN and not FAIL."""

    text: str
    is_proved: bool = True


def worst(losses: Iterable[Loss]) -> list[Loss]:
    """Return the proved losses, or all of them if none is proved."""
    found = list(losses)
    return [loss for loss in found if loss.is_proved] or found


def _read_stream(opener: Callable[[io.BytesIO], io.BufferedIOBase], content: bytes) -> bytes:
    with opener(io.BytesIO(content)) as stream:
        return stream.read(LARGEST_FILE)


def _inflate(content: bytes) -> bytes:
    stream = zlib.decompressobj()
    inflated = stream.decompress(content, LARGEST_FILE)
    if not (stream.eof or stream.unconsumed_tail):
        raise EOFError
    return inflated


def _unzip(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        # Neither an encrypted member (bit 0 of its flags) nor a rare method of compression is damage.
        if any(each.flag_bits & 1 for each in members) or sum(each.file_size for each in members) > LARGEST_FILE:
            return content
        try:
            return b"\n\0".join(map(archive.read, members))
        except NotImplementedError:
            return content


_READERS: dict[bytes, tuple[str, Callable[[bytes], bytes]]] = {
    b"\x1f\x8b\x08": ("gzip", partial(_read_stream, gzip.open)),
    b"BZh": ("bzip2", partial(_read_stream, bz2.open)),
    b"\xfd7zXZ\0": ("xz", partial(_read_stream, lzma.open)),
    b"PK\x03\x04": ("zip", _unzip),
    **dict.fromkeys((b"x\x01", b"x^", b"x\x9c", b"x\xda"), ("zlib", _inflate)),
}
"""The name and the reader of each compressed format, by the bytes with which the format's files begin."""


class Opened(NamedTuple):
    format: str
    """The name of the known format whose reader accepts the whole file, or "" if there is none."""
    content: bytes
    """The content after decompression. It is the file's own bytes if they are not compressed, or are damaged."""


def opened(content: bytes) -> Opened:
    """Read the bytes with the reader of the known format that they begin like."""
    try:
        for magic, (name, read) in _READERS.items():
            if content.startswith(magic):
                return Opened(name, read(content))
        is_json = content.lstrip()[:1] in (b"{", b"[") and json.loads(content) is not None
    except _REJECTIONS:
        is_json = False
    return Opened("JSON" if is_json else "", content)


def layers(content: bytes) -> list[bytes]:
    """Return the content, followed by what each round of decompression makes of it."""
    found = [content]
    while len(found) <= _MOST_LAYERS and (inner := opened(found[-1]).content) is not found[-1]:
        if len(inner) >= LARGEST_FILE:  # Only its beginning was read, so the file may be cut further on.
            break
        found.append(inner)
    return found


def pieces_of(content: bytes) -> set[str]:
    """Return what can be recognised in a file of any format: the lines and words of a text, or else legible words.

    A line ends with a newline, and a word does not.
    """
    plain = layers(content)[-1].replace(b"\0", b"\n")  # A power cut can leave zeros in a text.
    if not is_text(plain):
        return {word.decode() for word in re.findall(rb"[A-Za-z]{4,}", plain)}
    text = plain.decode(errors="replace")
    return {f"{line}\n" for line in text.splitlines() if line.strip()} | set(re.findall(r"[^\W_]+", text))


def is_text(content: bytes) -> bool:
    """Return whether the bytes hold none of the control characters from NUL to backspace."""
    return len(content.translate(None, bytes(range(9)))) == len(content)


class Shape(NamedTuple):
    """What all the whole versions of a file have in common. A file that lacks any of it is damaged."""

    shortest: int
    format: str = ""

    @classmethod
    def of(cls, versions: Iterable[bytes]) -> "Shape":
        sizes, formats = zip(*((len(each), opened(each).format) for each in versions), strict=True)
        return cls(min(sizes), formats[0] if len(set(formats)) == 1 else "")

    def damage(self, content: bytes | None) -> str | None:
        """Return the proof that a file with this content is damaged, worded to follow its name, or else None."""
        if content is None:
            return "is missing"
        if self.shortest and not content:
            return "is empty"
        if self.format:
            return None if opened(content).format == self.format else f"is no longer valid {self.format}"
        return f"is cut to {len(content):,} of {self.shortest:,} bytes" if len(content) < self.shortest else None
