"""Steps that act in the app's window: running JavaScript, and using the mouse and the keyboard."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar

from harness.errors import NoAnswer, Unknown
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.observers.displays import PASSWORD_FIELDS
from harness.runtime.observers.windows import DISPLAY, Windows
from harness.screen.pages.aim import Aim
from harness.screen.pages.console import describe_value
from harness.screen.pages.keys import for_character, parse_key
from harness.screen.pages.protocol import PageInterrupted
from harness.steps.base import Step
from harness.steps.native import native_target, press_outside_pages
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.needs import Need
from harness.syntax.nodes import Node, mistake
from harness.syntax.readers import COUNT, FLAG, NAME, PATH, REGEX, SCRIPT, SELECTOR, TEXT
from harness.syntax.reading import Reader, choice, list_of, non_empty, typed
from harness.syntax.variables import Variables
from harness.units import show_duration
from harness.wording import clip

if TYPE_CHECKING:
    from harness.screen.pages.driving import Driver
    from harness.screen.pages.input import PageInput


def _pixels(text: str) -> float:
    if not re.fullmatch(r"-?\d{1,6}(\.\d+)?", text):
        raise ValueError(f"{text!r} is not a number of pixels")
    return float(text)


_NUMBERS = list_of(typed("a number of pixels", _pixels))


def _point(node: Node, variables: Variables) -> tuple[float, float]:
    if len(numbers := _NUMBERS.read(node, variables)) != 2:
        raise mistake(node, "expected two numbers", "write [x, y]")
    return numbers[0], numbers[1]


POINT = Reader("[x, y]", _NUMBERS.schema, _point)


class InWindow(Step):
    needs: ClassVar[Collection[Need]] = (DISPLAY,)

    window = option(REGEX, "Picks the window by URL or title. Default: the first that is not hidden.")

    def driver(self, context: RunContext) -> "Driver":
        return context.observers.of(Windows).pages.driver(self.window)

    def page_input(self, context: RunContext) -> "PageInput":
        return context.observers.of(Windows).pages.page_input(self.window)


class Eval(InWindow):
    """Runs JavaScript in the page, and awaits a promise. `$name` is not expanded in the script; use `vars.name`."""

    eval = argument(SCRIPT)

    def perform(self, context: RunContext, record: StepResult) -> None:
        driver = self.driver(context)
        driver.await_document()
        try:
            found = driver.evaluate(self.eval, context.variables.for_script(self.eval))
        except PageInterrupted:  # The script itself navigated, closed the page or opened a dialog.
            record.detail = f"opened {driver.window.dialog}" if driver.window.dialog else "the page went away"
        else:
            record.detail = "" if found["type"] == "undefined" else clip(describe_value(found), 80)


class Click(InWindow):
    """Clicks the element with the mouse, in any frame, once it is visible, enabled and not covered."""

    click = argument(SELECTOR, "")
    text = option(NAME, "Click only an element that shows this text. The selector may then be left out.")
    button = option(choice("left", "right", "middle"), "Default: left.", "left")
    count = option(COUNT, "2 for a double click. Default: 1.", 1)
    at = option(POINT, "Pixels from the top left corner of the element, or else of the page or native window.")

    def validate(self) -> None:
        if not (self.click or self.text or self.at):
            raise ValueError("click needs a selector, `text` or `at`")
        if not 1 <= self.count <= 3:
            raise ValueError("`count` must be 1, 2 or 3; for more clicks, use a `repeat` step")

    def perform(self, context: RunContext, record: StepResult) -> None:
        if self.at and not (self.click or self.text) and (target := native_target(context, self.window)):
            target.click(self.at, self.button, self.count)
        else:
            self.page_input(context).click(Aim(self.click or None, self.text, self.at), self.button, self.count)


class Drag(InWindow):
    """Drags the element with the mouse. This works for HTML drag and drop, and for a page's own mouse handlers."""

    drag = argument(SELECTOR)
    to = option(SELECTOR, "The element to drop it on.")
    by = option(POINT, "How many pixels to move the element right and down. Use this or `to`.")
    at = option(POINT, "Where to grab the element, from its top left corner. Default: its middle.")

    def validate(self) -> None:
        if bool(self.to) == bool(self.by):
            raise ValueError("drag needs either `to` or `by`")

    def perform(self, context: RunContext, record: StepResult) -> None:
        self.page_input(context).drag(Aim(self.drag, at=self.at), self.by or Aim(self.to))


