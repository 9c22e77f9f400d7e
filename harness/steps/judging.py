"""The steps that judge checks: `expect` now, `wait` soon, `watch` all along."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.checks.base import CHECK, CHECK_LIST, CHECKS, Check, judge_out_of_the_way
from harness.errors import Failed, NoAnswer, Problem, SawNothing, Unknown
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.sandbox.listing import Listing
from harness.steps.base import STEP_LIST, Pace, Step
from harness.steps.exact_markers import require_held
from harness.steps.sequence import blamed_on, bounded, perform, recording, sleep
from harness.syntax.forms import Spec, option
from harness.syntax.kinds import argument, title
from harness.syntax.needs import Need
from harness.syntax.nodes import Node, Pairs, Scalar
from harness.syntax.readers import DURATION, DURATIONS, FLAG, REGEX, Reader
from harness.syntax.variables import Variables
from harness.units import show_duration

_WATCH_INTERVAL = 0.05
_NOTABLE_GAP = 1.0
_LAST_LOOK = 0.5
"""The least time that a judgement gets, so that none fails only for having begun late."""


FILES_AT_LAUNCH = Need("a list of the files at each relaunch, to tell whether the app has changed any")


def _check_or_marker(node: Node, variables: Variables) -> Spec[Check]:
    if isinstance(node, Scalar):
        node = Pairs([(Scalar("output", node.place), node)], node.place)
    return CHECK.read(node, variables)


CHECK_OR_MARKER = Reader("a check, or a regex", {"anyOf": [CHECK.schema, REGEX.schema]}, _check_or_marker, nested=True)


@contextmanager
def _in_the_name_of(name: str | None) -> Iterator[None]:
    """A check says what it saw; the step's name says what that means."""
    try:
        yield
    except Problem as problem:
        if name:
            problem.message = f"{name}: {problem.message}"
        raise


def judged(spec: Spec[Check], context: RunContext, judge: Callable[[], str]) -> str:
    """Run a judgement, and keep the books on what was really looked at."""
    try:
        seen = judge()
    except SawNothing as nothing:
        if not context.mode.is_one_of_many:
            raise
        context.coverage.idle[spec.node.place] = nothing.message
        seen = "nothing to judge in this state"
    else:
        context.coverage.exercised.add(spec.node.place)
    context.coverage.unjudged_crash = None
    return seen


def _note_relaunch(check: Check, context: RunContext, *, waited: bool) -> None:
    """After a check that held at once: did it need the app to have done anything?"""
    if not context.coverage.relaunch or (check.covers_whole_run and not waited):
        return
    launch, before = context.processes.latest(), context.coverage.files_at_relaunch
    has_ended = launch.child.gone and not (launch.asked and launch.main_status)
    if has_ended or not check.holds_of_an_idle_app:
        awaited = True
    elif before is None:  # a first launch may be tested only for being there
        awaited = waited or not check.only_reads_traces(context)
    else:  # a quick app is done before the first look
        awaited = waited and any(check.is_about(path, context) for path in _rewritten(before, context))
    context.coverage.note_relaunch(awaited=awaited)


def glance(context: RunContext) -> Listing:
    """The files' names and sizes; none, if the app has locked a folder, or if no step will ask."""
    if not context.blueprint.needs.may_have(FILES_AT_LAUNCH):
        return {}
    try:
        return context.snapshots.scan(content=False)
    except PermissionError:
        return {}


def _rewritten(before: Listing, context: RunContext) -> set[str]:
    """Added, removed, replaced or resized. A file that was only touched is not."""
    old, new = (
        {(path, facts.size, facts.stamp[0]) for path, facts in listing.items()} for listing in (before, glance(context))
    )
    return {path for path, _, _ in old ^ new}


class Judging(Step):
    @classmethod
    def unknown_key_hint(cls, key: str) -> str | None:
        if any(key in kind.fields for kind in CHECKS.kinds.values()):
            return f"{key} belongs inside the check, as in {cls.kind}: {{output: ready, count: 2}}"
        return None


class Expect(Judging):
    """Judges one check or a list, now. All are judged and reported; then a failure ends the scenario."""

    gives_time = False
    pace = Pace.ONLY_LOOKS

    expect = argument(CHECK_LIST)

    def perform(self, context: RunContext, record: StepResult) -> None:
        record.title = self.name or "expect"
        failures = []
        for spec in self.expect:
            result = StepResult(title=title(spec), line=spec.node.place.line or None, setup=record.setup)
            record.steps.append(result)
            context.clock.deadline = time.monotonic() + context.clock.step_timeout
            try:
                with recording(result, spec.node.place, context), _in_the_name_of(self.name):
                    check = spec.bind(context.variables)
                    result.detail = judged(spec, context, partial(judge_out_of_the_way, check, context))
                    _note_relaunch(check, context, waited=False)
            except Ended as ended:
                failures += ended.failures
        if failures:
            raise Ended(failures)


