"""Real file systems on loop devices, mounted in a private mount namespace.

When the namespace's last process ends, the kernel unmounts them and frees the devices. So nothing stays mounted, even
if the harness is killed.
"""

import fcntl
import mmap
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.errors import Unknown
from harness.process.disks import ScratchDisk
from harness.process.interrupts import shielded
from harness.process.linux import namespaces

_SIZE = 8 << 30
"""The size of the image. The file is sparse, so it takes only as much space as is written to it."""
_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
_WRITES, _IN_FLIGHT, _DISCARDS = 4, 8, 11
"""The positions of these counters in /sys/block/DEVICE/stat."""
_QUEUED_READS, _READ_SIZE = 120, 1 << 20
"""The number and size of the reads that nearly fill a loop device's queue of 128 requests, which run in order."""
_BTRFS_START_SYNC, _BTRFS_WAIT_SYNC = 0x80089418, 0x40089416
"""The ioctls that commit a Btrfs transaction and wait for it, from linux/btrfs.h."""


class _FileSystemKind(NamedTuple):
    """The package that provides a file system's `mkfs`, the options for that `mkfs`, and the options for `mount`."""

    package: str
    making: tuple[str, ...]
    mounting: str


_KINDS = {
    # Without these options, a kernel thread would keep writing zeros to the disk in the background.
    "ext4": _FileSystemKind("e2fsprogs", ("-E", "lazy_itable_init=1,lazy_journal_init=1"), "loop,noinit_itable"),
    "xfs": _FileSystemKind("xfsprogs", (), "loop"),
    "btrfs": _FileSystemKind("btrfs-progs", (), "loop"),
}


class LoopDisk(ScratchDisk):
    def __init__(self, kind: str, folder: os.PathLike[str]) -> None:
        if os.geteuid() != 0:
            raise Unknown(
                f"fs {kind} needs root, to mount a loop device; leave out the `fs` option to simulate the file system"
            )
        if not shutil.which(f"mkfs.{kind}", path=_PATH):
            raise Unknown(f"fs {kind} needs mkfs.{kind}; install {_KINDS[kind].package}")
        self._kind, self.image, self._top = kind, Path(folder, "disk.img"), Path(folder, "disk")
        self._device = self._statistics = Path()
        self._reader, self._reading = ThreadPoolExecutor(1), list[Future[None]]()

    def _run(self, *argv: str | Path) -> str:
        program = shutil.which(argv[0], path=_PATH)
        if not program:
            raise Unknown(f"fs {self._kind} needs {argv[0]}; install util-linux")
        done = subprocess.run([program, *argv[1:]], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise Unknown(f"cannot use {self._kind} on a loop device: {' '.join(done.stderr.split())}")
        return done.stdout

    @contextmanager
    def fresh(self) -> Iterator[Path]:
        try:
            namespaces.unshare_mounts()
        except OSError as error:
            raise Unknown(f"fs {self._kind} needs the right to mount, which is refused: {error.strerror}") from None
        self._top.mkdir(exist_ok=True)
        self.image.unlink(missing_ok=True)
        with self.image.open("xb") as file:
            file.truncate(_SIZE)
        self._run(f"mkfs.{self._kind}", "-q", *_KINDS[self._kind].making, self.image)
        self._run("fallocate", "--dig-holes", self.image)
        with self.restarted() as folder:
            device = self._run("losetup", "--noheadings", "--output", "NAME", "--associated", self.image).strip()
            self._device, self._statistics = Path(device), Path("/sys/block", Path(device).name, "stat")
            before = self.writes()
            folder.mkdir()
            self.sync()
            if before is not None and self.writes() == before:
                raise Unknown(f"{self._statistics} does not count the writes to {device}")
            with ThreadPoolExecutor(1) as self._reader:
                yield folder
            self._finish_reading()

    @contextmanager
    def restarted(self) -> Iterator[Path]:
        try:
            with shielded():
                self._run("mount", "-n", "-t", self._kind, "-o", _KINDS[self._kind].mounting, self.image, self._top)
            yield self._top / "sandbox"
        finally:
            if self._top.is_mount():
                namespaces.unmount(self._top)

    def _counts(self) -> list[int]:
        return list(map(int, self._statistics.read_text().split()))

    def writes(self) -> int | None:
        counts = self._counts()
        return None if counts[_IN_FLIGHT] else counts[_WRITES] + counts[_DISCARDS]

    def commit(self) -> None:
        """Commit the journal by syncing a change to an unrelated file, which commits all earlier changes too.

        Btrfs would log only that one file, so Btrfs is asked for a commit directly.
        """
        descriptor = os.open(self._top / "unrelated", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            if self._kind == "btrfs":
                fcntl.ioctl(descriptor, _BTRFS_WAIT_SYNC, fcntl.ioctl(descriptor, _BTRFS_START_SYNC, bytes(8)))
            else:
                os.fchmod(descriptor, os.fstat(descriptor).st_mode ^ 0o100)
                os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def slow_down(self) -> None:
        """Delay the next write by filling the device's queue with reads, which change nothing.

        ext4 starts to write a file's data when the file is renamed over another, and a commit does not wait for that
        write. Until the write ends, the file reads as zeros after a power cut. An idle loop device would end the write
        within microseconds, and so hide that state.
        """
        if self._kind != "ext4":
            return
        self._finish_reading()
        self._reading.append(reading := self._reader.submit(self._read_much))
        while not reading.done() and self._counts()[_IN_FLIGHT] < _QUEUED_READS // 2:
            time.sleep(0.0002)

    def _read_much(self) -> None:
        length = _QUEUED_READS * _READ_SIZE
        # Drop this part of the image from the page cache, or the reads would finish too quickly.
        with self.image.open("rb") as image:
            os.posix_fadvise(image.fileno(), _SIZE - length, length, os.POSIX_FADV_DONTNEED)
        with open(os.open(self._device, os.O_RDONLY | os.O_DIRECT), "rb") as device, mmap.mmap(-1, _READ_SIZE) as room:
            os.preadv(device.fileno(), [room] * _QUEUED_READS, _SIZE - length)

    def _finish_reading(self) -> None:
        try:
            while self._reading:
                self._reading.pop().result()
        except OSError as error:
            raise Unknown(f"cannot read {self._device}: {error.strerror}") from None

    def sync(self) -> None:
        self._run("sync", "--file-system", self._top)
