"""The `System` for Windows. The constants for `CreateFile` come from winnt.h and fileapi.h."""

import _winapi
import msvcrt
import os
import secrets
import select
import shutil
import stat
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from harness.process.system import System
from harness.process.windows import commands

assert sys.platform == "win32"

_SHARE_ALL = 0x7
_APPEND_ONLY = 0x4 | 0x80 | 0x100000  # These are the rights to append data, read attributes and synchronize.
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_UNLOCK_LIMIT = 10.0
"""The seconds to wait for another program, such as a virus scanner, to close a file that we must delete."""


class MicrosoftWindows(System):
    name = "Windows"
    output_encoding = "utf-8"  # Output to a pipe would otherwise use the ANSI code page, but CI logs are read as UTF-8.
    home_variables = {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}
    temp_variables = ("TMPDIR", "TEMP", "TMP")
    open_files_are_in_the_way = needs_switches_before_urls = True
    has_execute_bits = False
    chromium_switches = ("--disable-backgrounding-occluded-windows",)

    def __init__(self) -> None:
        self._seeking = threading.Lock()

    def count_open_files(self, process: psutil.Process) -> int:
        return int(process.num_handles())

    def mapped_code(self, pids: list[int]) -> set[str]:
        found: set[str] = set()
        for pid in pids:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                found |= {process.exe(), *(each.path for each in process.memory_maps())}
        return {os.path.realpath(path) for path in found if path.lower().endswith((".exe", ".dll", ".node", ".pyd"))}

    def system_folders(self) -> list[str]:
        # Windows itself loads libraries from Common Files into ordinary windows, such as those for text input.
        names = ("SYSTEMROOT", "COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)", "COMMONPROGRAMW6432")
        return [os.environ[name] for name in names if os.environ.get(name)]

    def await_readable(self, descriptors: list[int], seconds: float) -> list[int]:
        if descriptors:
            return select.select(descriptors, [], [], seconds)[0]
        time.sleep(seconds)
        return []

    def split_command(self, text: str) -> list[str]:
        return commands.split(text)

    def shell_command(self, script: str, scratch: os.PathLike[str]) -> list[str]:
        file = Path(scratch, f"script-{secrets.token_hex(4)}.cmd")
        file.write_bytes(commands.batch_file(script).encode())
        return [str(file)]

    def open_file(self, path: str | os.PathLike[str], flags: int, mode: int = 0o600) -> int:
        """Open the file with `CreateFile`.

        `os.open` would keep the app from renaming the file, and does not append atomically.
        """
        access = _winapi.GENERIC_WRITE if flags & os.O_WRONLY else _winapi.GENERIC_READ
        how = _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
        handle = _winapi.CreateFile(
            os.fspath(path), _APPEND_ONLY if flags & os.O_APPEND else access, _SHARE_ALL, 0, how, 0, 0
        )
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)

    def read_at(self, descriptor: int, length: int, offset: int) -> bytes:
        with self._seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, length)

    def write_at(self, descriptor: int, data: bytes, offset: int) -> int:
        with self._seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.write(descriptor, data)

    def skip_hole(self, descriptor: int, offset: int) -> int | None:
        return offset if offset < os.fstat(descriptor).st_size else None

    def temp_folder(self) -> str:
        return tempfile.gettempdir()

    def force_remove(self, folder: os.PathLike[str]) -> None:
        """Remove the folder. Make read-only files writable, and wait for other programs to close their files."""
        deadline = time.monotonic() + _UNLOCK_LIMIT

        def unprotect(_remove: object, path: str, _error: object) -> None:
            with suppress(OSError):
                # A hard link shares its attributes with a file that may be outside the folder.
                if os.lstat(path).st_nlink == 1:
                    os.chmod(path, stat.S_IWRITE)

        while os.path.lexists(folder):
            if time.monotonic() > deadline:
                raise OSError(f"cannot remove {folder}: another program still has a file in it open")
            shutil.rmtree(folder, onerror=unprotect)
            time.sleep(0.02)
