"""Collects the files that the app has executed, mapped and read, over all its launches."""

import os
import sys

from harness.process import table, wire
from harness.process.child import Child
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.traced_processes import LETTERS, TracedProcesses
from harness.runtime.processes import Role
from harness.syntax.globs import walk
from harness.syntax.needs import Need
from harness.wording import clip

LOADED_CODE = Need("a list of the code that the app loads")


class Loads(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.executed: set[str] = set()
        """The real paths of the programs and libraries that the app ran."""
        self.read: set[str] = set()
        self.looked_up: set[str] = set()
        """The paths that the app named, whether or not they exist.

        This attribute, `listed`, `library_folders` and `traced` are filled in only if `processes.watches_closely` is
        set.
        """
        self.listed: set[str] = set()
        self.library_folders: list[str] = []
        """The folders that the app's programs had in LD_LIBRARY_PATH."""
        self.traced = TracedProcesses()
        """The processes of the latest launch."""
        self.blind: str | None = None
        """The reason why some loaded files may have been missed, or None if all were seen."""
        self.caveats: set[str] = set()
        """Remarks on what could not be observed. They are shown with a PASS and do not prevent it."""
        self.ran_our_python = False
        self._list = context.sandbox.scratch / "loads"
        self._taken = 0
        """How many bytes of the list have been read."""
        self._there_before: set[str] | None = None

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        context = self.context
        asked = context.app.watch_loads if context.app else None
        is_judged = LOADED_CODE in context.blueprint.needs
        self._read_list()
        self.traced = TracedProcesses()
        if asked or ((is_judged or context.processes.watches_closely) and asked is None):
            context.processes.load_list = self._list
        if self._there_before is None and (asked or is_judged):
            self._there_before = {entry.path for entry in walk(str(context.sandbox.root))}
        self.ran_our_python |= argv[0] == sys.executable

    def made_by_app(self, path: str) -> bool:
        is_in_sandbox = path.startswith(f"{self.context.sandbox.root}{os.sep}")
        return path.startswith("/memfd:") or (is_in_sandbox and path not in (self._there_before or ()))

    def gather(self) -> None:
        """Bring the attributes up to date."""
        self.context.processes.refresh()
        for launch in self.context.processes.all:
            if launch.role is Role.APP and launch.child.pid:  # A launch from a sweep's recording has no pid.
                self._look_at(launch.child)
        self._read_list()

    def forget(self) -> None:
        """Forget the files that the launches so far have used."""
        self.gather()
        self.executed, self.read, self.looked_up, self.listed = set(), set(), set(), set()

    def _read_list(self) -> None:
        listed = self._list.read_bytes() if self._list.exists() else b""
        for entry in listed[self._taken :].split(b"\0")[:-1]:
            self._taken += len(entry) + 1
            self._take(chr(entry[0]), os.fsdecode(entry[1:]))

    def _look_at(self, child: Child) -> None:
        if child.command.load_list and not child.unwatched:
            self.blind = self.blind or child.lost
            return
        self.executed |= host.mapped_code(child.members())
        if host.has_tracer:
            self.blind = (
                f"the files that it opened were not watched, because {child.unwatched or 'app.watch_loads is not true'}"
            )
        else:
            self.caveats.add("only what is mapped now was seen: scripts are watched on Linux alone")

    def _take(self, letter: str, text: str) -> None:
        paths = {
            wire.EXECUTED: self.executed,
            wire.READ: self.read,
            wire.LOOKED_UP: self.looked_up,
            wire.LISTED: self.listed,
        }
        if letter in paths:
            paths[letter].add(text)
        elif letter == wire.LIBRARY_FOLDER:
            self.library_folders.append(text)
        elif letter in LETTERS:
            self.traced.take(letter, text)
        elif letter == wire.UNSEEN:
            self.blind = text
        elif table.chromium_role(text):  # Setting `blind` here would keep every sandboxed Electron app from a PASS.
            self.caveats.add("Chromium's sandboxed helpers could not be watched")
        else:
            self.blind = f"{clip(text, 80)} made itself undumpable, which hides the files that it opens"
