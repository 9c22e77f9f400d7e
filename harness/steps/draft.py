"""The `draft` step types a sentence into the app's main text field, and times how long the app takes to save it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import Failed, Unknown
from harness.record.run import StepResult
from harness.runtime.confining import CONFINEMENT
from harness.runtime.context import RunContext
from harness.runtime.observers.displays import NATIVE_TEXT
from harness.runtime.observers.drafts import Drafts, TypedDraft
from harness.runtime.observers.text_fields import TextFields
from harness.runtime.observers.windows import DISPLAY, Windows
from harness.runtime.sentences import SENTENCE, SentenceOnDisk, holds
from harness.screen.fields import Field, FieldsSeen
from harness.steps.base import Step
from harness.steps.sequence import sleep
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, SELECTOR
from harness.units import show_duration
from harness.wording import clip, some

_FIRST_COMMIT = 6.0
"""Chromium writes localStorage 5 s after a page first changes it, and then not again until a minute has passed.

A draft that is typed in those first seconds would be saved by luck, and a person's would not. So typing starts later.
"""
# The numbers below are our own choices, in seconds. No standard or other program fixes them.
_KEY_INTERVAL = 0.06
"""This is the pace of a very fast typist."""
_SLOWEST_KEY = 1.0
_STILLNESS = 0.7
"""A field is typed into once it has not changed for this long, since a starting app may still replace it."""
_TIME_TO_ECHO = 5.0
_DISK_INTERVAL = 0.1


@contextmanager
def _as_unknown() -> Iterator[None]:
    """Turn any failure to type into UNKNOWN, since it says nothing about the app's drafts."""
    try:
        yield
    except (Failed, Unknown) as problem:
        kind = type(problem) if isinstance(problem, Unknown) else Unknown
        raise kind(f"cannot type a draft: {problem.message}") from None


class Draft(Step):
    """Types the text into the main text field as a person would, and gives the app time to save it.

    The main field is the largest one on screen that takes several lines. Where the step cannot type, it is UNKNOWN.
    A scenario with this step is confined as a sweep is, so that an app that saves by itself cannot change a real file.
    """

    needs = (DISPLAY, NATIVE_TEXT, CONFINEMENT)

    draft = argument(SENTENCE)
    into = option(SELECTOR, "In a page: the field to type into, or an element around it.")
    within = option(DURATION, "How long the app has to save. The step waits for all of it. Default: 10s.", 10.0)

    def perform(self, context: RunContext, record: StepResult) -> None:
        if not context.sandbox.confinement:
            raise Unknown("`draft` works only in a scenario file, whose run is confined from its start")
        fields, disk = TextFields(context, self.into), SentenceOnDisk(context, self.draft)
        with _as_unknown():
            before, field = self._await_field(context, fields)
            if context.observers.of(Windows).browser:
                sleep(context, min(self.within, _FIRST_COMMIT))
                before, field = self._await_field(context, fields)
            if holds(before.text + "".join(each.text for each in before.fields), self.draft) or disk.files():
                raise Unknown("the app has that text already, so its return would prove nothing; choose another")
            field.type(self._at_a_typists_pace(context))
        saved = self._time_saving(context, disk)  # This comes first, since reading a window can take seconds.
        with _as_unknown():
            after = self._await_echo(context, fields, field)
        saved_after = min(saved.values(), default=None)
        context.observers.of(Drafts).typed[self.draft] = TypedDraft(
            {*before.buttons, *after.buttons}, self.within, saved_after
        )
        outcome = "not found on disk" if saved_after is None else f"on disk after {show_duration(saved_after)}"
        record.detail = f"typed into {field.name}; {outcome}" + (f", in {some(list(saved), 2)}" if saved else "")

    def _main_field(self, seen: FieldsSeen) -> Field:
        if seen.dialog:
            raise Unknown(f"the app waits for an answer to a dialog: {clip(seen.dialog.text, 160)!r}", final=False)
        if fields := [each for each in seen.fields if self.into or each.is_multi_line]:
            return max(fields, key=lambda each: each.area)
        if self.into:
            raise Unknown(f"{self.into} is no text field that is on screen", final=False)
        hint = "; in a page, --into (in a scenario, `into`) can pick a field of one line" if seen.fields else ""
        raise Unknown(seen.gap or f"no text field of several lines is on screen{hint}", final=False)

    def _await_field(self, context: RunContext, fields: TextFields) -> tuple[FieldsSeen, Field]:
        earlier, why = None, "the main text field keeps changing"
        deadline = time.monotonic() + context.clock.step_timeout
        # A field's `type` works to the deadline that was set when it was found, so that must leave time for the keys.
        context.clock.deadline = deadline + len(self.draft) * _SLOWEST_KEY
        while time.monotonic() < deadline:
            try:
                field = self._main_field(seen := fields.look())
                if field == earlier and not seen.gap:
                    return seen, field
                earlier, why = field, seen.gap or "the main text field keeps changing"
            except Unknown as problem:
                if problem.final:
                    raise
                earlier, why = None, problem.message
            sleep(context, _STILLNESS)
        raise Unknown(f"after {show_duration(context.clock.step_timeout)}, {why}")

    def _at_a_typists_pace(self, context: RunContext) -> Iterator[str]:
        for character in self.draft:
            sleep(context, _KEY_INTERVAL)
            yield character

    def _await_echo(self, context: RunContext, fields: TextFields, typed_into: Field) -> FieldsSeen:
        deadline, context.clock.deadline = time.monotonic() + _TIME_TO_ECHO, context.clock.patience()
        while True:
            is_last = time.monotonic() >= deadline
            try:
                seen = fields.look()
                if any(holds(each.text, self.draft) for each in seen.fields):
                    return seen
                why = f"the keys were pressed, but {typed_into.name} does not hold the text"
            except Unknown as problem:
                why = problem.message
            if is_last:
                raise Unknown(why)
            sleep(context, _DISK_INTERVAL)

    def _time_saving(self, context: RunContext, disk: SentenceOnDisk) -> dict[str, float]:
        """Wait out `within`. Return the files that hold the text at its end, each with the seconds that it took.

        The wait does not end at the first file, which may be a temporary one, or a journal that is not yet committed.
        """
        last_key, first_seen = time.monotonic(), dict[str, float]()
        while True:
            took, files = time.monotonic() - last_key, disk.files()
            first_seen = dict.fromkeys(files, round(took, 1)) | first_seen
            if took >= self.within:
                return {name: first_seen[name] for name in files}
            sleep(context, min(_DISK_INTERVAL, self.within - took))
