"""Keeps track of everything that one run has started: launches of the app, commands and companions."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from harness.errors import Unknown
from harness.process import table
from harness.process.child import Child, Command, Sink, await_news
from harness.process.doorbell import Doorbell
from harness.process.interrupts import shielded
from harness.process.ledger import Ledger
from harness.process.watch import ProcessWatch
from harness.runtime.journal.cursor import Cursor
from harness.runtime.journal.file import LIMIT, Journal, LineReader
from harness.signals import Signal
from harness.syntax.nodes import Place, Source
from harness.units import ZERO, Range

_FOLLOW_INTERVAL = 0.1
"""The least number of seconds between searches for the app's main process, chosen to keep their cost small."""


class Role(StrEnum):
    APP = "app"
    COMMAND = "command"
    COMPANION = "companion"


@dataclass(eq=False)
class Started:
    """One launch, command or companion, and what has become of its main process."""

    role: Role
    name: str | None
    place: Place
    source: int
    """The number that marks this process's output in the journal."""
    start: int
    """The journal's position when the process started."""
    child: Child
    cursor: Cursor
    main_pattern: re.Pattern[str] | None = None
    allowed: Range = ZERO
    """The statuses that a companion may end with."""
    asked: bool = False
    """Whether the scenario itself ended the main process, as `crash` and `quit` do."""
    examined: bool = False
    """Whether a check has judged how the process ended, or its death has been reported as a failure."""
    announced: bool = False
    """Whether the process's exit has been added to the timeline."""
    crashed_quitting: bool = False
    _watch: ProcessWatch | None = field(default=None, repr=False)
    _watch_ended: bool = False
    _watch_status: int | None = None

    @property
    def label(self) -> str:
        return "the app" if self.role is Role.APP else f"the {self.role} {self.name or self.child.command}"

    @property
    def main_pid(self) -> int:
        return self._watch.pid if self._watch else self.child.pid

    @property
    def main_ended(self) -> bool:
        return self.child.gone or (self._watch_ended if self._watch else self.child.status is not None)

    @property
    def main_status(self) -> int | None:
        """The main process's exit status, or None while it runs.

        If the system does not tell that status, this is the status of the process that we started.
        """
        if not self.main_ended:
            return None
        if self._watch and not self._watch_ended:
            self.follow_main()
        return self.child.status if self._watch_status is None else self._watch_status

    def follow_main(self) -> None:
        """Find out which process is the main one, and whether it has ended."""
        watch = self._watch
        if watch and not self._watch_ended and not watch.is_alive():
            self._watch_status = watch.status_within(self.child)
            self._watch_ended = True
        # A daemon's first process or a wrapper script may exit with 0 and leave the real main process running.
        handed_over = self._watch_ended and not self.main_status and not self.asked
        if not self.child.gone and (not watch or handed_over or table.is_shell(watch.pid)):
            pid = self._find_main()
            if pid and not (watch and pid == watch.pid):
                self.release_watch()
                self._watch, self._watch_ended, self._watch_status = ProcessWatch(pid), False, None
                self.examined = self.announced = False

    def _find_main(self) -> int | None:
        members = self.child.members()
        pattern = self.main_pattern
        matching = [pid for pid in members if pattern and pattern.search(table.command_line(pid))]
        if matching:
            return min(matching, key=table.is_shell)
        return table.chromium_browser(members) if len(members) > 1 else None

    def release_watch(self) -> None:
        if self._watch:
            self._watch.close()


