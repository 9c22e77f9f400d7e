"""The `watch` step judges checks again and again, and fails as soon as one of them fails."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.checks.base import CHECK_LIST, Check
from harness.errors import SawNothing
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.steps.base import STEP_LIST
from harness.steps.judging import JudgingStep, judge_and_track, with_step_name
from harness.steps.sequence import blamed_on, bounded, perform, sleep
from harness.syntax.forms import Spec, option
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION
from harness.units import show_duration

_WATCH_INTERVAL = 0.05
_NOTABLE_GAP = 1.0
"""The step's summary mentions a pause between two judgements if it lasts more than this many seconds."""


class Watch(JudgingStep):
    """Requires the checks to keep passing, `for` a duration or while its `steps` run.

    They are judged at the start, at the end, and about every 50 ms while a step waits or while a check's command,
    request, query or script runs. They are not judged while a file is parsed, or while the code of a user's own check
    runs.
    """

    watch = argument(CHECK_LIST)
    for_ = option(DURATION, "How long to watch. With `steps`, this is the minimum.")
    steps = option(STEP_LIST, "The steps to run while the checks are watched.")

    def validate(self) -> None:
        if self.for_ is None and not self.steps:
            raise ValueError("the `watch` step needs `for` or `steps`")

    def perform(self, context: RunContext, record: StepResult) -> None:
        watcher = _Watcher(self.watch, self.name, context)
        context.monitor.watchers.append(watcher.judge_if_due)
        try:
            watcher.judge(final=False)
            with bounded(self, context):
                perform(self.steps or [], context, record.steps)
                sleep(context, watcher.began + (self.for_ or 0) - time.monotonic())
            watcher.judge(final=True)
        finally:
            context.monitor.watchers.remove(watcher.judge_if_due)
        record.detail = watcher.summary()


@dataclass
class _Watched:
    """Holds one check of a `watch`, and its schedule."""

    spec: Spec[Check]
    check: Check
    look: Callable[[], str]
    looked_at: float
    due: float = 0
    """The check is next judged at this time. The time is infinite while the check is being judged."""
    times: int = 0


class _Watcher:
    """Judges the checks of one `watch`. Each has its own schedule, so that a slow check does not hold up the others."""

    def __init__(self, specs: list[Spec[Check]], name: str | None, context: RunContext) -> None:
        self.began = time.monotonic()
        self._name, self._context, self._timeout = name, context, context.clock.step_timeout
        checks = [(spec, spec.bind(context.variables)) for spec in specs]
        self._watched = [_Watched(spec, check, check.keep(context), self.began) for spec, check in checks]
        self._longest_gap = 0.0
        self._depth = 0

    def summary(self) -> str:
        gap = f", with a gap of {show_duration(self._longest_gap)}" if self._longest_gap > _NOTABLE_GAP else ""
        return f"judged {min(each.times for each in self._watched):,} times{gap}"

    def judge_if_due(self) -> None:
        now = time.monotonic()
        # Other checks are judged while one check waits, but only one level deep, or slow checks would pile up.
        if self._depth < 2 and (due := [each for each in self._watched if now >= each.due]):
            self._judge(due, final=False)

    def judge(self, *, final: bool) -> None:
        self._judge(self._watched, final=final)

    def _judge(self, watched: list[_Watched], *, final: bool) -> None:
        context, began = self._context, time.monotonic()
        steps_deadline, failures = context.clock.deadline, []
        self._depth += 1
        for each in watched:
            context.clock.deadline = time.monotonic() + self._timeout
            try:
                with (
                    blamed_on(each.spec.node.place, context.blueprint.subject_of(each.spec)),
                    with_step_name(self._name),
                ):
                    self._look(each, final)
            except Ended as ended:
                failures += ended.failures
        self._depth -= 1
        context.clock.deadline = steps_deadline
        if not self._depth:
            failures = [each.followed_by(f"({show_duration(began - self.began)} into the watch)") for each in failures]
        if failures:
            raise Ended(failures)

    def _look(self, watched: _Watched, final: bool) -> None:
        check, began = watched.check, time.monotonic()
        self._longest_gap = max(self._longest_gap, began - watched.looked_at)
        watched.due = math.inf
        try:
            look = partial(check.judge, self._context) if final and check.needs_final_judgement else watched.look
            judge_and_track(watched.spec, self._context, look)
        except SawNothing:
            # Having nothing to judge is a problem only at the end, because something may still come.
            if final:
                raise
        watched.times, watched.looked_at = watched.times + 1, time.monotonic()
        watched.due = watched.looked_at + max(_WATCH_INTERVAL, watched.looked_at - began)
