"""The files outside the sandbox that the work has written and not synced. One that is moved in can still be lost.

They are known by inode, whatever their names. The list is a folder, as one command may write what another moves.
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
