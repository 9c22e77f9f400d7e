"""Embeds logs and pictures in the page, up to limits that keep it small enough to attach to a bug report."""

import io
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element

from harness.record.run import Attachment
from harness.report.evidence import inside, locate
from harness.report.page.markup import Content, tag
from harness.units import show_size

_ALL_TEXT = 1 << 20
_ALL_PICTURES = 2 << 20
_TEXT_OF_A_FAILURE = 256 << 10
_TEXT_OF_A_PASS = 16 << 10
_LARGEST_UNSHRUNK = 200 << 10
"""A picture with more bytes than this is scaled down and compressed as JPEG."""
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}


class Embedder:
    """Embeds attachments until the page's size limits are reached. Callers must ask for the most important first."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._text_room, self._picture_room = _ALL_TEXT, _ALL_PICTURES

    def link(self, attachment: Attachment) -> Content:
        """Return a relative link to the attachment, which works only while the page is in the run's folder."""
        path = inside(self._folder, attachment.path)
        if not path:
            return [tag("code", attachment.path), " (not in the run's folder)"]
        return tag("a", tag("code", attachment.path), href=f"./{quote(str(path.relative_to(self._folder.resolve())))}")

    def text(self, attachment: Attachment, *, failed: bool) -> Element | None:
        """Return a text attachment as an element, or None if it cannot be shown. A long text loses its middle."""
        path = locate(self._folder, attachment)
        room = min(self._text_room, _TEXT_OF_A_FAILURE if failed else _TEXT_OF_A_PASS)
        if not path or room < 1024:
            return None
        size = path.stat().st_size
        with path.open("rb") as file:
            if size <= room:
                content = file.read(room)
            else:
                head = file.read(room // 4).rpartition(b"\n")[0]
                file.seek(size - room * 3 // 4)
                tail = file.read(room).split(b"\n", 1)[-1]
                gap = f"\n\n[{show_size(size - len(head) - len(tail))} left out here; {attachment.path} has it]\n\n"
                content = head + gap.encode() + tail
        element = tag("pre.log", content.decode(errors="backslashreplace"), tabindex=0)
        words = element.text or ""
        self._text_room -= len(words.encode()) + 4 * sum(map(words.count, "<>&"))  # Escaping makes the text longer.
        return element

    def picture(self, attachment: Attachment) -> Element | None:
        path = locate(self._folder, attachment)
        if not path or self._picture_room <= 0:
            return None
        content = path.read_bytes() if path.stat().st_size <= _LARGEST_UNSHRUNK else _shrunk(path)
        kind = next((kind for start, kind in _SIGNATURES.items() if content.startswith(start)), None)
        if not kind:
            return None
        encoded = b64encode(content).decode()
        self._picture_room -= len(encoded)
        return tag("img", src=f"data:image/{kind};base64,{encoded}", alt=attachment.title)


def _shrunk(path: Path) -> bytes:
    from PIL import Image

    content = io.BytesIO()
    try:
        with Image.open(path, formats=["PNG", "JPEG"]) as image:
            image.thumbnail((1440, 1440))
            image.convert("RGB").save(content, "JPEG", quality=75)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return b""
    return content.getvalue()
