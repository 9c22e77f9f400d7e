"""Finds the top-level windows that belong to given processes on an X11 display.

The X server names the process behind each window, so the app must be in that server's PID namespace or in one below it.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from Xlib import X, Xutil
from Xlib.error import XError
from Xlib.ext import res

from harness.screen.diagnose.desktop import Box, Kind, NativeWindow, State

# The numbers below are our own choices. No standard or other program fixes them.
_SMALLEST = 16
"""Windows with a side of fewer pixels than this are ignored, because toolkits create such windows for internal use."""
_DEEPEST_FRAME = 3
_FAINTEST = 0.05 * 0xFFFFFFFF
_POPUPS = ("MENU", "DROPDOWN_MENU", "POPUP_MENU", "TOOLTIP", "NOTIFICATION", "COMBO", "DND")


@dataclass
class Toplevel:
    handle: Any
    outline: NativeWindow
    """The facts about the window, except those that come from its pixels and from pings."""
    frame: Box
    """The window's box including the window manager's decorations."""
    own_above: list[Box]
    others_above: list[Box]
    has_own_title: bool
    is_see_through: bool
    is_tk: bool = False
    """Whether the Tk toolkit made the window. Tk needs a different kind of ping."""


class WindowTree:
    """Lists the windows of the given processes at one moment. It changes nothing on the display."""

    def __init__(self, display: Any, pids: Collection[int]) -> None:
        self._display, self._root = display, display.screen().root
        self._id_bits = display.display.info.resource_id_mask
        # Ask the server which process owns each client: Tk sets no _NET_WM_PID, and a sandboxed app sets a wrong one.
        clients = display.res_query_client_ids([{"client": 0, "mask": res.LocalClientPIDMask}]).ids
        self._owners = {each.spec.client: each.value[0] for each in clients if each.value and each.value[0] in pids}

    @property
    def has_clients(self) -> bool:
        return bool(self._owners)

    def _client_of(self, window: Any) -> int:
        client: int = window.id & ~self._id_bits
        return client

    def toplevels(self) -> list[Toplevel]:
        """Return the processes' top-level windows in stacking order, the lowest first."""
        is_managed = self._root.get_attributes().all_event_masks & X.SubstructureRedirectMask
        found: list[Toplevel] = []
        tk_clients = set()
        for child in self._root.query_tree().children:
            with suppress(XError):
                attributes = child.get_attributes()
                own = list(self._own_within(child, _DEEPEST_FRAME if is_managed else 0))
                if own and self._property(child, "TK_APPLICATION"):
                    tk_clients.add(self._client_of(child))
                is_shown = attributes.map_state == X.IsViewable
                if attributes.win_class == X.InputOnly or not (own or is_shown):
                    continue
                place = child.get_geometry()
                frame = _box(place.x, place.y, place.width, place.height, 2 * place.border_width)
                for below in found if is_shown else ():
                    (below.own_above if own else below.others_above).append(frame)
                found += filter(None, (self._describe(each, frame) for each in own))
        for each in found:
            if not each.outline.takes_ping and self._client_of(each.handle) in tk_clients:
                each.is_tk, each.outline = True, replace(each.outline, takes_ping=True)
        return found

    def monitors(self) -> list[Box]:
        """Return the box of each monitor.

        If the monitors differ in size, parts of the root window are on none of them.
        """
        size = self._root.get_geometry()
        screens = self._display.xinerama_query_screens().screens if self._display.has_extension("XINERAMA") else []
        return [_box(e.x, e.y, e.width, e.height) for e in screens] or [_box(0, 0, size.width, size.height)]

    def _property(self, window: Any, name: str) -> Any:
        found = window.get_property(self._display.get_atom(name), X.AnyPropertyType, 0, 256)
        return found.value if found else ()

    def _own_within(self, window: Any, depth: int) -> Iterator[Any]:
        if self._client_of(window) in self._owners:
            yield window
        elif depth:
            for child in window.query_tree().children:
                yield from self._own_within(child, depth - 1)

    def _describe(self, window: Any, frame: Box) -> Toplevel | None:
        size = window.get_geometry()
        if min(size.width, size.height) < _SMALLEST:
            return None
        attributes, corner = window.get_attributes(), self._root.translate_coords(window, 0, 0)
        # GTK draws its own shadow, inside the window.
        left, right, top, bottom = (*self._property(window, "_GTK_FRAME_EXTENTS"), 0, 0, 0, 0)[:4]
        hints = self._property(window, "_MOTIF_WM_HINTS")
        outline = NativeWindow(
            id=window.id,
            pid=self._owners[self._client_of(window)],
            title=self._title(window),
            box=_box(corner.x + left, corner.y + top, size.width - left - right, size.height - top - bottom),
            kind=self._kind(window, attributes),
            asks_for_a_file=(role := self._property(window, "WM_WINDOW_ROLE")) == b"GtkFileChooserDialog",
            holds_a_page=role == b"browser-window",
            state=self._state(window, attributes),
            takes_ping=self._display.get_atom("_NET_WM_PING") in list(self._property(window, "WM_PROTOCOLS")),
        )
        is_undecorated = len(hints) > 2 and hints[0] & 2 and not hints[2]
        is_see_through = any(each < _FAINTEST for each in self._property(window, "_NET_WM_WINDOW_OPACITY"))
        return Toplevel(window, outline, frame, [], [], bool(is_undecorated), is_see_through)

    def _title(self, window: Any) -> str:
        for name, encoding in (("_NET_WM_NAME", "utf-8"), ("WM_NAME", "latin-1")):
            if (text := self._property(window, name)) and isinstance(text, bytes):
                return text.decode(encoding, errors="replace")
        return ""

    def _kind(self, window: Any, attributes: Any) -> Kind:
        types = list(self._property(window, "_NET_WM_WINDOW_TYPE"))

        def is_a(name: str) -> bool:
            return self._display.get_atom(f"_NET_WM_WINDOW_TYPE_{name}") in types

        if is_a("SPLASH"):
            return "splash"
        if any(map(is_a, _POPUPS)):
            return "popup"
        if is_a("DIALOG") or (self._property(window, "WM_TRANSIENT_FOR") and not attributes.override_redirect):
            return "dialog"
        return "normal"

    def _state(self, window: Any, attributes: Any) -> State:
        managed_as = (*self._property(window, "WM_STATE"), Xutil.WithdrawnState)[0]
        is_hidden = self._display.get_atom("_NET_WM_STATE_HIDDEN") in list(self._property(window, "_NET_WM_STATE"))
        if attributes.map_state == X.IsViewable and not is_hidden and managed_as != Xutil.IconicState:
            return "shown"
        return "unshown" if managed_as == Xutil.WithdrawnState else "put-away"


def _box(left: int, top: int, width: int, height: int, borders: int = 0) -> Box:
    return Box(left, top, left + width + borders, top + height + borders)
