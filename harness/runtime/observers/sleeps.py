"""Gives the processes of a run a clock that `suspend` can move, and requires proof that each of them has it."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.errors import FailureCause, Misuse, Unknown
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, failure
from harness.runtime.observers.base import RunObserver
from harness.syntax.needs import Need
from harness.syntax.nodes import Place
from harness.wording import some

if TYPE_CHECKING:
    from harness.process.sleeping.machine import SleepingMachine

MOVABLE_CLOCK = Need("a clock that can be moved, in every process of the run")
_INTERVAL = 0.1
"""The least number of seconds between looks for new processes after a sleep. We chose it to keep their cost small."""


class Sleeps(RunObserver):
    """Moves the clock of the run's processes for `suspend` steps, and does nothing in a run that has no such step.

    Commands and companions get the moved clock too, since a server's tokens expire while its client sleeps.
    """

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._machine: SleepingMachine | None = None
        self._first_sleep: Place | None = None
        self._examined = 0
        """The position in `processes.all` of the first process whose program has yet to be examined."""
        self._due = 0.0

    def machine(self) -> "SleepingMachine":
        if not self._machine:
            if not host.can_move_clock:
                raise Unknown(f"`suspend` needs Linux; on {host.name}, `freeze` stops the app without moving its clock")
            if self.context.processes.living():  # Only a session, whose steps are not known beforehand, gets here.
                raise Unknown("the running programs have the real clock; create the Session with can_suspend=True")
            # This is slow to load, and works only on Linux.
            from harness.process.sleeping.machine import SleepingMachine

            app = self.context.app
            self._machine = SleepingMachine(self.context.sandbox.ledger, app.other_user() if app else None)
        return self._machine

    def complete_environment(self, env: dict[str, str]) -> None:
        if self._machine or MOVABLE_CLOCK in self.context.blueprint.needs:
            self.machine().add_to(env)

    def find_unproved(self) -> list[int]:
        """Return the processes that are still loading. Raise Unknown if there is one that the clock does not reach."""
        loading = self.machine().reach.examine(self.context.processes.pids())
        if problem := self._take_missed():
            raise problem
        return loading

    def pass_time(self, seconds: float, stopped_pids: list[int]) -> None:
        """Move the clock. Raise Unknown instead if a process tells the time in a way that cannot be moved."""
        machine = self.machine()
        machine.reach.examine_timers(stopped_pids)
        machine.reach.examine_open_files(stopped_pids)
        if problem := self._take_missed():
            raise problem
        machine.pass_time(seconds, stopped_pids)

    def note_sleep(self, place: Place) -> None:
        """Examine every process that starts from now on. If one has the real clock, report that at the step `place`."""
        if not self._first_sleep:
            self._first_sleep, self._examined = place, len(self.context.processes.all)

    def tick(self) -> None:
        if self._first_sleep and (began := time.monotonic()) > self._due:
            self._examine_newcomers()
            self._due = time.monotonic() + max(_INTERVAL, min(100 * (time.monotonic() - began), 1))

    def _examine_newcomers(self) -> None:
        reach, processes = self.machine().reach, self.context.processes
        for each in processes.all[self._examined :]:
            with suppress(Misuse):  # The program has been removed since it ran.
                reach.examine_program(str(each.child.command.cwd / each.child.command.locate()))
        self._examined = len(processes.all)
        reach.examine_starts()
        reach.examine(processes.pids())

    def _take_missed(self) -> Unknown | None:
        reach = self.machine().reach
        missed, reach.missed = list(reach.missed), {}
        message = f"the clock cannot be moved for every program: {some(missed)}"
        return Unknown(message, cause=FailureCause.CLOCK_NOT_MOVED) if missed else None

    def finish(self) -> None:
        if self._first_sleep:
            self._examine_newcomers()
            self.machine().reach.examine_open_files(self.context.processes.pids())
            if problem := self._take_missed():
                # A step may have failed because two programs disagreed about the time.
                self.context.evidence.doubts.append(Doubt(FailureCause.CLOCK_NOT_MOVED))
                self.context.evidence.result.failures.append(failure(problem, self._first_sleep))

    def close(self) -> None:
        if self._machine:
            self._machine.close()
