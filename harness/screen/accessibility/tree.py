"""Lists the widgets that are showing in an app's native windows, with their text and their place."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from jeepney import DBusErrorResponse
from PIL import Image

from harness.screen.accessibility.bus import Bus, Reference
from harness.screen.accessibility.passwords import is_masked
from harness.screen.diagnose.desktop import Box, DesktopSeen, NativeWindow

# These numbers are those of AtspiStateType, AtspiRole and AtspiCoordType in AT-SPI's atspi-constants.h.
_EDITABLE, _MULTI_LINE, _SHOWING, _VISIBLE, _READ_ONLY = (1 << bit for bit in (7, 17, 25, 30, 43))
_LABEL, _TAB, _BUTTON, _SCROLL_BAR = 29, 37, 43, 48
_CAPTIONED = {7, 8, 10, 11, _LABEL, 32, 33, 35, _TAB, _BUTTON, 44, 45, 56, 57, 58, 62, 88, 91}
"""The roles whose name is the text that they show: labels, buttons, links, tabs, and the items of menus and lists."""
_ON_SCREEN, _IN_WINDOW = 0, 1
# The numbers below are our own choices. No standard or other program fixes them.
_MOST_WIDGETS, _DEEPEST, _LONGEST_TEXT = 3000, 200, 1 << 20
_NARROWEST_LETTER, _SQUAREST_CAPTION = 3, 1.3
_LARGEST_ICON = 64
"""A widget that is higher and wider than this many pixels may be a view that draws text, and not just an icon."""
_BORDER = 4
_NOWHERE = Box(0, 0, 0, 0)


@dataclass
class Widget:
    reference: Reference
    box: Box
    in_view: Box
    """The part of `box` that the widget's ancestors do not cut off."""
    role: int = 0
    text: str = ""
    has_text_interface: bool = False
    is_field: bool = False
    is_multi_line: bool = False
    may_be_scrolled: bool = False
    """Whether the widget has a scroll bar that is showing."""
    children: list["Widget"] = field(default_factory=list)

    def walk(self) -> Iterator["Widget"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fields(self) -> Iterator["Widget"]:
        """Yield the text fields that are in view. The paragraphs of a field are not fields of their own."""
        if self.is_field and self.in_view.area:
            yield self
        for child in self.children if not self.is_field else ():
            yield from child.fields()

    @property
    def caption(self) -> str:
        """Return the text on a button or a tab, or "" for any other widget. A tab's page is not on the tab."""
        on_it = (each.text for each in self.walk() if each.box.within(self.box).area > each.box.area / 2)
        return (self.text or " ".join(on_it)).strip() if self.role in (_BUTTON, _TAB) else ""

    def runs(self) -> Iterator[tuple["Widget", int, str]]:
        """Yield each piece of text in reading order, with its widget and its offset in that widget's text.

        A text marks the place of each child, such as a link in a paragraph, with U+FFFC.
        """
        children, offset = iter(self.children), 0
        *pieces, last = self.text.split("\ufffc")
        for piece in pieces:
            yield self, offset, piece
            offset += len(piece) + 1
            if child := next(children, None):
                yield from child.runs()
        yield self, offset, last
        for child in children:
            yield from child.runs()

    @property
    def all_text(self) -> str:
        return " ".join(text for _, _, text in self.runs())


class WindowContent:
    """The showing widgets of one window. Boxes are in pixels from the window's top left corner."""

    def __init__(self, bus: Bus, top: Reference, window: NativeWindow, above: Sequence[NativeWindow]) -> None:
        self._bus, self.window, self._count = bus, window, 0
        self._covers = [each.box.moved(-window.box.left, -window.box.top) for each in above]
        self.cut_short: str | None = None
        """The reason why not all of the widgets were read, if there is one."""
        # GTK 4 calls its widgets visible and never showing, and does not know where its window is on the screen.
        self._tells_showing = tells_showing = any(self._states(each) & _SHOWING for each in bus.children(top))
        self._coordinates, self._origin = (_ON_SCREEN, window.box[:2]) if tells_showing else (_IN_WINDOW, (0, 0))
        self._scale = max(round(window.box.width / max(_size_of(bus, top)[0], 1)), 1)
        whole = Box(0, 0, window.box.width, window.box.height)
        self.root = Widget(top, whole, whole)
        self._read_children(self.root, whole, 0)

    def _states(self, reference: Reference) -> int:
        low, high = self._bus.call(reference, "Accessible.GetState")
        return int(low | high << 32)

    def _box(self, extents: Sequence[int]) -> Box:
        left, top, width, height = (each * self._scale for each in extents)
        return Box(left, top, left + width, top + height).moved(-self._origin[0], -self._origin[1])

    def _read_children(self, parent: Widget, view: Box, depth: int) -> None:
        for reference in self._bus.children(parent.reference):
            self._count += 1
            if self._count > _MOST_WIDGETS or depth > _DEEPEST:
                self.cut_short = "it has too many widgets to read them all"
                return
            states = self._states(reference)
            if states & _VISIBLE and (states & _SHOWING or not self._tells_showing):
                parent.children.append(widget := self._read(reference, states, view))
                # The content of a tab is the tab's child, but lies beside it. So a caption cuts nothing off.
                clips = widget.box.area and widget.role not in _CAPTIONED
                self._read_children(widget, widget.in_view if clips else view, depth + 1)
        for child in parent.children:  # GTK puts a text's scroll bar beside it, and Qt inside it.
            near = [*parent.children, *child.walk()] if child.has_text_interface else []
            child.may_be_scrolled = any(each.role == _SCROLL_BAR and each.box.area for each in near)

    def _read(self, reference: Reference, states: int, view: Box) -> Widget:
        bus = self._bus
        interfaces = bus.call(reference, "Accessible.GetInterfaces")
        widget = Widget(reference, _NOWHERE, _NOWHERE, bus.call(reference, "Accessible.GetRole"))
        if "org.a11y.atspi.Component" in interfaces:
            widget.box = self._box(bus.call(reference, "Component.GetExtents", "u", self._coordinates))
            widget.in_view = widget.box.within(view) if self._is_mapped(widget) else _NOWHERE
        widget.has_text_interface = "org.a11y.atspi.Text" in interfaces
        if widget.has_text_interface and not is_masked(bus, reference, widget.role, states):
            if (length := bus.get(reference, "Text.CharacterCount")) > _LONGEST_TEXT:
                self.cut_short = "one of its texts is too long to read"
            widget.text = bus.call(reference, "Text.GetText", "ii", 0, min(length, _LONGEST_TEXT)) if length else ""
            widget.is_field = states & (_EDITABLE | _READ_ONLY) == _EDITABLE
            widget.is_multi_line = bool(states & _MULTI_LINE)
        elif widget.role in _CAPTIONED and self._tells_showing:  # GTK 4 gives each caption a label of its own.
            name = bus.get(reference, "Accessible.Name")
            widget.text = name if widget.role == _LABEL or _has_room_for(name, widget.box) else ""
        return widget

    def _is_mapped(self, widget: Widget) -> bool:
        """Return whether a widget that calls itself visible is really drawn.

        GTK 4 does not report this, so we ask whether the widget contains its own centre point. A widget on a hidden
        page answers no.
        """
        if self._tells_showing:
            return True
        box = widget.box
        x, y = ((low + high) // (2 * self._scale) for low, high in ((box.left, box.right), (box.top, box.bottom)))
        return bool(self._bus.call(widget.reference, "Component.Contains", "iiu", x, y, _IN_WINDOW))

    def box_of_text(self, widget: Widget, start: int, end: int) -> Box | None:
        """Return the box around a part of the widget's text, or None if the toolkit does not tell."""
        with suppress(DBusErrorResponse):
            box = self._box(
                self._bus.call(widget.reference, "Text.GetRangeExtents", "iiu", start, end, self._coordinates)
            )
            return box if box.area else None
        return None

    def places_its_lines(self, widget: Widget) -> bool:
        """Return whether the toolkit gives true positions for the lines of a text that is longer than its widget.

        If it does, the first and last lines are far apart. Qt's plain text editor puts every paragraph at the top,
        and GTK 4 gives no positions.
        """
        first, last = (self.box_of_text(widget, at, at + 1) for at in (0, len(widget.text.rstrip()) - 1))
        return bool(first and last and first.joined(last).height > widget.box.height / 2)

    def is_covered(self, box: Box) -> bool:
        """Return whether one of the app's other windows hides most of the box."""
        return any(box.within(each).area > box.area / 2 for each in self._covers)

    @cached_property
    def _picture(self) -> Image.Image:
        return Image.open(io.BytesIO(self.window.screenshot or b""))

    def is_painted(self, box: Box) -> bool:
        """Return whether the display has more than one colour in the box."""
        box = box.moved(min(self.window.box.left, 0), min(self.window.box.top, 0))  # The picture starts on the screen.
        box = box.within(Box(0, 0, *self._picture.size))
        return bool(box.area) and self._picture.crop(box).getcolors(1) is None

    @property
    def gap(self) -> str | None:
        """Return the reason why the window may show text that its widgets do not list, if there is one."""
        for box in _silent_areas(self.root):
            if not self.is_covered(box) and self.is_painted(box.grown(-_BORDER)):
                return f"it draws an area of {box} without saying what is in it"
        return self.cut_short


def _silent_areas(widget: Widget) -> Iterator[Box]:
    """Yield the box of each large widget that has neither text nor children, such as a canvas."""
    if widget.is_field or (widget.text and not widget.children):
        return
    if not widget.children and min(widget.in_view.width, widget.in_view.height) > _LARGEST_ICON:
        yield widget.in_view
    for child in widget.children:
        yield from _silent_areas(child)


def _has_room_for(name: str, box: Box) -> bool:
    """Return whether a button of this size can show its name. One that shows only an icon has a name too."""
    return box.width >= _NARROWEST_LETTER * len(name) and box.width > _SQUAREST_CAPTION * box.height


class Reading(NamedTuple):
    contents: list[WindowContent]
    undescribed: list[NativeWindow]
    """The windows that the display shows, and of which the app says nothing."""


def read_windows(bus: Bus, pids: Collection[int], desktop: DesktopSeen, picked: str | None) -> Reading:
    """Read the windows that the display shows. `picked` is a regex for the titles of the wanted ones."""
    tops = {}
    for each in bus.windows_of(pids):
        if bus.call(each, "Accessible.GetState")[0] & _VISIBLE:
            tops[each] = bus.get(each, "Accessible.Name"), _size_of(bus, each)
    shown = [each for each in desktop.windows if each.state == "shown" and each.screenshot]
    reading = Reading([], [])
    # Popups come last, because a toolkit may describe a menu as a part of its window, and not as a window.
    for window in sorted(shown, key=lambda each: (each.kind == "popup", -each.box.area)):
        top = min(tops, key=lambda each: _difference(window, *tops[each]), default=None)
        if top:
            del tops[top]
        if picked and not re.search(picked, window.title):
            continue
        if top:
            reading.contents.append(WindowContent(bus, top, window, shown[shown.index(window) + 1 :]))
        elif window.kind != "popup" or not reading.contents:
            reading.undescribed.append(window)
    return reading


def _size_of(bus: Bus, top: Reference) -> tuple[int, int]:
    _, _, width, height = bus.call(top, "Component.GetExtents", "u", _IN_WINDOW)
    return width, height


def _difference(window: NativeWindow, name: str, size: tuple[int, int]) -> tuple[bool, int]:
    """Return a sort key for how unlike the X11 window a toolkit's description is. AT-SPI gives no window IDs."""
    return name != window.title, abs(size[0] - window.box.width) + abs(size[1] - window.box.height)
