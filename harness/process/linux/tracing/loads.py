"""Lists the files that a traced command runs, maps as code, or opens to read, by their real paths."""

import os
import stat

from harness.process import wire
from harness.process.linux import procfs
from harness.process.linux.tracing import path_calls, seccomp, syscalls, tracee
from harness.process.linux.tracing.call_log import CallLog

_NOT_READ = os.O_WRONLY | os.O_TRUNC | os.O_DIRECTORY | os.O_PATH
_PROT_EXEC, _MAP_ANONYMOUS = 4, 0x20  # From sys/mman.h.


class LoadLog(CallLog):
    filters: tuple[bytes, ...] = (seccomp.LOADS,)

    def _note(self, letter: str, text: str) -> None:
        self.note(letter, text.removesuffix(" (deleted)"))

    def note_exec(self, pid: int) -> None:
        """List the program and its loader, which the kernel maps during exec without any further system call."""
        try:
            for path in procfs.mapped_code(pid):
                self._note(wire.EXECUTED, path)
        except PermissionError:
            self._note_hidden(pid)

    def note_exit(self, thread: int, status: int) -> None:
        """Do nothing. A subclass lists how each process ended."""

    def note_call(self, thread: int, name: str | None, arguments: list[int]) -> None:
        try:
            if name in ("open", "openat", "openat2"):
                folder, address = (tracee.AT_FDCWD, arguments[0]) if name == "open" else arguments[:2]
                self._note_open(thread, folder, address, path_calls.open_flags(thread, name, arguments))
            elif name == "mmap" and arguments[2] & _PROT_EXEC and not arguments[3] & _MAP_ANONYMOUS:
                self._note(wire.EXECUTED, os.readlink(tracee.descriptor(thread, arguments[4])))
            elif name is None:
                self._note(wire.UNSEEN, f"{procfs.program_name(thread)} is not a 64-bit {syscalls.MACHINE} program")
        except PermissionError:
            if not os.access(f"/proc/{thread}/fd", os.R_OK):
                self._note_hidden(thread)
        except OSError:
            return  # A path, descriptor or address is invalid, so the call itself is about to fail in the same way.

    def _note_open(self, thread: int, folder: int, address: int, flags: int) -> None:
        if not flags & _NOT_READ:
            way = tracee.route(thread, folder, address)
            if stat.S_ISREG(os.stat(way).st_mode) and not (path := tracee.target(way)).startswith("/proc/"):
                self._note(wire.READ, path)

    def _note_hidden(self, thread: int) -> None:
        self._note(wire.HIDDEN, procfs.command_line(thread))
