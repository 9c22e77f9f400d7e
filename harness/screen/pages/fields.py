"""Finds the text fields in a window's page and in its frames."""

from collections.abc import Iterable
from functools import partial

from harness.errors import Misuse
from harness.screen.fields import Field, FieldsSeen, OpenDialog
from harness.screen.pages.aim import Aim
from harness.screen.pages.documents import FrameDocument, script
from harness.screen.pages.driving import Driver
from harness.screen.pages.input import PageInput
from harness.screen.pages.keys import for_character, parse_key
from harness.screen.pages.tasks import Questions, answer

_BUTTONS = "button, [role=button], [role=tab], input[type=button], input[type=submit], a[href]"


def add_fields(seen: FieldsSeen, driver: Driver, selector: str | None) -> None:
    """Add what the window shows to `seen`. With `selector`, add only the fields in the elements that match it."""
    if question := driver.window.dialog:
        seen.dialog = OpenDialog(question, partial(driver.answer_dialog, accept=True, text=None))
    elif not driver.finish(_survey(seen, driver, FrameDocument.of(driver.window), selector)):
        seen.gap = f"the window {driver.window} could not be read to its end"


def _survey(seen: FieldsSeen, driver: Driver, document: FrameDocument, selector: str | None) -> Questions[bool]:
    world = (yield from answer(document.enter()))["executionContextId"]
    facts = yield from document.run(world, script("fields.js", selector=selector, buttons=_BUTTONS))
    if facts.get("bad"):
        raise Misuse(f"{selector!r} is not a CSS selector")
    for index, each in enumerate(facts["fields"]):
        type_into = partial(_type, driver, document, world, index)
        seen.fields.append(Field(each["name"], each["text"], each["area"], each["isMultiLine"], type_into))
    seen.buttons |= {each: partial(PageInput(driver).click, Aim(_BUTTONS, each)) for each in facts["buttons"] if each}
    seen.text += facts["text"]
    if facts["dialog"] is not None:
        seen.dialog = OpenDialog(facts["dialog"], partial(driver.press, [for_character("\n")]))
    if not facts["isLoaded"]:
        seen.gap = f"the window {driver.window} is still loading"
    for inner in (yield from document.inner(world, facts["frames"])):
        if not (inner.why_unseen or inner.target.crashed):
            yield from _survey(seen, driver, inner, selector)
    return True


def _type(driver: Driver, document: FrameDocument, world: int, index: int, characters: Iterable[str]) -> None:
    """Type at the start of the field's text.

    A code editor draws only the lines in view, so the typed text must be in a known place to be found again.
    """
    driver.await_paint()
    driver.result(document.target.evaluate(f"crashHarnessFields[{index}].focus()", contextId=world))
    driver.press([parse_key("Control+Home")])
    for character in characters:
        driver.press([for_character(character)])
