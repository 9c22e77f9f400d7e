"""Lists the files that a traced command runs, maps as code, or opens to read, by their real paths."""

import os
import stat
import sys

from harness.process import wire
from harness.process.linux import procfs
from harness.process.linux.tracing import ptrace, tracee
from harness.process.linux.tracing.call_log import CallLog

_NOT_READ = os.O_WRONLY | os.O_TRUNC | os.O_DIRECTORY | os.O_PATH
_PROT_EXEC, _MAP_ANONYMOUS = 4, 0x20


class LoadLog(CallLog):
    filter = ptrace.LOADS

    def _note(self, letter: str, text: str) -> None:
        self.note(letter, text.removesuffix(" (deleted)"))

    def note_exec(self, pid: int) -> None:
        try:
            for path in procfs.mapped_code(pid):
                self._note(wire.EXECUTED, path)
        except PermissionError:
            self._note_hidden(pid)

    def note_call(self, thread: int, name: str | None, arguments: list[int]) -> None:
        try:
            if name == "open":
                self._note_open(thread, tracee.AT_FDCWD, *arguments[:2])
            elif name == "openat":
                self._note_open(thread, *arguments[:3])
            elif name == "openat2":
                flags = int.from_bytes(ptrace.read_memory(thread, arguments[2], 8), sys.byteorder)
                self._note_open(thread, arguments[0], arguments[1], flags)
            elif name == "mmap" and arguments[2] & _PROT_EXEC and not arguments[3] & _MAP_ANONYMOUS:
                self._note(wire.EXECUTED, os.readlink(tracee.descriptor(thread, arguments[4])))
            elif name is None:
                self._note(wire.UNSEEN, f"{procfs.program_name(thread)} is not a 64-bit {ptrace.MACHINE} program")
        except PermissionError:
            if not os.access(f"/proc/{thread}/fd", os.R_OK):
                self._note_hidden(thread)
        except OSError:
            return  # a bad path, descriptor or address: the call is about to fail in the same way

    def _note_open(self, thread: int, folder: int, address: int, flags: int) -> None:
        if not flags & _NOT_READ:
            way = tracee.route(thread, folder, address)
            if stat.S_ISREG(os.stat(way).st_mode) and not (path := tracee.target(way)).startswith("/proc/"):
                self._note(wire.READ, path)

    def _note_hidden(self, thread: int) -> None:
        self._note(wire.HIDDEN, procfs.command_line(thread))
