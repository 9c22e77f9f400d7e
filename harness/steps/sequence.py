"""Performs a list of steps, and records each."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from harness.errors import Aspect, Problem, SawNothing, Unknown
from harness.record.identity import spelled
from harness.record.progress import Progress
from harness.record.run import Failure, StepResult
from harness.record.verdict import Verdict, worst
from harness.runtime.clock import require_seen_in_time
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended, failure
from harness.runtime.sandbox.lending import making_for
from harness.runtime.time_limit import no_endless_search
from harness.steps.base import Step
from harness.steps.exact_markers import set_pace
from harness.steps.typed_text import TypedText
from harness.syntax.forms import Spec
from harness.syntax.kinds import title
from harness.syntax.nodes import Mistakes, Place
from harness.syntax.variables import names_in
from harness.wording import clip

_ENDED_EARLY = Failure(
    message="the baseline knows this run's failures, but they kept later steps from running; "
    "give --baseline to `run` itself, or accept them with xfail",
    verdict=Verdict.UNKNOWN,
)


def perform(specs: Sequence[Spec[Step]], context: RunContext, records: list[StepResult]) -> None:
    """Perform the steps in order, and append a result for each to `records`. Raise `Ended` if one fails.

    A failure ends the list, though the `expect` steps that follow directly may still be judged. If `xfail` or the
    baseline accepts the failure of an `expect`, the whole list goes on.
    """
    result = context.evidence.result
    # The base class `Progress` displays nothing, so there is no need to mask secrets for it.
    is_shown = type(context.evidence.progress) is not Progress
    is_top = is_shown and records is result.steps
    shown = earlier = len(records)
    failures: list[Failure] = []
    could_go_on = awaits_echo = False
    typed = TypedText(context)
    try:
        for at, spec in enumerate(specs):
            if failures and not spec.form.only_judges:
                break
            record = StepResult(title=title(spec), line=spec.node.place.line or None, setup=context.coverage.in_setup)
            # A step that typed is reported one step late, by when the app has usually shown its text.
            follows_typing, awaits_echo = awaits_echo, typed.withhold(spec, record)
            if is_shown and not spec.form.urgent:
                if is_top and not follows_typing:
                    typed.reveal(records[shown:])
                    shown = _show(records, shown, context)
                context.evidence.progress.step_started(context.evidence.masker().text(record.title))
            records.append(record)
            try:
                subject = context.blueprint.subject_of(spec)
                with recording(record, spec.node.place, context, subject), no_endless_search(context.clock):
                    set_pace(specs, at, context.processes)
                    with context.variables.at(spec.node.place):
                        _perform_one(spec, record, context)
            except Ended as ended:
                marked = [context.blueprint.known.marked(each) for each in ended.failures]
                may_go_on = record.verdict is Verdict.FAIL and spec.form.only_judges
                if may_go_on and not failures and all(each.is_accepted for each in marked):
                    result.expected_failures += [each for each in marked if each not in result.expected_failures]
                    continue
                could_go_on |= may_go_on and not failures
                failures += marked
                if records is result.steps and "steps" in spec.form.fields:
                    result.ended_inside = spec.form.kind
                # If another kind of step fails, the `expect` steps behind it are judged only if `xfail` accepts
                # the failure. A baseline is not enough: its run stopped here, so their failures would all look new.
                if not (may_go_on or (record.verdict is Verdict.FAIL and all(each.xfail for each in marked))):
                    break
    finally:
        typed.reveal(records[earlier:])
        if is_top:
            _show(records, shown, context)
    if failures:
        if records is result.steps:
            result.steps_not_run = len(specs) - (len(records) - earlier)
        if could_go_on and (result.steps_not_run or records is not result.steps):
            result.unknown_if_accepted = [_ENDED_EARLY]
        raise Ended(failures)


def _show(records: list[StepResult], shown: int, context: RunContext) -> int:
    """Report the finished steps from index `shown` onwards, and return how many have now been reported."""
    for record in records[shown:]:
        context.evidence.progress.step_finished(context.evidence.masker().record(record))
    return len(records)


@contextmanager
def recording(record: StepResult, place: Place, context: RunContext, subject: str = "") -> Iterator[None]:
    """Record the duration and the verdict of a block. Any problem in the block is raised as `Ended`.

    `subject` decides the id of a failure. The default is the record's title.
    """
    record.at = context.clock.offset()
    try:
        with blamed_on(place, subject or record.title), telling_rounds_apart(place, subject, context):
            yield
        record.verdict = Verdict.PASS
    except Ended as ended:
        record.verdict = (
            Verdict.UNKNOWN if context.coverage.in_setup else worst(each.verdict for each in ended.failures)
        )
        raise
    finally:
        record.seconds = round(context.clock.offset() - record.at, 6)


@contextmanager
def blamed_on(place: Place, subject: str = "") -> Iterator[None]:
    """Turn a problem in the block into an `Ended` exception whose failure points to this place in the scenario."""
    try:
        yield
    # These mistakes are in values that could not be validated before the run.
    except Mistakes as mistakes:
        found = mistakes.found
        raise Ended([failure(Unknown("; ".join(filter(None, [m.message, m.hint]))), m.place) for m in found]) from None
    except Problem as problem:
        raise Ended([failure(problem, place, subject)]) from None
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise Ended([failure(Unknown(f"{error.strerror or error}{where}"), place)]) from None


@contextmanager
def telling_rounds_apart(place: Place, subject: str, context: RunContext) -> Iterator[None]:
    """Make the id of a failure in the block depend on how many rounds of a `repeat` this step or check has passed.

    A failure that goes on from one round to the next thus keeps its id. Rounds count only if `subject` uses `$i`, and
    so asks about something else in each. They do not count where chance picks the round that fails, which is after a
    random sleep and in a sweep.
    """
    coverage = context.coverage
    try:
        yield
    except Problem as problem:
        is_by_chance = coverage.slept_at_random or context.mode.is_one_of_many
        if (passed := coverage.rounds_passed[place]) and "i" in names_in(subject) and not is_by_chance:
            parts = problem.parts or [Aspect("", problem.message)]
            problem.parts = [each._replace(key=f"{each.key} after {spelled(passed)}") for each in parts]
        raise
    coverage.rounds_passed[place] += 1


def _perform_one(spec: Spec[Step], record: StepResult, context: RunContext) -> None:
    place = spec.node.place
    # `if_seen` is read first, because the other fields may use variables that exist only if that text was printed.
    marker = spec.peek("if_seen", context.variables)
    if marker and not context.output.seen_before_crash(marker):
        record.skipped = True
        context.coverage.idle[place] = (
            f"this step never ran: /{clip(marker.pattern, 120)}/ was not printed before the crash"
        )
        return
    step = spec.bind(context.variables)
    record.title = step.name or record.title
    if not step.urgent:
        context.monitor.keep_watch()
    context.clock.begin_step(step.timeout)
    if step.gives_time:
        context.coverage.note_relaunch(awaited=True)
    ongoing = context.mode.recording
    try:
        user = context.app.other_user() if context.app and step.changes_files else None
        with (
            ongoing.own_changes() if ongoing and step.changes_files else nullcontext(),
            making_for(user, context.sandbox) if user else nullcontext(),
        ):
            step.perform(context, record)
    except SawNothing as nothing:
        if not context.mode.is_one_of_many:
            raise
        context.coverage.idle[place] = nothing.message
    else:
        context.coverage.exercised.add(place)
    if step.typed_no_password:
        record.title = step.name or title(spec)


@contextmanager
def bounded(step: Step, context: RunContext) -> Iterator[None]:
    """Apply a step's own `timeout`, if it has one, to all the nested steps that run in the block."""
    outer = context.clock.outer_limit
    if step.timeout is not None:
        context.clock.outer_limit = min(filter(None, [outer, (time.monotonic() + step.timeout, step.timeout)]))
    try:
        yield
        context.monitor.keep_watch()
    finally:
        context.clock.outer_limit = outer


def wait_until(context: RunContext, is_done: Callable[[], object]) -> bool:
    """Wait until `is_done` returns a true value, and return whether that happened before the step's deadline.

    Raise Unknown if a slow `watch` held up the wait for so long that this cannot be told.
    """
    looked_at = deadline = context.clock.deadline
    while not is_done():
        if time.monotonic() >= deadline:
            return False
        context.monitor.pause(deadline)
        looked_at = time.monotonic()
    require_seen_in_time(deadline, "the step ended", looked_at)
    return True


def sleep(context: RunContext, seconds: float) -> None:
    """Wait for some seconds, while the monitor keeps watching the app."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        context.monitor.pause(end)
