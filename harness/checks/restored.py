"""The `restored` check asks whether the user has a text back in a field, and if not, what became of the text."""

import time
from collections.abc import Callable

from harness.checks.base import Check
from harness.errors import Failed, FailureCause, Inconclusive, Unknown
from harness.runtime.context import Context
from harness.runtime.observers.displays import NATIVE_TEXT
from harness.runtime.observers.drafts import Drafts
from harness.runtime.observers.text_fields import TextFields
from harness.runtime.observers.windows import DISPLAY, Windows
from harness.runtime.sentences import SENTENCE, SentenceOnDisk, holds
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.fields import FieldsSeen
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME, SELECTOR
from harness.units import show_duration
from harness.wording import clip, some

_MAY_BE_STARTING = ("loading", "no-window", "main-unresponsive")
_LOOK_INTERVAL = 0.4
"""The seconds between two looks at the app's fields. We chose the value to leave CPU time for the app's start."""
_TIME_TO_REACT = 1.0
"""The seconds to wait for a dialog to take the focus, or for an editor to scroll to the top. We chose the value."""
_ENTER = "Enter"
_HOW_TO_ANSWER = "name the right button with --answer (in a scenario, `answer`)"


class Restored(Check):
    """Passes if a text field on screen holds the text. Only letters and digits are compared, and not their case.

    A failure says whether the text is on disk or gone. Text in a title or a list does not count, and is UNKNOWN. So is
    a missing text while the app shows a dialog, or a new button that may offer the text back.
    """

    needs = (DISPLAY, NATIVE_TEXT)

    restored = argument(SENTENCE)
    into = option(SELECTOR, "In a page: the field that must hold the text, or an element around it.")
    within = option(DURATION, "How long the app has to fill a field that is on screen. Default: 10s.", 10.0)
    answer = option(NAME, "The caption of a button to click once, if it appears. `Enter` gives a dialog its default.")

    def judge(self, context: Context) -> str:
        look = self.follow(context)
        while True:
            try:
                return look()
            except (Failed, Unknown) as problem:
                if problem.final or time.monotonic() >= context.clock.deadline:
                    raise

    def follow(self, context: Context) -> Callable[[], str]:
        return _Search(self, context).look