class Wait(Judging):
    """Waits until a check holds; a string means `output`.

    It fails at once when the app is gone and the check can no longer come true.
    """

    gives_time = False

    wait = argument(CHECK_OR_MARKER)
    takes = option(DURATIONS, "A range: it must come true neither sooner nor later.")
    exact = option(
        FLAG, "Hold the app at the very write that printed the marker, for the `crash` that follows. Linux only.", False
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
        if self.exact and not self.wait.form.reads_output:
            raise ValueError("exact goes only with a marker: a regex, or an output check")
        if self.takes and self.takes.low == self.takes.high:
            raise ValueError("takes needs a range, such as 1s..3s or ..500ms")

    def perform(self, context: RunContext, record: StepResult) -> None:
        with _in_the_name_of(self.name):
            self._wait(context, record)

    def _wait(self, context: RunContext, record: StepResult) -> None:
        began = time.monotonic()
        if self.takes and self.takes.high < float("inf"):
            too_late = began + self.takes.high
            context.clock.deadline = too_late if self.timeout is None else min(too_late, context.clock.deadline)
        elif self.takes and self.timeout is None:
            context.clock.deadline += self.takes.low
        check = self.wait.bind(context.variables)
        events = context.evidence.result.events
        earlier = events[-1] if events else None
        with blamed_on(self.wait.node.place), _in_the_name_of(self.name):
            record.detail = judged(self.wait, context, partial(self._until_it_holds, check, context, began))
        _note_relaunch(check, context, waited=True)
        if self.exact:
            name = self.wait.peek("from", context.variables)
            require_held(context.processes.named(name) if name else context.processes.latest())
        # A marker carries the moment at which it was printed.
        was_printed = check.reads_output and events and events[-1] is not earlier and events[-1].kind == "marker"
        took = max(events[-1].at - context.clock.offset(began), 0) if was_printed else time.monotonic() - began
        if self.takes and took not in self.takes:
            when = "soon" if took < self.takes.low else "late"
            message = f"{title(self.wait)} came true too {when}, after {show_duration(took)}"
            raise Failed(message, expected=str(self.takes), actual=show_duration(took))

    def _until_it_holds(self, check: Check, context: RunContext, began: float) -> str:
        look, deadline = check.follow(context), context.clock.deadline
        earlier: Problem | None = None
        while True:
            # Noted before the look: only a look that began after the end has seen everything.
            now, abandoned = time.monotonic(), context.processes.is_abandoned()
            is_last = now >= deadline
            if is_last:
                context.processes.refresh()
            if not check.reads_output:
                context.clock.deadline = max(deadline, now + _LAST_LOOK)
            try:
                return look()
            except Problem as problem:
                if problem.final:
                    raise
                if is_last or (isinstance(problem, NoAnswer) and time.monotonic() >= deadline):
                    told = earlier if earlier and isinstance(problem, NoAnswer) else problem
                    raise self._timed_out(told, began, deadline) from None
                if abandoned and not check.reads_output:
                    problem.message += ", and the app is gone"
                    raise
                earlier = problem
                context.coverage.note_relaunch(awaited=True)
            if check.reads_output:
                context.monitor.keep_watch()
                context.processes.let_print(now)
                context.monitor.pause(deadline, output=True)
            else:  # a costly check gets at most half of the time
                next_look = min(time.monotonic() + (time.monotonic() - now), deadline)
                context.monitor.pause(deadline)
                sleep(context, next_look - time.monotonic())

    def _timed_out(self, problem: Problem, began: float, deadline: float) -> Problem:
        kind = type(problem) if isinstance(problem, Unknown) else NoAnswer
        is_late = self.takes and deadline >= began + self.takes.high
        late = f" (too late: it should take {self.takes})" if is_late else ""
        message = f"timed out after {show_duration(deadline - began)}{late}: {problem.message}"
        return kind(message, expected=problem.expected, actual=problem.actual)


class Watch(Judging):
    """The checks keep holding, `for` a duration or while its `steps` run.

    They are judged at the start, at the end, and about every 50 ms while a step waits, or a check's command, request,
    query or script runs. They are not judged while a file is parsed, or while the code of a user's own check runs.
    """

    watch = argument(CHECK_LIST)
    for_ = option(DURATION, "How long; with `steps`, how long at least.")
    steps = option(STEP_LIST, "What happens meanwhile.")

    def validate(self) -> None:
        if self.for_ is None and not self.steps:
            raise ValueError("watch needs for or steps")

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
    spec: Spec[Check]
    check: Check
    look: Callable[[], str]
    looked_at: float
    due: float = 0
    """Never, while it is being judged."""
    times: int = 0


class _Watcher:
    """Each check has a pace of its own, so that a slow one does not blind the others."""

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
        # A check that waits lets only one other in at a time, or slow ones would pile up.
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
                with blamed_on(each.spec.node.place), _in_the_name_of(self._name):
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
            look = partial(check.judge, self._context) if final and check.keeps_loosely else watched.look
            judged(watched.spec, self._context, look)
        except SawNothing:
            if final:  # until then, what it judges may still come
                raise
        watched.times, watched.looked_at = watched.times + 1, time.monotonic()
        watched.due = watched.looked_at + max(_WATCH_INTERVAL, watched.looked_at - began)
