"""A list of what a traced command's calls have named.

It is a file of entries that end in NUL: one of the letters in `harness.process.wire`, then a text.
"""

import os


class CallLog:
    filter = b""
    """The seccomp program that stops at its calls."""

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

    def note_exec(self, pid: int) -> None:
        """The kernel maps the program and its loader without a call."""
        raise NotImplementedError

    def note_call(self, thread: int, name: str | None, arguments: list[int]) -> None:
        raise NotImplementedError
