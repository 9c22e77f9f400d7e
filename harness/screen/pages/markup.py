"""Reads the HTML that a document was made from, to tell whether its scripts have changed what it shows."""

import binascii
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import unquote_to_bytes

from harness.screen.pages.documents import FrameDocument
from harness.screen.pages.sources import load_text
from harness.screen.pages.tasks import CallRefused, Questions, answer

_NOT_SHOWN = ("script", "style", "title")
_IMPLIED = ("<tbody.", "<tr.", "<p.")
"""The elements that a browser's parser may add although the HTML does not name them, as `_Marks` records them."""


class _Marks(HTMLParser):
    """Collects the texts of an HTML source, and the tag and classes of each element.

    `survey.js` collects the same from the live page, so that the two can be compared.
    """

    def __init__(self) -> None:
        super().__init__()
        self.marks = set(_IMPLIED)
        self._is_shown = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.marks.add(_without_spaces(f"<{tag}.{dict(attrs).get('class') or ''}"))
        self._is_shown = tag not in _NOT_SHOWN

    def handle_endtag(self, tag: str) -> None:
        self._is_shown = True

    def handle_data(self, data: str) -> None:
        if self._is_shown:
            self.marks.add(_without_spaces(data))


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def is_taken_over(document: FrameDocument, url: str, encoding: str, marks: list[str]) -> Questions[bool | None]:
    """Return whether scripts have added content to the page, by comparing the live page with its HTML source.

    `marks` lists the texts and elements of the live page. Return None if the source cannot be fetched.
    """
    known, key = document.target.marks_of_html, (document.frame, url.partition("#")[0])
    if key not in known:
        try:
            parser = _Marks()
            parser.feed((yield from _html_of(document, key[1], encoding)))
            parser.close()
            known[key] = parser.marks
        except (CallRefused, OSError, ValueError, LookupError, AssertionError):  # HTMLParser asserts on odd markup.
            known[key] = None
    first = known[key]
    return None if first is None else not first.issuperset(map(_without_spaces, marks))


def _html_of(document: FrameDocument, url: str, encoding: str) -> Questions[str]:
    """Return the document's HTML from Chromium's cache. Request it again only if the cache does not have it."""
    with suppress(CallRefused):
        cached = yield from answer(document.target.call("Page.getResourceContent", frameId=document.frame, url=url))
        if cached["content"] and not cached["base64Encoded"]:
            return str(cached["content"])
    if url.startswith("data:"):
        kind, _, data = url.partition(",")
        content = binascii.a2b_base64(data) if kind.endswith("base64") else unquote_to_bytes(data)
        return content.decode(encoding, "replace")
    return (yield from load_text(document.target, url, encoding))
