"""Asks X11 windows for signs of life: to answer a ping, and to paint themselves again."""

import random
import select
import time
from contextlib import suppress
from typing import Any

from Xlib import X
from Xlib.error import XError
from Xlib.ext import damage
from Xlib.protocol import event

from harness.screen.diagnose.desktop import Box


class Pings:
    def __init__(self, display: Any) -> None:
        self._display = display
        self.answered: set[int] = set()
        """The IDs of the windows that have answered at least one ping."""
        self.repainted: dict[int, list[Box]] = {}
        """The boxes that each window has drawn in since it was asked to repaint, keyed by window ID."""
        self._open: dict[int, tuple[int, float]] = {}
        """The identifying number and the send time of each unanswered ping, keyed by window ID."""
        self._stamp = random.randrange(1, 1 << 16)  # This tells our pings from the window manager's.
        self._mailbox: Any = None
        # Qt sends its answer with the first of these event masks, and other toolkits use the second.
        display.screen().root.change_attributes(event_mask=X.StructureNotifyMask | X.SubstructureNotifyMask)

    def ask(self, window: Any, *, is_tk: bool) -> None:
        """Send a ping to the window, unless an earlier ping to it is still unanswered."""
        if window.id in self._open:
            return
        self._stamp += 1
        self._open[window.id] = self._stamp, time.monotonic()
        atom = self._display.get_atom
        if not is_tk:
            data = (32, [atom("_NET_WM_PING"), self._stamp, window.id, 0, 0])
            window.send_event(event.ClientMessage(window=window, client_type=atom("WM_PROTOCOLS"), data=data))
            return
        # Tk does not support pings. Ask it for a selection that nobody owns instead, which its event loop refuses.
        self._mailbox = self._mailbox or self._display.screen().root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly)
        nothing = atom("_CRASH_HARNESS_PING")
        names = {"selection": nothing, "target": nothing, "property": nothing}
        window.send_event(event.SelectionRequest(time=self._stamp, owner=window, requestor=self._mailbox, **names))

    def ask_to_repaint(self, window: Any) -> None:
        """Ask the window to paint itself again. The X server's DAMAGE extension tells us where it draws."""
        if not self._display.has_extension("DAMAGE"):
            self.repainted[window.id] = []
            return
        self._display.damage_query_version()
        changes = window.damage_create(damage.DamageReportDeltaRectangles)
        self._display.sync()
        self.listen(0)  # The server begins by reporting the whole window as changed, which proves nothing.
        self.repainted[window.id] = []
        self._display.damage_subtract(changes)
        parts = [window]
        for part in parts:
            with suppress(XError):  # The part has just been destroyed.
                size = part.get_geometry()
                exposed = event.Expose(window=part, x=0, y=0, width=size.width, height=size.height, count=0)
                part.send_event(exposed, X.ExposureMask)
                parts += part.query_tree().children

    def listen(self, seconds: float) -> None:
        """Collect answers until every window has answered and repainted, or until `seconds` have passed."""
        deadline = time.monotonic() + seconds
        self._display.flush()
        while True:
            while self._display.pending_events():
                self._hear(self._display.next_event())
            has_all = not self._open and all(self.repainted.values())
            if has_all or (left := deadline - time.monotonic()) <= 0:
                return
            select.select([self._display], [], [], left)

    def silence_of(self, window_id: int) -> float:
        return time.monotonic() - self._open[window_id][1] if window_id in self._open else 0

    def _hear(self, news: Any) -> None:
        if type(news).__name__ == "DamageNotify":  # python-xlib makes this class anew for each connection.
            drawn = Box(0, 0, news.area.width, news.area.height).moved(news.area.x, news.area.y)
            self.repainted.get(news.drawable.id, []).append(drawn)
        if news.type in (X.DestroyNotify, X.UnmapNotify):
            self._open.pop(news.window.id, None)
            self.repainted.pop(news.window.id, None)
        if news.type == X.ClientMessage and news.data[0] == 32:
            stamp = news.data[1][1] if news.data[1][0] == self._display.get_atom("_NET_WM_PING") else None
        else:
            stamp = news.time if news.type == X.SelectionNotify else None
        for window_id in [each for each, (wanted, _) in self._open.items() if wanted == stamp]:
            del self._open[window_id]
            self.answered.add(window_id)
