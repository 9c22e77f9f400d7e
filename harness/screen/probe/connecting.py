"""Connects to an app's pages with the client for its web engine, Chromium or WebKit."""

from collections.abc import Callable

from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.pages.browser import Browser
from harness.screen.pages.protocol import Endpoint
from harness.screen.webkit.inspector import Inspector


def connect(
    app: Endpoint | Inspector,
    *,
    resident: bool = False,
    on_console: Callable[[str], None] | None = None,
    on_news: Callable[[], None] | None = None,
) -> Browser:
    """Start to connect to Chromium's debugging port or to WebKit's inspector. `Browser` explains the options."""
    if not isinstance(app, Inspector):
        return ChromiumBrowser(app, resident=resident, on_console=on_console, on_news=on_news)
    # The probe of a Chromium should not wait for WebKit's client to load.
    from harness.screen.webkit.browser import WebKitBrowser

    return WebKitBrowser(app, resident=resident, on_console=on_console, on_news=on_news)
