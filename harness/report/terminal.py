"""Prints a run's progress as it happens, with a live status line on a terminal and as plain lines in a log."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from click import unstyle

from harness.record.progress import Progress
from harness.record.run import ScenarioResult, StepResult
from harness.report import text
from harness.report.inert import inert

if TYPE_CHECKING:
    from harness.report.live import LiveLine


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "") not in ("", "0") or _is_interactive(stream)


def _is_interactive(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class TerminalProgress(Progress):
    def __init__(self, stream: TextIO, *, verbose: bool = False) -> None:
        self._stream, self._verbose = stream, verbose
        self._colour = wants_colour(stream)
        self._live: LiveLine | None = None
        if _is_interactive(stream):
            from harness.report import live

            self._live = live.LiveLine(stream, colour=self._colour)

    def write(self, lines: Iterable[str]) -> None:
        content = "".join(f"{line}\n" for line in lines)
        content = content if self._colour else unstyle(content)
        with suppress(OSError, ValueError):  # The run must still finish if the output's reader has gone.
            if self._live:
                self._live.write_above(content)
            else:
                self._stream.write(content)
                self._stream.flush()

    def close(self) -> None:
        if self._live:
            self._live.close()

    def scenario_started(self, result: ScenarioResult) -> None:
        self.write([text.heading(result)])

    def step_started(self, title: str) -> None:
        if self._live:
            self._live.show(inert(title))

    def step_finished(self, step: StepResult) -> None:
        self.write(text.step_lines(step, verbose=self._verbose))

    def advanced(self, what: str, done: int, total: int, detail: str = "") -> None:
        if self._live:
            self._live.show(inert(what), done, total, detail)

    def warned(self, news: str) -> None:
        self.write([f"  ! {inert(news)}"])

    def scenario_finished(self, result: ScenarioResult) -> None:
        if self._live:
            self._live.hide()
        self.write([*text.outcome_lines(result), ""])
