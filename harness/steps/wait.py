"""The `wait` step judges a check again and again until the check passes."""

import time
from functools import partial
from typing import Any

from harness.checks.base import CHECK, Check
from harness.errors import Failed, NoAnswer, Problem, Unknown
from harness.record.run import StepResult
from harness.runtime.clock import LEEWAY, require_seen_in_time
from harness.runtime.context import RunContext
from harness.steps.base import Pace
from harness.steps.exact_markers import require_held
from harness.steps.judging import JudgingStep, judge_and_track, with_step_name
from harness.steps.relaunches import FILES_AT_LAUNCH, note_relaunch
from harness.steps.sequence import blamed_on, sleep, telling_rounds_apart
from harness.syntax.forms import Spec, option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument, title
from harness.syntax.nodes import Node, Pairs, Scalar
from harness.syntax.readers import DURATIONS, FLAG, REGEX
from harness.syntax.reading import Reader
from harness.syntax.variables import Variables
from harness.units import show_duration

_MIN_JUDGING_SECONDS = 0.5
"""Each attempt gets at least this long, so that a check does not fail only because it began near the deadline."""


def _check_or_marker(node: Node, variables: Variables) -> Spec[Check]:
    if isinstance(node, Scalar):
        node = Pairs([(Scalar("output", node.place), node)], node.place)
    return CHECK.read(node, variables)


CHECK_OR_MARKER = Reader("a check, or a regex", {"anyOf": [CHECK.schema, REGEX.schema]}, _check_or_marker, nested=True)


