"""The part of `System` that is the same on Linux and macOS: users, file locks and the removal of folders."""

import fcntl
import os
import resource
import subprocess
from contextlib import suppress
from functools import partial

from harness.process.system import System

_MOST_DESCRIPTORS = 1 << 14
"""The limit on open files that we assume if the system's limit is higher, or if there is none."""


class Posix(System):
    can_fork = has_terminals = has_links = reuses_inodes = True

    def is_root(self) -> bool:
        return os.geteuid() == 0

    def spare_descriptors(self) -> int:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return (_MOST_DESCRIPTORS if limit == resource.RLIM_INFINITY else min(limit, _MOST_DESCRIPTORS)) * 2 // 3

    def lock(self, descriptor: int) -> None:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)

    def is_locked(self, path: os.PathLike[str]) -> bool:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # Any other error means that this file system has no locks.
        finally:
            os.close(descriptor)
        return False

    def force_remove(self, folder: os.PathLike[str]) -> None:
        # Only folders get a new mode, because a file may be a hard link to a file outside the folder.
        unlock = [
            "find",
            os.fspath(folder),
            "-type",
            "d",
            "!",
            "-perm",
            "-700",
            "-execdir",
            "chmod",
            "u+rwx",
            "{}",
            ";",
        ]
        run = partial(subprocess.run, env={"PATH": os.defpath}, capture_output=True, text=True, errors="replace")
        run(unlock)
        done = run(["rm", "-rf", folder])
        if done.returncode:
            raise OSError(f"cannot remove {folder}: {done.stderr.strip()[-300:]}")