class Processes:
    def __init__(self, journal: Journal, ledger: Ledger, *, may_go_in_step: bool) -> None:
        self._journal, self._ledger = journal, ledger
        self.all: list[Started] = []
        self.live: list[Started] = []
        """The entries of `all` that may still have a running process."""
        self.latest_launch: Started | None = None
        self.may_go_in_step = may_go_in_step
        """Whether a `wait` has `exact`. Launches and companions are then traced, so that a write can pause them."""
        self.load_list: Path | None = None
        """The file in which the tracer lists the code that the app loads, if that is wanted."""
        self.watches_closely = False
        """Whether the next launches are traced as `Command.is_watched_closely` describes."""
        self._in_step = False
        self._named: dict[str, Started] = {}
        self._unsettled: list[Started] = []
        self._next_follow = 0.0
        self._doorbell = Doorbell()

    def start(self, role: Role, command: Command, place: Place, name: str | None = None) -> Started:
        self.retire()
        if self.may_go_in_step and role is not Role.COMMAND:
            command = replace(command, traced=True, in_step=self._in_step)
        if role is Role.APP:
            command = replace(command, load_list=self.load_list, is_watched_closely=self.watches_closely)
        source, position = len(self.all) + 1, self._journal.now()
        cursor = Cursor(LineReader(self._journal, position, {source}))
        with shielded():
            child = Child(command, Sink(self._journal.path, source, LIMIT), self._ledger)
            started = Started(role, name, place, source, position, child, cursor)
            self.all.append(started)
            self.live.append(started)
            self._ledger.note_process(child.pid, str(role))
        if name:
            self._named[name] = started
        if role is not Role.COMMAND:
            self._unsettled.append(started)
        if role is Role.APP:
            self.latest_launch = started
        return started

    def remember(self, role: Role, name: str | None, argv: list[str], start: int, status: int) -> None:
        """Add a process that ran before a sweep's simulated crash, so that later steps can read its output and status.

        `start` is the position of its first output. If that lies after the crash point, the process has no output.
        """
        source, base = len(self.all) + 1, self._journal.base
        child = Child(Command(argv, Path(), {}), None)
        child.status = status
        cursor = Cursor(LineReader(self._journal, base, {source}))
        started = Started(role, name, Place(Source("")), source, min(start, base), child, cursor)
        started.asked, started.examined, started.announced = status < 0, True, True
        self.all.append(started)
        if name:
            self._named[name] = started
        if role is Role.APP and (start <= base or not self.latest_launch):
            self.latest_launch = started

    def go_in_step(self, in_step: bool) -> None:
        """Turn lockstep on or off. In lockstep, a thread that prints is held until its output has been searched."""
        if in_step != self._in_step:
            self._in_step = in_step
            self._release(-math.inf if in_step else math.inf)

    def let_print(self, read_until: float) -> None:
        """Resume the threads that were paused after printing, if they printed before the time `read_until`."""
        if self._in_step:
            self._release(read_until)

    def _release(self, read_until: float) -> None:
        for each in self.living():
            if each.role is not Role.COMMAND:
                each.child.release(in_step=self._in_step, read_until=read_until)

    def latest(self) -> Started:
        if not self.latest_launch:
            raise Unknown("the app has not been launched")
        return self.latest_launch

    def named(self, name: str) -> Started:
        if name not in self._named:
            raise Unknown(f"no command or companion called {name!r} has been started")
        return self._named[name]

    def living(self, role: Role | None = None) -> list[Started]:
        return [each for each in self.live if not each.child.gone and role in (None, each.role)]

    def unsettled(self) -> list[Started]:
        """Return the launches and companions that still run, or whose exit has not been judged yet."""
        self._unsettled = [
            each
            for each in self._unsettled
            if not (each.child.gone and (each.asked or (each.examined and each.announced)))
        ]
        return self._unsettled

    def unsettle(self, launch: Started) -> None:
        """Mark a launch that crashed while it was quitting, so that its exit is judged after all."""
        launch.asked, launch.crashed_quitting = False, True
        if launch not in self._unsettled:
            self._unsettled.append(launch)

    def pids(self, role: Role | None = None) -> list[int]:
        return [pid for each in self.living(role) for pid in each.child.members()]

    def refresh(self) -> None:
        """Bring the journal and every exit status up to date."""
        for each in self.living():
            each.child.refresh()

    def is_abandoned(self) -> bool:
        """Return whether the app was launched and every process of the run has ended, so nothing more can change."""
        return self.latest_launch is not None and not self.living()

    def follow_mains(self) -> None:
        began = time.monotonic()
        for each in self.live:
            if each.role is Role.APP:
                each.follow_main()
        # Spend at most 1% of the time on this search, which is slow for an app with hundreds of processes.
        self._next_follow = time.monotonic() + max(_FOLLOW_INTERVAL, 100 * (time.monotonic() - began))

    def follow_mains_if_due(self) -> None:
        if time.monotonic() > self._next_follow:
            self.follow_mains()

    def await_news(self, seconds: float, *, output: bool) -> None:
        """Sleep until the time is up, a process exits, `wake` is called or, with `output`, something is printed."""
        await_news([each.child for each in self.living()], seconds, output=output, also=self._doorbell)

    def wake(self) -> None:
        """End the current `await_news` early. Any thread may call this."""
        self._doorbell.ring()

    @contextmanager
    def stilled(self) -> Iterator[None]:
        """Freeze all the run's processes during the block.

        A process that was already stopped stays stopped afterwards.
        """
        stopped = {pid for pid in self.pids() if table.is_stopped(pid)}

        def resume(child: Child) -> None:
            # A child that was being forked is stopped with its group, but `halt` may not have listed it.
            resumed = child.signal(Signal.SIGCONT, list(set(child.members()) - stopped) if stopped else None)
            if stopped:  # A fork may have ended just after that list was made. By now, every such fork has ended.
                child.signal(Signal.SIGCONT, list(set(child.members()).difference(stopped, resumed)))

        with shielded(), ExitStack() as stack:
            for each in self.living():
                each.child.halt()
                stack.callback(resume, each.child)
            yield

    def retire(self) -> None:
        """Release the supervisors of the commands that have ended."""
        for each in self.live:
            if each.child.gone:
                each.follow_main()
                each.release_watch()
                each.child.close()
        self.live = [each for each in self.live if not each.child.gone]

    def close(self) -> None:
        self._doorbell.close()

    def kill_all(self) -> None:
        """Kill every remaining process. All are stopped first, so that none can react to the death of another."""
        with shielded(), ExitStack() as stack:
            for each in self.live:
                stack.callback(each.release_watch)
                stack.callback(each.child.close)
            for each in self.living():
                each.asked |= not each.main_ended
                each.child.halt()
        self.live = []