class Wait(JudgingStep):
    """Waits until a check passes. A plain string is short for an `output` check.

    The step fails at once if the app has ended and the check can no longer pass.

    `takes` counts from the start of the step. For a line of output, it ends when the line was printed. A line that is
    printed over 0.1 s after the deadline fails the step. Anything else that is first seen so late is UNKNOWN.
    """

    gives_time = False

    wait = argument(CHECK_OR_MARKER)
    takes = option(DURATIONS, "The check must begin to pass within this range of time, neither sooner nor later.")
    exact = option(
        FLAG,
        "Pauses the app at the very write that printed the awaited text, for the `crash` that follows. Linux only.",
        False,
    )

    ignores = (
        Ignored(
            "exact",
            when=lambda step: step.exact and not step.wait.form.reads_output,
            why="`exact` goes only with a wait for a line of output: a regex, or an `output` check",
        ),
        Ignored(
            "wait.within",
            when=lambda step: step.wait.settled.get("screen") in ("green", "healthy"),
            depends_on="wait.screen",
            why="in `wait`, the screen has the step's whole `timeout` to turn green; set that instead",
        ),
    )

    @classmethod
    def pace_of(cls, spec: Spec[Any]) -> Pace:
        if spec.has("exact") and spec.settled.get("exact") is not False:
            return Pace.EXACT_MARKER
        awaited = spec.settled.get("wait")
        return Pace.WORKS_ON_HELD_APP if isinstance(awaited, Spec) and awaited.form.reads_output else cls.pace

    def rehearse(self, variables: Variables) -> None:
        if self.wait.form.is_about is not Check.is_about:
            variables.needs.add(FILES_AT_LAUNCH)

    def validate(self) -> None:
        if self.takes and self.takes.low == self.takes.high:
            raise ValueError("`takes` needs a range, such as 1s..3s or ..500ms")

    def perform(self, context: RunContext, record: StepResult) -> None:
        with with_step_name(self.name):
            self._wait(context, record)

    def _wait(self, context: RunContext, record: StepResult) -> None:
        began = time.monotonic()
        if self.takes and self.takes.high < float("inf"):
            too_late = began + self.takes.high
            context.clock.deadline = too_late if self.timeout is None else min(too_late, context.clock.deadline)
        elif self.takes and self.timeout is None:
            context.clock.deadline += self.takes.low
        check = self.wait.bind(context.variables)
        place, subject = self.wait.node.place, context.blueprint.subject_of(self.wait)
        with blamed_on(place, subject), telling_rounds_apart(place, subject, context), with_step_name(self.name):
            record.detail = judge_and_track(self.wait, context, partial(self._until_it_holds, check, context, began))
        note_relaunch(check, context, waited=True)
        if self.exact:
            name = self.wait.peek("from", context.variables)
            require_held(context.processes.named(name) if name else context.processes.latest())

    def _until_it_holds(self, check: Check, context: RunContext, began: float) -> str:
        look, deadline = check.follow(context), context.clock.deadline
        earlier: Problem | None = None
        events, refused_at = context.evidence.result.events, began
        while True:
            # These are read before judging, because only an attempt that begins after the end has seen everything.
            now, abandoned = time.monotonic(), context.processes.is_abandoned()
            is_last = now >= deadline
            if is_last:
                context.processes.refresh()
            if not check.reads_output:
                context.clock.deadline = max(deadline, now + _MIN_JUDGING_SECONDS)
            last_event = events[-1] if events else None
            try:
                seen = look()
                break
            except Problem as problem:
                if problem.final:
                    raise
                if is_last or (isinstance(problem, NoAnswer) and time.monotonic() >= deadline):
                    told = earlier if earlier and isinstance(problem, NoAnswer) else problem
                    raise self._timed_out(told, began, deadline) from None
                if abandoned and not check.reads_output:
                    problem.message += ", and the app is gone"
                    raise
                earlier, refused_at = problem, time.monotonic()
                context.coverage.note_relaunch(awaited=True)
            if check.reads_output:
                context.monitor.keep_watch()
                context.processes.let_print(now)
                context.monitor.pause(deadline, output=True)
            # Pause for as long as the attempt took, so that a slow check uses at most half of the time.
            else:
                next_look = min(time.monotonic() + (time.monotonic() - now), deadline)
                context.monitor.pause(deadline)
                sleep(context, next_look - time.monotonic())
        # For awaited output, use the time at which it was printed, and not the time at which it was found.
        if check.reads_output and events and events[-1] is not last_event and events[-1].kind == "marker":
            self._judge_printing_time(context.clock.began + events[-1].at, began, deadline, context)
        else:
            self._judge_polling_time(refused_at, now, began, deadline)
        return seen

    def _judge_printing_time(self, printed_at: float, began: float, deadline: float, context: RunContext) -> None:
        """Fail if the awaited line was printed at the wrong time, however much later it was found."""
        # A line of a log has only the time at which it was read.
        if context.app and context.app.logs:
            require_seen_in_time(deadline, f"{title(self.wait)} came true", printed_at)
        if printed_at > deadline + LEEWAY:
            late = Failed(f"{title(self.wait)} came true only after {show_duration(printed_at - began)}")
            raise self._timed_out(late, began, deadline)
        self._judge_takes(max(printed_at - began, 0))

    def _judge_polling_time(self, refused_at: float, looked_at: float, began: float, deadline: float) -> None:
        """Judge the time of a check that came true at some moment between a look that failed and one that passed."""
        require_seen_in_time(deadline, f"{title(self.wait)} came true", looked_at)
        if self.takes and self.takes.low > 0 and refused_at + LEEWAY < began + self.takes.low <= looked_at:
            gap = show_duration(looked_at - refused_at)
            raise Unknown(f"cannot tell whether {title(self.wait)} came true too soon: it was not judged for {gap}")
        self._judge_takes(time.monotonic() - began)

    def _judge_takes(self, took: float) -> None:
        if self.takes and took not in self.takes:
            when = "soon" if took < self.takes.low else "late"
            message = f"{title(self.wait)} came true too {when}, after {show_duration(took)}"
            raise Failed(message, expected=str(self.takes), actual=show_duration(took))

    def _timed_out(self, problem: Problem, began: float, deadline: float) -> Problem:
        """Return the problem to report at the deadline, given the problem that the check last raised."""
        kind = type(problem) if isinstance(problem, Unknown) else NoAnswer
        is_late = self.takes and deadline >= began + self.takes.high
        late = f" (too late: it should take {self.takes})" if is_late else ""
        message = f"timed out after {show_duration(deadline - began)}{late}: {problem.message}"
        return kind(message, expected=problem.expected, actual=problem.actual, parts=problem.parts)
