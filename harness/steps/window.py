"""Steps in the app's window."""

from typing import TYPE_CHECKING

from harness.errors import NoAnswer
from harness.live.context import RunContext
from harness.observers.windows import DISPLAY, Windows
from harness.record.run import StepResult
from harness.steps.base import Step
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import NAME, REGEX, SCRIPT, TEXT, choice, typed
from harness.units import clip, show_duration

if TYPE_CHECKING:
    from harness.screen.chromium.driving import Driver
    from harness.screen.chromium.keys import Key


def _key(text: str) -> "Key":
    from harness.screen.chromium.keys import parse_key

    return parse_key(text)


class InWindow(Step):
    needs = (DISPLAY,)

    window = option(REGEX, "Picks the window by URL or title. Default: the first that is not hidden.")

    def driver(self, context: RunContext) -> "Driver":
        return context.observers.of(Windows).driver(self.window)


class Eval(InWindow):
    """Runs JavaScript in the page, and awaits a promise. It is never rewritten: variables are in `vars`."""

    eval = argument(SCRIPT)

    def perform(self, context: RunContext, record: StepResult) -> None:
        from harness.screen.chromium.console import describe_value
        from harness.screen.chromium.driving import PageInterrupted

        driver = self.driver(context)
        driver.await_document()
        try:
            found = driver.evaluate(self.eval, context.variables.for_script(self.eval))
        except PageInterrupted:  # by what the script itself did
            record.detail = f"opened {driver.window.dialog}" if driver.window.dialog else "the page went away"
        else:
            record.detail = "" if found["type"] == "undefined" else clip(describe_value(found), 80)


class Click(InWindow):
    """Clicks the element with the mouse, once it is visible, enabled and not covered."""

    click = argument(NAME)

    def perform(self, context: RunContext, record: StepResult) -> None:
        self.driver(context).click(self.click)


class Type(InWindow):
    """Types the text, key by key."""

    type = argument(TEXT)
    into = option(NAME, "The element to type into, after what it holds. Default: the one that has the focus.")

    def perform(self, context: RunContext, record: StepResult) -> None:
        from harness.screen.chromium.keys import for_character

        driver = self.driver(context)
        if self.into:
            driver.aim(self.into, focus=True)
        driver.press([for_character(each) for each in self.type.replace("\r\n", "\n")])


class Press(InWindow):
    """Presses a key, such as `Enter`, `Escape` or `Control+s`. Native menus do not see it."""

    press = argument(typed("a key", _key))

    def perform(self, context: RunContext, record: StepResult) -> None:
        self.driver(context).press([self.press])


class Dialog(InWindow):
    """Waits for a page's `alert`, `confirm` or `prompt`, and answers it. Native dialogs are out of reach."""

    dialog = argument(choice("accept", "dismiss"))
    text = option(TEXT, "The answer to a `prompt`.")

    def perform(self, context: RunContext, record: StepResult) -> None:
        windows = context.observers.of(Windows)
        if not wait_until(context, lambda: any(each.window.dialog for each in windows.drivers(self.window))):
            raise NoAnswer(f"no dialog opened within {show_duration(context.clock.step_timeout)}")
        driver = next(each for each in windows.drivers(self.window) if each.window.dialog)
        record.detail = driver.window.dialog or ""
        driver.answer_dialog(accept=self.dialog == "accept", text=self.text)
