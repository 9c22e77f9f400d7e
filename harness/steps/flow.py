"""Defines the steps that let time pass and repeat other steps."""

import itertools
import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.steps.base import STEP_LIST, Step
from harness.steps.sequence import bounded, perform, sleep
from harness.syntax.forms import required
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATIONS
from harness.syntax.reading import typed
from harness.syntax.variables import Pending
from harness.units import parse_count, parse_duration, show_duration
from harness.wording import plural


class Sleep(Step):
    """Waits for a duration. Given a range, it picks a random duration, which the run's seed determines."""

    ignores = (Ignored("timeout", why="a sleep always lasts as long as it says; remove `timeout`"),)

    sleep = argument(DURATIONS)

    def validate(self) -> None:
        if self.sleep.high == math.inf:
            raise ValueError("a sleep's range needs an upper end")

    def perform(self, context: RunContext, record: StepResult) -> None:
        seconds = context.random.uniform(max(self.sleep.low, 0), self.sleep.high)
        if self.sleep.low != self.sleep.high:
            context.coverage.slept_at_random = True
            record.detail = f"drew {show_duration(seconds)}"
        sleep(context, seconds)


class RepeatLimit(NamedTuple):
    """Says when `repeat` stops: after a number of rounds or after a time. The unused limit is infinite."""

    rounds: float
    seconds: float


def _repeat_limit(text: str) -> RepeatLimit:
    extent = (
        RepeatLimit(math.inf, parse_duration(text)) if text[-1:].isalpha() else RepeatLimit(parse_count(text), math.inf)
    )
    if not min(extent):
        raise ValueError("repeating 0 times would test nothing")
    return extent


class Repeat(Step):
    """Runs its steps that many times, or until a duration has passed. `$i` counts from 1."""

    gives_time = False

    repeat = argument(typed("a count, or a duration with its unit", _repeat_limit))
    steps = required(STEP_LIST, "The steps to repeat.")

    @classmethod
    def inner_variables(cls) -> Mapping[str, object]:
        return {"i": Pending()}

    def perform(self, context: RunContext, record: StepResult) -> None:
        end = time.monotonic() + self.repeat.seconds
        with bounded(self, context):
            for number in itertools.count(1):
                # Only a round that fails is shown in the report.
                record.steps.clear()
                record.detail = f"in round {number:,}"
                try:
                    with context.variables.having({"i": number}):
                        perform(self.steps, context, record.steps)
                except Ended as ended:
                    raise Ended([each.followed_by(f"(round {number:,})") for each in ended.failures]) from None
                if number >= self.repeat.rounds or time.monotonic() >= end:
                    break
        record.steps.clear()
        record.detail = plural(number, "round")
