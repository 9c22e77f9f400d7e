"""A busy page that was paused for its stack goes on only after it has told its allocations."""

from harness.screen.pages.protocol import Reply
from harness.screen.pages.window import Window

FRAME = {"functionName": "grow", "url": "", "lineNumber": 0, "columnNumber": 0}
PROFILE = {"head": {"children": [{"callFrame": FRAME, "selfSize": 4096, "children": []}]}}


class BusyPage:
    """Acts as Chromium does for a page in a loop: calls queue until it is paused, but `Debugger.resume` overtakes."""

    def __init__(self):
        self.is_paused, self.queue = False, []

    def call(self, method, params, session, then=None):
        reply = Reply(then)
        if method == "Debugger.resume":
            self.is_paused = False
        else:
            self.queue.append(reply)
        return reply

    def answer(self):
        while self.is_paused and self.queue:
            self.queue.pop(0).settle({"profile": PROFILE})


def test_a_pending_reading_is_answered_before_the_pause_ends():
    page = BusyPage()
    window = Window(page, {"targetId": "1", "url": "app://main", "title": "Chat", "type": "page"}, None)
    window.allocations.read()
    window._wants_stack = page.is_paused = True
    window.hear("Debugger.paused", {"reason": "other", "callFrames": []})
    page.answer()
    assert (window.allocations.latest, page.is_paused) == ({("grow",): 4096}, False)
