"""Learns from inotify which files changed, so that no folder has to be scanned.

The constants are from sys/inotify.h.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator

from harness.process.file_watcher import FileEvent, FileWatcher
from harness.process.linux import libc

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_ACCESS, _CLOSE_NOWRITE = 0x1, 0x10
_USE = _ACCESS | _MODIFY
_NAME_REMOVED = 0x40 | 0x200
_CREATE = 0x100
_NAMES = _NAME_REMOVED | 0x80 | _CREATE
_SELF_GONE = 0x400 | 0x800
_OVERFLOW, _IGNORED, _DONT_FOLLOW = 0x4000, 0x8000, 0x2000000
_EVENT = struct.Struct("iIII")


class InotifyWatcher(FileWatcher):
    def __init__(self) -> None:
        self._file: int = libc.calls.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watched: dict[int, str | int] = {}
        self.is_complete = self._file >= 0

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)

    def watch(self, path: str, about: str | int, *, is_folder: bool, with_use: bool = False) -> None:
        """Watch one file or folder.

        Each file needs its own watch, because a folder's watch misses a write through a hard link in another folder. A
        write through a memory mapping is reported only when the file is closed.
        """
        events = _ATTRIB | (_NAMES | _SELF_GONE if is_folder else _MODIFY | _CLOSE_WRITE) | (_USE if with_use else 0)
        number = libc.calls.inotify_add_watch(self._file, os.fsencode(path), events | _DONT_FOLLOW)
        self._watched[number] = about
        self.is_complete &= number >= 0

    def watch_reading(self, path: str) -> None:
        """Report reads of the file. A read through a memory mapping is reported if the file was opened read-only."""
        number = libc.calls.inotify_add_watch(self._file, os.fsencode(path), _ACCESS | _CLOSE_NOWRITE | _DONT_FOLLOW)
        self._watched[number] = path
        self.is_complete &= number >= 0 or ctypes.get_errno() in (errno.ENOENT, errno.ENOTDIR, errno.EACCES)

    def read(self) -> Iterator[FileEvent]:
        while self._file >= 0:
            try:
                data = os.read(self._file, 1 << 16)
            except BlockingIOError:
                return
            at = 0
            while at < len(data):
                number, events, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                if events & _OVERFLOW:
                    self.is_complete = False
                elif events & _IGNORED:
                    self._watched.pop(number, None)
                elif number in self._watched and (events & (_NAMES | _USE) or not length):
                    yield FileEvent(
                        self._watched[number],
                        os.fsdecode(data[at - length : at].rstrip(b"\0")),
                        is_gone=bool(events & _SELF_GONE),
                        is_only_closed=events == _CLOSE_WRITE,
                        is_name_removed=bool(events & _NAME_REMOVED),
                        is_new_file=events == _CREATE,
                        is_read=events == _ACCESS,
                        is_written=events == _MODIFY,
                    )
