"""Writes a list of the paths that a traced command has used, with no duplicates.

Each entry in the file is one of the letters in `harness.process.wire`, then a text, then a NUL byte.
"""

import os


class CallLog:
    def __init__(self, path: str) -> None:
        self._path = path
        self._listed: set[str] = set()
        self.lost: str | None = None
        """The reason why an entry could not be written, or None if all were."""

    def note(self, letter: str, text: str) -> None:
        entry = letter + text
        if entry not in self._listed:
            self._listed.add(entry)
            self.append(entry)

    def append(self, entry: str) -> None:
        """Write an entry, even if it repeats an earlier one."""
        try:
            with open(self._path, "ab") as file:
                file.write(os.fsencode(entry) + b"\0")
        except OSError as error:
            self.lost = error.strerror
