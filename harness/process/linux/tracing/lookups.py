"""Lists every name in the sandbox that a traced command looks up, whether or not anything has that name.

A file's bytes, mappings and metadata, and a folder's listing, can be had only by a name, so the list bounds all that
the command can have learnt of the sandbox. Where it may have learnt more in another way, the list says so.
"""

import os

from harness.process import wire
from harness.process.linux import procfs
from harness.process.linux.tracing import peers, ptrace, tracee
from harness.process.linux.tracing.call_log import CallLog
from harness.process.linux.tracing.path_calls import CHANGES, CHANGES_BY_DESCRIPTOR, READS, WRITING, open_flags

_MOST_LINKS, _MOST_INTERPRETERS = 40, 5
_KEEP_NOTHING = ("/dev/", "/proc/")

_OPAQUE = (
    "chroot pivot_root mount setns open_tree move_mount open_by_handle_at fanotify_mark pidfd_getfd "
    "open_tree_attr file_getattr"
)
"""After one of these, a path no longer tells what is reached."""


class LookupLog(CallLog):
    filter = ptrace.stopping_at([*READS, *CHANGES, *_OPAQUE.split(), "bind", *peers.CALLS], ptrace.WITH_ADDRESS)

    def __init__(self, path: str, root: str) -> None:
        super().__init__(path)
        self._root, self._scratch = root, os.path.dirname(path)
        self._links_outside: dict[str, str | None] = {}

    def note_start(self, program: str, name: str, cwd: str, search_path: str) -> None:
        """The harness has looked for the program, and the first exec stops for nobody."""
        self._walk(0, "/", cwd, wire.PASSED)
        for folder in [] if "/" in name else search_path.split(":"):
            self._walk(0, cwd, os.path.join(folder, name))
        self._note_interpreters(0, cwd, self._walk(0, cwd, program))

    def note_exec(self, pid: int) -> None:
        try:
            for path in procfs.mapped_code(pid):
                self._note_inside(wire.OPENED, path)
        except PermissionError:
            self.note(wire.UNSEEN, "a process bars its tracer")

    def note_call(self, thread: int, name: str | None, arguments: list[int]) -> None:
        try:
            if name == "bind":
                if (address := peers.address(thread, *arguments[1:3])) and address.startswith("/"):
                    self._note_change(self._walk(thread, "/", address))
            elif name in peers.CALLS:
                for address in peers.called(thread, name, arguments):
                    self.note(wire.CALLED, self._walk(thread, "/", address) if address.startswith("/") else address)
            elif name in READS or name in CHANGES:
                self._note_paths(thread, name, arguments)
            elif name not in CHANGES_BY_DESCRIPTOR:  # The path of a descriptor was noted when it was opened.
                self.note(wire.UNSEEN, name or "a call of another processor's")
        except PermissionError:
            self.note(wire.UNSEEN, "a process bars its tracer")
        except OSError:
            return  # a bad descriptor or address: the call is about to fail in the same way

    def _note_paths(self, thread: int, name: str, arguments: list[int]) -> None:
        if name.startswith("symlink"):
            self.note(wire.MADE_LINK, "")
        for folder, address in READS.get(name) or CHANGES[name]:
            text = ptrace.read_text(thread, arguments[address]) if arguments[address] else ""
            if not text and (folder is None or tracee.as_int(arguments[folder]) != tracee.AT_FDCWD):
                continue  # it is about a descriptor, whose path was noted when it was opened
            base = "/" if text.startswith("/") else _folder(thread, None if folder is None else arguments[folder])
            real = self._walk(thread, base, text, wire.MOVED if name.startswith("rename") else wire.OPENED)
            if name in CHANGES or open_flags(thread, name, arguments) & WRITING:
                self._note_change(real)
            elif name.startswith("exec"):
                self._note_interpreters(thread, _folder(thread, None), real)

    def _note_change(self, real: str) -> None:
        """What one recovery leaves outside the sandbox, the next may read."""
        if not real.startswith((f"{self._root}/", f"{self._scratch}/", *_KEEP_NOTHING)) and "/__pycache__" not in real:
            self.note(wire.UNSEEN, f"a change to {real}")

    def _note_interpreters(self, thread: int, cwd: str, program: str) -> None:
        """The kernel follows a #! line without a call."""
        for _ in range(_MOST_INTERPRETERS):
            if not (os.path.isfile(program) and os.access(program, os.R_OK)):
                return
            with open(program, "rb") as file:
                line = file.readline(256)
            if not line.startswith(b"#!") or not (words := line[2:].split()):
                return
            program = self._walk(thread, cwd, os.fsdecode(words[0].partition(b"\0")[0]))

    def _walk(self, thread: int, at: str, text: str, letter: str = wire.OPENED) -> str:
        """Follow a path as the kernel does, through a link at its end too. Returns where it leads."""
        at, left, links = "" if text.startswith("/") else at.rstrip("/"), _names(text), 0
        while left and links <= _MOST_LINKS:
            if (name := left.pop()) == "..":
                at = at.rpartition("/")[0]
                continue
            here = f"/proc/{thread}" if at == "/proc" and name in ("self", "thread-self") else f"{at}/{name}"
            if (target := self._target(here)) is None:
                self._note_inside(wire.PASSED, at := here)
            else:
                self._note_inside(wire.OPENED, here)
                at, links = "" if target.startswith("/") else at, links + 1
                left += _names(target)
        self._note_inside(letter, at)
        if letter == wire.MOVED and self._root.startswith(f"{at}/"):
            self.note(wire.UNSEEN, "the sandbox is moved")
        return at or "/"

    def _target(self, path: str) -> str | None:
        if path in self._links_outside:
            return self._links_outside[path]
        try:
            target = os.readlink(path)
        except OSError:
            target = None
        if not path.startswith((self._root, self._scratch, *_KEEP_NOTHING)):
            self._links_outside[path] = target
        return target

    def _note_inside(self, letter: str, path: str) -> None:
        if f"{path}/".startswith(f"{self._root}/"):
            self.note(letter, path[len(self._root) + 1 :])


def _names(text: str) -> list[str]:
    """The last one first."""
    return [name for name in reversed(text.split("/")) if name not in ("", ".")]


def _folder(thread: int, number: int | None) -> str:
    return os.readlink(tracee.route_to(thread, tracee.AT_FDCWD if number is None else number, ""))
