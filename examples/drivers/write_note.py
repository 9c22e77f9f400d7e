"""Playwright, in a window that crash-harness has launched: write_note.py CDP_URL TEXT"""

import sys

from playwright.sync_api import sync_playwright


def write_note(cdp_url, text):
    with sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(cdp_url).contexts[0].pages[0]
        page.get_by_role("textbox").fill(text)
        page.get_by_text("Saved").wait_for()


if __name__ == "__main__":
    write_note(*sys.argv[1:])
