"""Looks for a typed sentence, on screen and in the sandbox's files.

Only its letters and digits are compared, and not their case. An editor may start a sentence with a capital, close a
bracket, curl a quote or wrap a line, and a file may escape a space.
"""

import os
import re
from contextlib import suppress

from harness.data.chromium_profile import ChromiumProfiles, FileRole
from harness.runtime.context import Context
from harness.runtime.sandbox.listing import FileFacts
from harness.syntax.reading import typed

# The numbers below are our own choices. No standard or other program fixes them.
_FEWEST_LETTERS = 8
"""A shorter text could be in a field or a file by chance."""
_LONGEST_GAP = 16
"""The most bytes between two words in a file. That leaves room for an escape such as `&nbsp;`, or a tag."""
_LARGEST_FILE = 256 << 20


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _sentence(text: str) -> str:
    if not text.isprintable():
        raise ValueError("the text must be one line without tabs, since Enter may send it and Tab leave the field")
    if len("".join(_words(text))) < _FEWEST_LETTERS:
        raise ValueError(f"{text!r} could be found by chance; give at least {_FEWEST_LETTERS} letters or digits")
    return text


SENTENCE = typed("a line of text", _sentence)


def holds(text: str, sentence: str) -> bool:
    return "".join(_words(sentence)).casefold() in "".join(_words(text)).casefold()


class SentenceOnDisk:
    """Finds the files that hold a sentence as plain text. It reads a file again only if the file has changed."""

    def __init__(self, context: Context, sentence: str) -> None:
        self._context = context
        words = (re.escape(each.encode()) for each in _words(sentence))
        self._pattern = re.compile((b".{0,%d}" % _LONGEST_GAP).join(words), re.IGNORECASE | re.DOTALL)
        self._known: dict[str, tuple[FileFacts, bool]] = {}

    def files(self) -> list[str]:
        """Return the files' names. Chromium's own records, such as its list of open tabs, are not the app's saving."""
        sandbox, listing = self._context.sandbox, self._context.snapshots.scan(content=False)
        for path, facts in listing.items():
            if path not in self._known or self._known[path][0] != facts:
                self._known[path] = facts, self._is_in(path)
        if not (found := [path for path in listing if self._known[path][1]]):
            return []
        inside = {path: os.path.relpath(path, sandbox.root) for path in listing}
        profiles = ChromiumProfiles(inside.values())
        return sorted(sandbox.show(path) for path in found if profiles.role(inside[path]) is not FileRole.HOUSEKEEPING)

    def _is_in(self, path: str) -> bool:
        if os.path.isfile(path) and not os.path.islink(path):
            with suppress(OSError), open(path, "rb") as file:
                # Without its zero bytes, Latin text in UTF-16 reads as it does in UTF-8.
                return bool(self._pattern.search(file.read(_LARGEST_FILE).replace(b"\0", b"")))
        return False