class _Search:
    """Looks for the text again and again, while the app starts."""

    def __init__(self, check: Restored, context: Context) -> None:
        self._check, self._context, self._text = check, context, check.restored
        self._windows, self._deadline = context.observers.of(Windows), context.clock.deadline
        self._fields = TextFields(self._windows.context, check.into)
        self._disk = SentenceOnDisk(context, self._text)
        self._typed = context.observers.of(Drafts).typed.get(self._text)
        self._field_since: float | None = None
        self._asked_since: float | None = None
        self._answered: str | None = None
        """The question that was answered, or the caption of the button that was clicked."""
        self._has_dialog = self._has_focused = False
        self._next_look = 0.0

    def look(self) -> str:
        while time.monotonic() < self._next_look:
            self._windows.endpoints.pause(self._next_look)
        self._next_look = time.monotonic() + _LOOK_INTERVAL
        try:
            seen = self._fields.look()
            if field := next((each for each in seen.fields if holds(each.text, self._text)), None):
                self._require_green()
                self._note_cost()
                return f"in {field.name}" + (f", after the answer {self._check.answer}" if self._answered else "")
            self._answer(seen)
            self._require_an_editor(seen)
        except Unknown as problem:
            self._field_since = None
            if not (problem.final or self._has_dialog) and time.monotonic() > self._deadline - PATIENCE:
                self._fail_if_red()
            raise
        self._field_since = self._field_since or time.monotonic()
        if time.monotonic() >= self._field_since + self._check.within:
            if self._has_focused:
                raise self._why_not_back(seen)
            self._has_focused, self._next_look = True, time.monotonic() + _TIME_TO_REACT
            # Typing nothing into the largest field focuses it, and brings the top of a page's text into view.
            max(seen.fields, key=lambda each: each.area).type("")
        raise Unknown("a text field is on screen, but the app may still fill it", final=False)

    def _require_green(self) -> None:
        """Raise unless the screen is GREEN, because a page may hold the text and yet show the user nothing."""
        if (cause := self._fail_if_red()) != "healthy":
            raise Unknown(f"a field holds the text, but the screen cannot be called green ({cause})", final=False)

    def _fail_if_red(self) -> str:
        diagnosis = self._windows.examine(ScreenCriteria(), PATIENCE, terminal=False)
        if diagnosis.colour == "RED" and diagnosis.cause not in (*_MAY_BE_STARTING, "error-dialog"):
            raise Inconclusive(f"the screen is RED, {diagnosis.cause}: {diagnosis.detail}")
        return diagnosis.cause

    def _require_an_editor(self, seen: FieldsSeen) -> None:
        """Raise Unknown if a dialog is open, or if the app shows no field that could hold the text."""
        self._has_dialog = bool(seen.dialog)
        if seen.dialog:
            question = clip(seen.dialog.text, 160)
            raise Unknown(f"the app waits for an answer to a dialog: {question!r}; {_HOW_TO_ANSWER}", final=False)
        if seen.gap or not any(self._check.into or each.is_multi_line for each in seen.fields):
            why = seen.gap or f"{self._check.into or 'a text field of several lines'} is not on screen"
            raise Unknown(f"{why}, so the text may be a click away; {self._whereabouts()}", final=False)

    def _answer(self, seen: FieldsSeen) -> None:
        """Click the `answer` button or confirm the dialog, at most once, `_TIME_TO_REACT` seconds after it appears."""
        answer, dialog = self._check.answer, seen.dialog
        give = dialog and dialog.confirm if answer == _ENTER else seen.buttons.get(answer or "")
        if not give or self._answered is not None:
            return
        self._asked_since, self._field_since = self._asked_since or time.monotonic(), None
        if time.monotonic() > self._asked_since + _TIME_TO_REACT:
            self._answered = clip(dialog.text if dialog else answer or "", 160)
            give()

    def _whereabouts(self) -> str:
        files = self._disk.files()
        return f"it is in {some(files, 2)}" if files else "no file in the sandbox holds it as plain text"

    def _why_not_back(self, seen: FieldsSeen) -> Failed | Unknown:
        where, confinement = self._whereabouts(), self._context.sandbox.confinement
        if holds(seen.text, self._text):
            return Unknown(f"the text is on screen but in no field, so it may be only a title or a preview; {where}")
        if self._answered is not None and self._check.answer == _ENTER:
            return Unknown(f"the text is not back after the default answer to {self._answered!r}; {_HOW_TO_ANSWER}")
        offers = [repr(clip(each, 40)) for each in seen.buttons if self._typed and each not in self._typed.buttons]
        # A new button counts even if no file holds the draft as plain text, because the app may store it compressed.
        if offers and self._answered is None:
            why = f"the text is not shown, but a new button may bring it back: {some(offers, 3)}"
            return Unknown(f"{why}; {where}; {_HOW_TO_ANSWER}")
        if confinement and confinement.has_refused:
            return Unknown("the text is not back, but the app was not allowed to write all that it wanted to")
        if self._disk.files():
            message = f"the draft is on disk, but not shown: {where}"
            return Failed(message, final=True, cause=FailureCause.DRAFT_NOT_SHOWN)
        if self._typed and self._typed.saved_after is None:
            where += f". The app had {show_duration(self._typed.time_given)} to save it"
        elif self._typed:
            where += ", although one did before"
        return Failed(f"the draft is gone: {where}", final=True, cause=FailureCause.DRAFT_LOST)

    def _note_cost(self) -> None:
        if not self._typed:
            return
        if (took := self._typed.saved_after) is None:
            limit = show_duration(self._typed.time_given)
            cost = f"within {limit}. The exact time is not known, since no file in the sandbox had it as plain text"
        elif took:
            cost = f"{show_duration(took)} after the last key. A crash can cost about that much work"
        else:
            cost = "as it was typed. A crash costs next to no work"
        self._context.evidence.result.notes.append(f"The app saved the draft {cost}.")
