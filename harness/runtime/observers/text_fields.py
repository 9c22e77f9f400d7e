"""Finds the text fields that the app has on screen, whichever kind of window it has."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial

from harness.errors import Inconclusive, Unknown
from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget, display_address
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.screen.accessibility.search import NativeText
from harness.screen.accessibility.tree import Reading, WindowContent
from harness.screen.diagnose.desktop import Box, NativeWindow
from harness.screen.fields import Field, FieldsSeen, OpenDialog
from harness.screen.pages.fields import add_fields
from harness.screen.x11.reading import DisplayReader

_ENTER = [((), "Enter")]


class TextFields:
    """Finds the text fields of the latest launch.

    With `selector`, only the fields inside the page elements that match the selector count.
    """

    def __init__(self, context: RunContext, selector: str | None) -> None:
        self._context, self._selector = context, selector
        self._windows = context.observers.of(Windows)
        self._pids = partial(context.processes.pids, Role.APP)
        self._native = NativeText(context.processes.latest().child.command.env, self._pids)

    def look(self) -> FieldsSeen:
        """Return what is on screen now, or raise `Unknown`, which is not final if a later look may succeed."""
        endpoints = self._windows.endpoints
        endpoints.seek_at_once()
        if ending := how_app_ended(self._context):
            raise Unknown(endpoints.obstacle() or f"there is no window: {ending}")
        return self._in_pages() if endpoints.is_about_pages else self._in_native_windows()

    def _in_pages(self) -> FieldsSeen:
        # A native dialog may block the main process, and with it every question to a page.
        if dialog := NativeTarget.find(self._context, None, dialogs_only=True):
            return FieldsSeen(dialog=OpenDialog(dialog.title, partial(dialog.press, _ENTER)))
        browser, seen = self._windows.browser, FieldsSeen()
        if not (browser and browser.ready and any(each.has_page for each in browser.windows())):
            raise Unknown("the app has no page" if browser else self._windows.endpoints.why_unreachable(), final=False)
        try:
            for driver in self._windows.pages.on_screen():
                add_fields(seen, driver, self._selector)
        except Inconclusive as problem:
            raise Unknown(problem.message, final=False) from None
        return seen

    def _in_native_windows(self) -> FieldsSeen:
        if isinstance(address := display_address(self._context), str):
            raise Unknown(f"the app's windows cannot be read: {address}")
        with closing(DisplayReader(address)) as reader:
            desktop = reader.look(self._pids())
        if not any(each.screenshot and (each.has_answered or not each.takes_ping) for each in desktop.windows):
            raise Unknown(desktop.unreadable or "the app shows no window that answers", final=False)
        if self._selector:
            raise Unknown(f"the app's window is native, and only a page can have {self._selector}", final=False)
        return self._native.read(desktop, None, self._from_widgets)

    def _from_widgets(self, reading: Reading) -> FieldsSeen:
        seen = FieldsSeen(gap="the app does not describe one of its windows" if reading.undescribed else None)
        for content in reading.contents:
            window, widgets = content.window, [each for each in content.root.walk() if each.in_view.area]
            fields = list(content.root.fields())  # The user can raise a window that another of the app's covers.
            for each in fields:
                type_into = partial(self._type, window, each.in_view)
                name = f"a field of {each.in_view.width}x{each.in_view.height} pixels"
                seen.fields.append(Field(name, each.all_text, each.in_view.area, each.is_multi_line, type_into))
            seen.buttons |= {
                each.caption: partial(self._click, window, each.in_view) for each in widgets if each.caption
            }
            seen.text += " ".join(each.text for each in widgets)
            seen.gap = seen.gap or content.cut_short
            if window.kind == "dialog" and not any(each.is_multi_line for each in fields):
                seen.dialog = OpenDialog(_question(content), partial(self._target(window).press, _ENTER))
        return seen

    def _target(self, window: NativeWindow) -> NativeTarget:
        if target := NativeTarget.find(self._context, None, dialogs_only=False, window_id=window.id):
            return target
        raise Unknown("a window closed while it was being read", final=False)

    def _click(self, window: NativeWindow, box: Box) -> None:
        self._target(window).click(((box.left + box.right) / 2, (box.top + box.bottom) / 2), "left", 1)

    def _type(self, window: NativeWindow, box: Box, characters: Iterable[str]) -> None:
        """Click into the field, and type. Asking for the focus would select the field's text, and fails in GTK 4."""
        self._click(window, box)
        self._target(window).press(((), each) for each in characters)


def _question(dialog: WindowContent) -> str:
    labels = (each.text for each in dialog.root.walk() if each.in_view.area and not each.is_field)
    return " ".join(" ".join(labels).split()) or dialog.window.title
