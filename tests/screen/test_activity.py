"""The requests of a window's later documents are followed again, but not for long if nobody examines them."""

from contextlib import closing

import pytest
from later_documents import WAITING, assert_later_document_is_doubted

from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.pages.activity import MOST_UNEXAMINED, RequestLog
from harness.screen.pages.protocol import Endpoint

PARSED = {"name": "DOMContentLoaded", "frameId": "main"}


@pytest.mark.parametrize(
    ("page", "script"), [*(pytest.param(*each, marks=pytest.mark.thorough) for each in WAITING[:2]), *WAITING[2:]]
)
def test_a_healthy_document_does_not_vouch_for_the_next(desktop, page, script):
    desktop.open("healthy")
    with closing(ChromiumBrowser(Endpoint("127.0.0.1", desktop.port))) as browser:
        assert_later_document_is_doubted(browser, page, script)


@pytest.mark.parametrize("is_examined", [False, True])
def test_a_busy_document_is_followed_for_long_only_if_it_is_examined(is_examined):
    calls = []
    log = RequestLog(lambda method, **_: calls.append(method))
    log.stop()
    log.note_document()
    log.hear_lifecycle(PARSED)
    log.hear("Network.webSocketFrameReceived", {})
    assert calls == ["Network.enable"]
    if is_examined:
        log.follow()
    for _ in range(MOST_UNEXAMINED):
        log.hear("Network.webSocketFrameReceived", {})
    assert calls[1:] == ([] if is_examined else ["Network.disable"])
    assert not log.has_ended


def test_a_window_that_nobody_has_examined_is_not_followed():
    log = RequestLog(lambda method, **_: pytest.fail(method))
    log.note_document()
    log.hear_lifecycle(PARSED)
    assert log.busy_frames == {"main"}
