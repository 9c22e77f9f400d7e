"""Simulates a power cut on a real file system, by copying its disk image and mounting the copy."""

import time

from harness.errors import Unknown
from harness.process.disks import ScratchDisk
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import read_image
from harness.sweep.model.content import EMPTY, Content
from harness.sweep.model.image import Image, Paths

_QUIET_LIMIT = 20.0
"""How many seconds to wait for a pause in the disk's writes that is long enough to copy the disk."""


class Cutter:
    """Takes copies of a scratch disk. The copies share blocks, so each stores only what changed since the last."""

    def __init__(self, disk: ScratchDisk, store: FileStore) -> None:
        self._disk, self._store = disk, store
        self._last, self._writes = EMPTY, -1

    def cut(self) -> Content:
        """Return the disk's content at one moment.

        If the kernel writes to the disk during the copy, it is copied again.
        """
        deadline = time.monotonic() + _QUIET_LIMIT
        while (writes := self._disk.writes()) != self._writes:
            if time.monotonic() > deadline:
                raise Unknown(f"the disk was not quiet for long enough to be copied, in {_QUIET_LIMIT:g}s")
            if writes is None:
                time.sleep(0.001)
            else:
                self._last, self._writes = self._store.load(str(self._disk.image), like=self._last), writes
        return self._last

    def files_in(self, cut: Content, paths: Paths) -> Image:
        """Mount a copy of the disk and return the files on it. The original file system must be unmounted first."""
        self._disk.image.unlink()
        with self._disk.image.open("xb") as file:
            self._store.patch(file.fileno(), EMPTY, cut)
        with self._disk.restarted() as folder:
            return read_image(folder, self._store, paths)
