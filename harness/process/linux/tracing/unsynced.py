"""Remembers which files outside the sandbox have been written and not synced.

If such a file is moved into the sandbox, a power cut can still lose its data. Files are identified by inode, so
renaming one changes nothing. The list is kept in a folder, because one command may write a file that another moves.
"""

import os
from contextlib import suppress


class UnsyncedOutside:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.makedirs(folder, exist_ok=True)

    def _mark(self, info: os.stat_result) -> str:
        return f"{self._folder}/{info.st_dev}-{info.st_ino}"

    def has(self, info: os.stat_result) -> bool:
        return os.path.exists(self._mark(info))

    def add(self, info: os.stat_result) -> None:
        os.close(os.open(self._mark(info), os.O_CREAT | os.O_WRONLY, 0o600))

    def discard(self, info: os.stat_result) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._mark(info))

    def clear(self) -> None:
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):
                os.unlink(f"{self._folder}/{name}")
