"""Watches the run while a step waits, for processes that die unexpectedly and for `watch` steps that fail."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.errors import NoAnswer, Problem, Unknown
from harness.record.identity import without_numbers
from harness.record.run import Failure
from harness.runtime.clock import Clock
from harness.runtime.evidence import Evidence
from harness.runtime.failures import Ended, failure
from harness.runtime.hooks import Observers
from harness.runtime.mode import Mode
from harness.runtime.processes import Processes, Role
from harness.signals import shell_status, show_status
from harness.syntax.needs import Need
from harness.syntax.nodes import Place
from harness.units import show_duration

TICK = 0.02
"""The longest pause, in seconds, of a waiting step. We chose it so that waits react quickly and use little CPU."""
EXIT_STATUS = Need("that a death of the app is left for a check to judge")


@dataclass(eq=False)
class Monitor:
    _processes: Processes
    _observers: Observers
    _clock: Clock
    _evidence: Evidence
    _death_may_be_accepted: bool
    _subject_at: Callable[[Place | None], str]
    """Returns the text that identifies the `launch` step at a place in the scenario.

    The text goes into a failure's id, so that the app's deaths after different launches get different ids.
    """
    _mode: Mode
    watchers: list[Callable[[], None]] = field(default_factory=list)
    """The functions that judge the running `watch` steps. They are called during waits and between steps."""
    tick: float = TICK
    _is_watching: bool = False

    def pause(self, until: float, *, output: bool = False) -> None:
        """Sleep for at most one tick, and never past `until`. Call this in a loop.

        The sleep ends early if a process exits, if `Processes.wake` is called, or, with `output`, if something is
        printed.
        """
        self._processes.await_news(min(until - time.monotonic(), self.tick), output=output)
        if not output:  # With `output`, the caller first reads the output and then calls `keep_watch`.
            self.keep_watch()

    def keep_watch(self) -> None:
        """Raise if the run cannot go on: a companion or the app has died, or a `watch` has failed."""
        if self._is_watching:  # A watched check is itself waiting, and has called us again.
            self.judge_watches()
            return
        self._is_watching = True
        try:
            self._processes.follow_mains_if_due()
            for observer in self._observers:
                observer.tick()
            if deaths := self.unasked_deaths(app=not self._death_may_be_accepted):
                raise Ended(deaths)
            self.judge_watches()
        finally:
            self._is_watching = False
        if (limit := self._clock.outer_limit) and time.monotonic() > limit[0]:
            raise NoAnswer(f"the enclosing step did not finish within {show_duration(limit[1])}")

    def judge_watches(self) -> None:
        """Judge each `watch` that is due and is not already being judged."""
        for watcher in self.watchers:
            watcher()

    def unasked_deaths(self, *, app: bool = True) -> list[Failure]:
        """Return a failure for each unexpected exit of the app or a companion that has not been reported before.

        If `app` is false, the app's own exit is left for a check to judge.
        """
        deaths = []
        for each in self._processes.unsettled():
            status = each.main_status
            if each.asked or status is None:
                continue
            if not each.announced:
                each.announced = True
                self._evidence.event("exit", f"{each.label} {show_status(status)}")
            if shell_status(status) in each.allowed:
                each.examined = True
            elif each.role is Role.COMPANION:
                each.examined = True
                hint = "if it may end so, give it a status"
                deaths.append(failure(Unknown(f"{each.label} {show_status(status)}; {hint}"), each.place))
            elif app and not each.examined:
                each.examined = True
                how = " while it quit" if each.crashed_quitting else ", and no step asked for that"
                message = f"the app {show_status(status)}{how}"
                death = Problem(message, parts=[self._mode.ending(message, status)])
                deaths.append(failure(death, each.place, self._subject_at(each.place) + without_numbers(message)))
        return deaths
