"""Users and file locks, as Linux and macOS both have them."""

import fcntl
import os
from contextlib import suppress

from harness.process.system import System


class Posix(System):
    def is_root(self) -> bool:
        return os.geteuid() == 0

    def lock(self, descriptor: int) -> None:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)

    def is_locked(self, path: os.PathLike[str]) -> bool:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # any other means that this file system has no locks
        finally:
            os.close(descriptor)
        return False