class Upload(InWindow):
    """Gives files to the page, as its file chooser would. It cannot fill in a native dialog that the app opens."""

    upload = argument(non_empty(list_of(PATH), "a path"))
    into = option(
        SELECTOR,
        "A file input, or an element that opens a file chooser. Default: the first file input.",
        "input[type=file]",
    )

    def perform(self, context: RunContext, record: StepResult) -> None:
        paths = [context.sandbox.data / each for each in self.upload]
        if absent := [each for each in paths if not each.exists()]:
            raise Unknown(f"there is no {context.sandbox.show(absent[0])} to upload")
        self.page_input(context).upload(list(map(str, paths)), Aim(self.into))


class WithKeyboard(InWindow):
    needs = ()
    ignores = (Ignored("window", when=lambda step: step.terminal, why="with `terminal`, the keys go to no window"),)

    terminal = option(FLAG, "Sends the keys to the app's terminal. Default: only if it takes keys and has no window.")

    def rehearse(self, variables: Variables) -> None:
        if not self.terminal:
            variables.needs.add(DISPLAY)


class Type(WithKeyboard):
    """Types the text, key by key. In a page, the step fails if no field or key listener receives the first line.

    Keys are those of a US keyboard. A native window gets keys and clicks only on the run's own display, since on yours
    they could reach another program. Nothing tells whether it took the text, so follow the step with a check.
    """

    types_text = True
    ignores = (
        Ignored("terminal", when=lambda step: step.into, why="with `into`, the keys go to an element of a page"),
    )

    type = argument(TEXT)
    into = option(SELECTOR, "The element to type into, after its existing text. Default: the focused element.")

    def rehearse(self, variables: Variables) -> None:
        super().rehearse(variables)
        if not (self.terminal or self.into):
            variables.needs.add(PASSWORD_FIELDS)

    def perform(self, context: RunContext, record: StepResult) -> None:
        text = self.type.replace("\r\n", "\n")
        if self.into or not press_outside_pages(context, list(map(for_character, text)), self.window, self.terminal):
            passwords: list[str] = []
            try:
                self.page_input(context).type(text, self.into, passwords.append)
            finally:
                context.variables.secrets.update(passwords)
            self.typed_no_password = not passwords


class Press(WithKeyboard):
    """Presses a key, such as `Enter`, `Escape` or `Control+s`. A key sent to a page does not reach native menus."""

    press = argument(typed("a key", parse_key))

    def perform(self, context: RunContext, record: StepResult) -> None:
        if not press_outside_pages(context, [self.press], self.window, self.terminal):
            self.driver(context).press([self.press])


class Dialog(InWindow):
    """Waits for a page's `alert`, `confirm` or `prompt`, and answers it. For a native dialog, use `press`.

    Electron leaves the dialog's native box on the screen, although the page has its answer.
    """

    dialog = argument(choice("accept", "dismiss"))
    text = option(TEXT, "The answer to a `prompt`.")

    ignores = (
        Ignored(
            "text",
            when=lambda step: step.dialog == "dismiss",
            depends_on="dialog",
            why="a dismissed prompt has no answer; remove `text`",
        ),
    )

    def perform(self, context: RunContext, record: StepResult) -> None:
        windows = context.observers.of(Windows)
        if not windows.drivers(self.window)[0].hears_dialogs:
            raise Unknown("WebKit's inspector does not tell of a page's dialogs, so this step cannot answer one")
        if not wait_until(context, lambda: any(each.window.dialog for each in windows.drivers(self.window))):
            raise NoAnswer(f"no dialog opened within {show_duration(context.clock.step_timeout)}")
        driver = next(each for each in windows.drivers(self.window) if each.window.dialog)
        record.detail = driver.window.dialog or ""
        driver.answer_dialog(accept=self.dialog == "accept", text=self.text)
