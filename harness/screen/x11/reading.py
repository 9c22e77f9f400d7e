"""Reads an app's windows from an X11 display: their positions, their pixels and their answers to pings."""

import io
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PIL import Image, PngImagePlugin
from Xlib import X
from Xlib.error import XError

from harness.process import table
from harness.screen.diagnose.desktop import Box, DesktopSeen, NativeWindow, PagePicture, Paint
from harness.screen.diagnose.desktop_rules import is_spinner_sized, judge_native_window, may_hide_a_page
from harness.screen.x11.address import Address
from harness.screen.x11.backgrounds import layers
from harness.screen.x11.connection import BROKEN, open_display
from harness.screen.x11.paint import has_ink, mask_of, measure
from harness.screen.x11.pings import Pings
from harness.screen.x11.tree import Toplevel, WindowTree

# The numbers below are our own choices. No standard or other program fixes them.
_PING_WAIT = 0.1
_STILLNESS = 0.4
"""An icon that has not changed for this many seconds is not a spinner."""
_FULL_COLOUR = (24, 32)


class DisplayReader:
    """Takes readings of one display. Any method may block on the X server, so `ScreenWatch` calls it in a thread."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._display: Any = None
        self._pings: Pings | None = None
        self._began: float | None = None
        self._icons: dict[int, tuple[Box, bytes, float, bool]] = {}
        """Tracks each window that shows only an icon, keyed by window ID.

        The values are the icon's box, its pixels, the time of its last change, and whether it has ever changed.
        """

    def close(self) -> None:
        if self._display:
            with suppress(*BROKEN):
                self._display.close()
        self._display = self._pings = None

    def look(self, pids: Collection[int], pages: Sequence[tuple[str, bytes]] = ()) -> DesktopSeen:
        """Return what the display shows of these processes' windows.

        `pages` holds the title and screenshot of each page to compare with the display. If they are Chromium's pages,
        no window is pinged.
        """
        try:
            self._display = self._display or open_display(self._address)
            return self._look(pids, pages)
        except XError as refusal:
            return DesktopSeen(unreadable=f"the display {self._address.display} refused: {type(refusal).__name__}")
        except BROKEN as problem:
            self.close()
            return DesktopSeen(unreadable=f"the display {self._address.display} cannot be reached: {problem}")

    def _look(self, pids: Collection[int], pages: Sequence[tuple[str, bytes]]) -> DesktopSeen:
        display, name = self._display, self._address.display
        if display.has_extension("XWAYLAND"):
            return DesktopSeen(unreadable="it is a Wayland display")
        if not display.has_extension("X-Resource") or display.screen().root_depth not in _FULL_COLOUR:
            return DesktopSeen(unreadable=f"the display {name} lacks X-Resource, or 24-bit colour")
        tree = WindowTree(display, pids)
        if not tree.has_clients:
            return DesktopSeen(unreadable=f"the app is not connected to the display {name}")
        self._began = self._began or time.monotonic()
        toplevels, monitors = tree.toplevels(), tree.monitors()
        pings = self._pings = self._pings or Pings(display)
        runs_chromium = any(map(table.is_chromium_helper, pids))
        may_ask = not (pages and runs_chromium)
        for each in toplevels if may_ask else ():
            if each.outline.takes_ping and each.outline.state == "shown":
                pings.ask(each.handle, is_tk=each.is_tk)
        pings.listen(_PING_WAIT)  # Do this before reading pixels, since a window paints before it answers.
        repainted = pings.repainted if may_ask and not self._has_compositor() else None

        def read(toplevel: Toplevel) -> NativeWindow:
            window = self._with_pixels(toplevel, monitors, repainted)
            pings.listen(0)
            return replace(
                window,
                has_answered=window.id in pings.answered,
                silent_for=pings.silence_of(window.id),
                is_stopped=table.is_stopped(window.pid),
                runs_chromium=runs_chromium,
            )

        windows = [read(each) for each in toplevels]
        for index, each in enumerate(toplevels):
            # Only a window that looks healthy is asked. A repaint could cure a black one, and so hide its fault.
            if each.handle.id not in pings.repainted and judge_native_window(windows[index]).cause == "window-stale":
                pings.ask_to_repaint(each.handle)
                pings.listen(_PING_WAIT)
                windows[index] = read(each)
        return DesktopSeen(
            windows=tuple(windows),
            pages=tuple(_picture_of(*each, closely=any(map(may_hide_a_page, windows))) for each in pages),
            watched_for=time.monotonic() - self._began,
        )

    def _with_pixels(
        self, toplevel: Toplevel, monitors: list[Box], repainted: dict[int, list[Box]] | None
    ) -> NativeWindow:
        """Return the facts about the window, with those that come from its pixels.

        `repainted` is `Pings.repainted`, or None to skip the check for pixels that another program left behind.
        """
        window = toplevel.outline
        parts = [part for each in monitors if (part := window.box.within(each)).area]
        if window.state != "shown" or not parts:
            return replace(window, on_screen=float(bool(parts)))
        box = max(parts, key=lambda each: each.area)
        own, others = (
            [each.within(box).moved(-box.left, -box.top) for each in above if each.within(box).area]
            for above in (toplevel.own_above, toplevel.others_above)
        )
        picture = self._read(self._display.screen().root, box)
        paint = measure(picture, own + others, has_own_title=toplevel.has_own_title)
        if paint and (drawn := self._composited_from(toplevel, box)):
            own_paint = measure(drawn, own + others, has_own_title=toplevel.has_own_title) or paint
            if paint.ink and not (own_paint.ink or own_paint.bar_ink):  # The content is behind a transparent window.
                picture, paint = drawn, own_paint
            elif own_paint.ink and not (paint.ink or paint.bar_ink):  # The screen is locked or switched off.
                paint, others = None, [Box(0, 0, *picture.size)]
        may_be_stale = repainted is not None and self._has_unexplained_ink(
            toplevel, picture, box, own + others, repainted.get(window.id)
        )
        for each in others:  # Keep other programs' windows out of the saved screenshot.
            picture.paste("grey", each)
        picture.save(png := io.BytesIO(), "PNG", compress_level=1)
        return replace(
            window,
            on_screen=min(sum(each.area for each in parts) / window.box.area, 1),
            under_own=_share(picture, own),
            under_others=_share(picture, others),
            paint=paint,
            may_be_stale=may_be_stale,
            is_turning=self._is_turning(window.id, picture, paint),
            screenshot=png.getvalue(),
        )

    def _has_unexplained_ink(
        self, toplevel: Toplevel, picture: Image.Image, box: Box, hidden: list[Box], drawn: list[Box] | None
    ) -> bool:
        """Return whether the picture of `box` has ink (outlines of text or icons) that another program may have left.

        That is ink in a place where the app was not seen to draw, and which the X server does not fill with a
        background. `drawn` is None until the window has been asked to repaint. Backgrounds are tested only after that,
        because the test is slow in a window that is made of many others.
        """
        if drawn is None:
            return has_ink(picture, [(each, True) for each in hidden])
        origin = self._display.screen().root.translate_coords(toplevel.handle, 0, 0)
        corner = origin.x - box.left, origin.y - box.top
        explained = [(each, True) for each in hidden] + [(each.moved(*corner), True) for each in drawn]
        filled = layers(self._display, toplevel.handle, corner, Box(0, 0, *picture.size))
        return has_ink(picture, explained) and has_ink(picture, [*filled, *explained])

    def _read(self, drawable: Any, box: Box) -> Image.Image:
        reply = drawable.get_image(box.left, box.top, box.width, box.height, X.ZPixmap, 0xFFFFFFFF)
        is_little_endian = self._display.display.info.image_byte_order == X.LSBFirst
        return Image.frombytes(
            "RGB", (box.width, box.height), reply.data, "raw", "BGRX" if is_little_endian else "XRGB"
        )

    def _has_compositor(self) -> bool:
        display = self._display
        return bool(display.get_selection_owner(display.get_atom(f"_NET_WM_CM_S{display.get_default_screen()}")))

    def _composited_from(self, toplevel: Toplevel, box: Box) -> Image.Image | None:
        """Return the window's own pixels, before the compositor blends them. Return None if there is no compositor."""
        if not self._has_compositor():
            return None
        if toplevel.is_see_through:
            return Image.new("RGB", (box.width, box.height))
        with suppress(XError):
            corner = self._display.screen().root.translate_coords(toplevel.handle, 0, 0)
            return self._read(toplevel.handle, box.moved(-corner.x, -corner.y))
        return None

    def _is_turning(self, window_id: int, picture: Image.Image, paint: Paint | None) -> bool | None:
        """Return whether the window shows only an icon that changes without moving, or None if that is unknown."""
        before, now = self._icons.pop(window_id, None), time.monotonic()
        if not (paint and paint.spot and is_spinner_sized(paint.spot)):
            return None
        place = paint.spot.joined(before[0]) if before else paint.spot
        look = picture.crop(paint.spot).tobytes()
        since, has_changed = before[2:] if before and before[1] == look else (now, bool(before))
        self._icons[window_id] = place, look, since, has_changed
        has_travelled = max(place.width, place.height) > 1.5 * max(paint.spot.width, paint.spot.height)
        return False if has_travelled or now - since >= _STILLNESS else has_changed or None


def _share(picture: Image.Image, boxes: list[Box]) -> float:
    return mask_of(picture.size, boxes).histogram()[0] / (picture.width * picture.height) if boxes else 0


def _picture_of(title: str, png: bytes, *, closely: bool) -> PagePicture:
    image = PngImagePlugin.PngImageFile(io.BytesIO(png))
    return PagePicture(title, image.width * image.height, measure(image.convert("RGB")) if closely else None)
