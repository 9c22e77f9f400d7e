"""From pytest: Playwright in the test's own process, and Puppeteer as a command."""

import pytest

APP = "$python $here/../../fixtures/window.py --data $data --remote-debugging-port=0"


@pytest.fixture
def app(crash_harness):
    return crash_harness(APP, timeout="60s")


def comes_back(app, text):
    app.wait(f"^saved: {text}$")
    app.crash()
    app.launch()
    app.wait(screen="green", text=text)


def test_with_playwright(app):
    from playwright.sync_api import sync_playwright

    app.launch()
    with sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(app.cdp_url).contexts[0].pages[0]
        page.get_by_role("textbox").fill("Buy milk")
    comes_back(app, "Buy milk")


def test_with_puppeteer(app):
    app.launch()
    app.run(["node", "$here/write-note.cjs", app.cdp_url, "Buy milk"])
    comes_back(app, "Buy milk")
