"""Explains a timeout: what each process was doing, what the app printed last, and which markers were never closed."""

import time
from collections.abc import Iterator
from contextlib import suppress

from harness.checks.pairing import PairingCheck, describe
from harness.errors import Problem
from harness.process import sampling, table
from harness.process.host import host
from harness.runtime.journal.file import LineReader
from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.windows import DISPLAY
from harness.runtime.processes import Role, Started
from harness.runtime.time_limit import no_endless_search
from harness.syntax.nodes import Mistakes
from harness.units import show_duration
from harness.wording import clip

_MOST_PROCESSES = 12
"""The most processes to describe. We chose the limit so that the note fits on a screen."""
_LAST_LINE_WINDOW = 1 << 20
"""The number of bytes at the end of the journal that are searched for the app's last line."""


class StallEvidence(RunObserver):
    def explain_failure(self) -> None:
        context = self.context
        if context.output.crash_position is not None and DISPLAY in context.blueprint.needs and host.why_no_window():
            context.evidence.result.notes.append(f"If no window came: {host.why_no_window()}")
        if not any(failure.stalled for failure in context.evidence.result.failures):
            return
        lines: list[str] = []
        for part in (self._last_line, self._openings, self._processes):
            # If one part fails, still show the others.
            with suppress(Problem, OSError), no_endless_search(context.clock):
                lines += part()
        if lines:
            context.evidence.result.notes.append("\n  ".join(["When time ran out:", *lines]))

    def _last_line(self) -> Iterator[str]:
        launch, journal = self.context.processes.latest(), self.context.output.journal
        end = journal.now()
        start = max(journal.rewind(end, _LAST_LINE_WINDOW), launch.start)
        reader = LineReader(journal, start, {launch.source})
        printed = sorted([*reader.read(end), *reader.unfinished()], key=lambda each: each.time)
        for each in reversed(printed):
            if line := next(filter(None, map(str.strip, reversed(each.lines))), None):
                yield f"the app's last line, {show_duration(time.monotonic() - each.time)} ago: {clip(line, 120)}"
                return
        if start == launch.start:
            yield "the app has printed nothing"

    def _openings(self) -> Iterator[str]:
        told = set()
        for spec in self.context.blueprint.foreseen:
            if issubclass(spec.form, PairingCheck):
                with suppress(Mistakes):  # The check may use a variable that the run never set.
                    pairing = spec.bind(self.context.variables).pairing(self.context)
                    fresh = [each for each in pairing.still_open() if (each.time, each.found.string) not in told]
                    told |= {(each.time, each.found.string) for each in fresh}
                    if fresh:
                        yield describe(fresh, time.monotonic())

    def _processes(self) -> Iterator[str]:
        living = sorted(self.context.processes.living(), key=lambda each: each.role is not Role.APP)
        owners = {pid: each for each in living for pid in each.child.members()}
        doing = sampling.activities(owners)
        shown = sorted(doing, key=lambda pid: doing[pid] == sampling.IDLE and pid != owners[pid].main_pid)[
            :_MOST_PROCESSES
        ]
        for pid in filter(shown.__contains__, doing):
            yield f"{_who(owners[pid], pid)} (pid {pid}) is {doing[pid]}: {self._command(pid)}"
        if len(doing) > len(shown):
            yield f"and {len(doing) - len(shown):,} more processes"

    def _command(self, pid: int) -> str:
        words = table.command_line(pid).split()
        # Mask first, because a secret that is a path would not be recognised once it is shortened.
        masked = self.context.evidence.masker().text(" ".join(words))
        return clip(" ".join(word.rpartition("/")[2] if word[0] == "/" else word for word in masked.split()), 80)


def _who(owner: Started, pid: int) -> str:
    whose = "the app" if owner.role is Role.APP else f"the {owner.role} {owner.name or ''}".strip()
    return whose if pid == owner.main_pid else f"a process of {whose}"
