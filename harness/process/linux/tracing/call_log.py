"""A list of what a traced command's calls have named.

It is a file of entries that end in NUL: one of the letters in `harness.process.wire`, then a text.
"""

import os


class CallLog:
    def __init__(self, path: str) -> None:
        self._path = path
        self._listed: set[str] = set()
        self.lost: str | None = None

    def note(self, letter: str, text: str) -> None:
        entry = letter + text
        if entry not in self._listed:
            self._listed.add(entry)
            try:
                with open(self._path, "ab") as file:
                    file.write(os.fsencode(entry) + b"\0")
            except OSError as error:
                self.lost = error.strerror
