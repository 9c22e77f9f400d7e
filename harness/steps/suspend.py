"""Defines the step that imitates a sleep of the machine. `harness.process.sleeping` explains how that is done."""

from harness.errors import FailureCause, Unknown
from harness.process import table
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.observers.relays import Relays
from harness.runtime.observers.sleeps import MOVABLE_CLOCK, Sleeps
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.runtime.relay.disruptions import CUT, SILENCE, Disruption
from harness.steps.base import Step
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME
from harness.syntax.reading import choice
from harness.units import show_duration
from harness.wording import plural, some


class Suspend(Step):
    """Puts the machine to sleep for that long, in a moment. It needs Linux, and does not work in a sweep.

    The wall clock and the boot clock move on for every program of the run, while the monotonic clock waits. A program
    that listens to logind, as Electron does, is told before and after. If the clock of some program cannot be moved,
    the run is UNKNOWN.
    """

    needs = (MOVABLE_CLOCK,)

    suspend = argument(DURATION)
    connections = option(
        choice(SILENCE, CUT), "What becomes of the connections that are open through the relay. New ones work."
    )
    via = option(NAME, "The `name` of the relay, if there are several.")

    ignores = (Ignored("via", when=lambda step: not step.connections, why="`via` goes with `connections`"),)

    def validate(self) -> None:
        if not self.suspend:
            raise ValueError("a sleep of no length would test nothing")

    def perform(self, context: RunContext, record: StepResult) -> None:
        if any(table.is_stopped(each.main_pid) for each in context.processes.living(Role.APP)):
            raise Unknown("the app is stopped, so it could not be told of the sleep; `thaw` it first")
        sleeps = context.observers.of(Sleeps)
        machine = sleeps.machine()
        if not wait_until(context, lambda: not sleeps.find_unproved()) and (unproved := sleeps.find_unproved()):
            names = some(list(map(table.command_line, unproved)))
            raise Unknown(f"there is no proof that the clock moves for {names}", cause=FailureCause.CLOCK_NOT_MOVED)
        sleeps.note_sleep(self.place)
        machine.logind.announce(is_asleep=True)
        with context.processes.stilled():
            pids = context.processes.pids()
            context.evidence.event("suspend", show_duration(self.suspend))
            sleeps.pass_time(self.suspend, pids)
            if self.connections:
                disruption = Disruption(self.connections, spare_new=True, counts_connections=True)
                context.observers.of(Relays).disrupt(self.via, disruption, self.place)
        machine.logind.announce(is_asleep=False)
        context.observers.of(Windows).endpoints.reconnect_after_sleep()
        record.detail = f"the clock moved for {plural(len(pids), 'process', 'processes')}"
