"""Extends the list of loaded files with each process's programs, looked-up paths, output and exit status."""

import os
import struct
from contextlib import suppress

from harness.process import wire
from harness.process.linux import procfs
from harness.process.linux.tracing import path_calls, ptrace, seccomp, tracee
from harness.process.linux.tracing.loads import LoadLog

_AT_EXECFN = 31
"""The entry of a process's auxiliary vector that points to the path given to `execve`, from linux/auxvec.h."""
_MOST_BYTES_PER_WRITE = 4096
"""This is one page, which is all that `ptrace.read_memory` reads at a time."""
_MOST_PRINTED = 1 << 20
"""How many characters of output to list, so that a flood cannot fill the disk or our memory."""
_LIBRARY_PATH = b"LD_LIBRARY_PATH="


class LaunchLog(LoadLog):
    """Lists each process's programs, paths, output and exit status, as well as the files that it loads.

    A call is left out if its process hides from the tracer, or passes a bad address.
    """

    filters = (*LoadLog.filters, seccomp.LOOKUPS, seccomp.LONG_WRITES, seccomp.PRINTS)
    _printed = 0

    def note_exec(self, pid: int) -> None:
        super().note_exec(pid)
        with suppress(OSError):
            self.append(f"{wire.NAMED}{pid} {procfs.program_name(pid)}")
            # For a script, the first path below is the script itself and the second is its interpreter.
            vector = dict(struct.iter_unpack("QQ", procfs.read(f"/proc/{pid}/auxv")))
            for way in (tracee.route(pid, tracee.AT_FDCWD, vector.get(_AT_EXECFN, 0)), f"/proc/{pid}/exe"):
                self._note(wire.STARTED, f"{pid} {tracee.target(way)}")
            for variable in procfs.read(f"/proc/{pid}/environ").split(b"\0"):
                if variable.startswith(_LIBRARY_PATH):
                    for folder in os.fsdecode(variable.removeprefix(_LIBRARY_PATH)).split(":"):
                        self.note(wire.LIBRARY_FOLDER, _absolute(pid, tracee.AT_FDCWD, folder))

    def note_exit(self, thread: int, status: int) -> None:
        self.note(wire.ENDED, f"{thread} {os.waitstatus_to_exitcode(status)}")

    def note_call(self, thread: int, name: str | None, arguments: list[int]) -> None:
        super().note_call(thread, name, arguments)
        with suppress(OSError):
            if name in ("write", "writev"):
                self._note_print(thread, name, arguments)
            elif name in path_calls.READS:
                ((folder, text),) = path_calls.READS[name]
                base = tracee.AT_FDCWD if folder is None else arguments[folder]
                path = _absolute(thread, base, ptrace.read_text(thread, arguments[text]))
                is_listing = path_calls.open_flags(thread, name, arguments) & (os.O_DIRECTORY | os.O_PATH)
                self.note(wire.LISTED if is_listing == os.O_DIRECTORY else wire.LOOKED_UP, path)

    def _note_print(self, thread: int, name: str, arguments: list[int]) -> None:
        descriptor, address, length = arguments[:3]
        # Node opens its terminal a second time, and prints through that descriptor.
        is_shown = descriptor == 2 or os.readlink(tracee.descriptor(thread, descriptor)).startswith("/dev/pts/")
        if not (is_shown or descriptor == 1) or self._printed > _MOST_PRINTED:
            return
        parts = [(address, length)]
        if name == "writev":
            parts = list(struct.iter_unpack("QQ", _read(thread, address, 16 * length)))
        text = os.fsdecode(b"".join(_read(thread, *part) for part in parts).replace(b"\0", b""))
        self._printed += len(text)
        pid = procfs.process_of(thread)
        self.note(wire.NAMED, f"{pid} {procfs.program_name(pid)}")
        self.append(f"{wire.PRINTED if is_shown else wire.PIPED}{pid} {text}")


def _read(thread: int, address: int, length: int) -> bytes:
    return ptrace.read_memory(thread, address, min(length, _MOST_BYTES_PER_WRITE))


def _absolute(thread: int, folder: int, path: str) -> str:
    """Return the absolute form of a path that the thread named, without following its symlinks."""
    if not path.startswith("/"):
        path = f"{os.readlink(tracee.route_to(thread, folder, ''))}/{path}"
    return os.path.normpath(path)
