"""Observes a running app: its memory, its window, its errors, and which kind of app it is."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harness.errors import Problem
from harness.gate.build import Build
from harness.gate.run.app import AppUnderTest
from harness.gate.run.children import hidden_death
from harness.process import table
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE

_CHROMIUM_REFUSES = re.compile(r"Running as root without --no-sandbox")
_REMOTE_FILE = re.compile(r"https?://(?!(([^/:]*\.)?localhost|127[\d.]+|0\.0\.0\.0|\[::1\])[:/])|chrome-extension:")
"""Matches the URL of a file from outside the build, which may fail to load only because the machine is offline."""
_MOST_LINES = 20_000
"""The most lines of output that are kept for comparing two releases, so that the comparison stays quick."""
_READ_PAGE = """
const done = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});
const plain = (key, value) => {
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof ArrayBuffer) value = new Uint8Array(value);
  if (!ArrayBuffer.isView(value)) return typeof value === "bigint" ? String(value) : value;
  const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return "x" + Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
};
async function readIndexedDB() {
  const stores = {};
  for (const { name } of await indexedDB.databases()) {
    const database = await done(indexedDB.open(name));
    try {
      for (const storeName of database.objectStoreNames) {
        const store = database.transaction(storeName).objectStore(storeName);
        const [keys, values] = await Promise.all([done(store.getAllKeys()), done(store.getAll())]);
        stores[`${name}/${storeName}`] = values.map((value, at) => ({
          ...(store.keyPath || store.autoIncrement ? {} : { key: keys[at] }),
          ...(value?.constructor === Object ? value : { value }),
        }));
      }
    } finally {
      database.close();
    }
  }
  return JSON.parse(JSON.stringify(stores, plain));
}
let stored = null;
try {
  stored = { localStorage: { ...localStorage }, IndexedDB: await readIndexedDB() };
} catch (error) {
  if (error.name === "SecurityError") stored = {};  // A page with no origin, as at a data: URL, has no storage.
}
({
  text: document.body?.innerText ?? "",
  fields: [...document.querySelectorAll("input, textarea")].map((field) => field.value),
  stored,
})"""


@dataclass
class AppObservation:
    """What was seen of one launch of the app."""

    memory: int | None = None
    """The resident memory of all the app's processes, in bytes."""
    page_errors: tuple[str, ...] | None = None
    """The errors that the app's web pages reported. It is None if there is no page, or errors may have been missed."""
    lacks_own_file: bool = False
    """A page failed to load a script or a style sheet that the build should supply."""
    profile: str | None = None
    """The folder of the app's Chromium profile, relative to the sandbox's root."""
    screenshot: bytes | None = None
    shown: list[str] = field(default_factory=list)
    """The lines that the app printed, and the text of its pages."""
    page_data: dict[str, dict[str, object]] | None = None
    """What the app's pages have in `localStorage` and `IndexedDB`. It is None if no page could be asked."""
    seconds: float = 0
    """The time from the launch until the app was up."""
    up_at: float = 0
    """The wall-clock time at which the app was up, for comparing with the times of files."""


def look_again_at_errors(context: RunContext) -> None:
    """Examine the window once more if its page has logged an error.

    Only the page can tell that a URL which failed to load was a style sheet or a script. An examination asks it about
    the failures that were logged when it began, and so misses one that is logged while it goes on.
    """
    windows = context.observers.of(Windows)
    if windows.browser and windows.latest and windows.latest.warnings:
        windows.examine(ScreenCriteria(), PATIENCE)


def observe(context: RunContext) -> AppObservation:
    """Observe the latest launch of the app. The window is not examined again: the latest check's result is used."""
    readings = list(filter(None, map(host.measure, context.processes.pids(Role.APP))))
    seen, windows = AppObservation(sum(reading.memory for reading in readings) or None), context.observers.of(Windows)
    for profile in filter(context.sandbox.holds, sorted(table.chromium_profiles(context.processes.pids(Role.APP)))[:1]):
        seen.profile = Path(profile).resolve().relative_to(context.sandbox.root).as_posix()
    if diagnosis := windows.latest:
        shots = [each.screenshot for each in (diagnosis.window, *diagnosis.seen.windows) if each and each.screenshot]
        seen.screenshot = next(iter(shots), None)
        is_log_whole = not any(each.may_lack_errors for each in diagnosis.seen.windows)
        if windows.browser and not windows.browser.is_aside and (is_log_whole or diagnosis.warnings):
            seen.page_errors = tuple(map(context.evidence.masker().text, diagnosis.warnings))
            pages = [page for window in diagnosis.seen.windows for page in window.with_frames()]
            lost = [url for page in pages for url in (*page.lost_scripts, *page.lost_styles)]
            lost += [each.unreachable for each in diagnosis.seen.windows if each.unreachable]
            seen.lacks_own_file = any(not _REMOTE_FILE.match(url) for url in lost)
    return seen


def read_content(context: RunContext, seen: AppObservation) -> None:
    """Add to `seen` the text that the latest launch printed or shows, and what its pages have stored."""
    context.clock.begin_step(None)
    printed = context.output.printed(context.processes.latest(), unfinished=True)
    seen.shown = list(islice((line for each in printed for line in each.lines), _MOST_LINES))
    windows = context.observers.of(Windows)
    with suppress(Problem):  # A page that cannot be read is left out of the comparison.
        for driver in windows.drivers(None) if windows.browser and windows.latest else []:
            page = driver.value_of(driver.evaluate(_READ_PAGE, {}))
            if isinstance(page, dict):
                seen.shown += [*page["text"].splitlines(), *page["fields"]]
                if page["stored"] is not None:
                    earlier = seen.page_data or {}
                    seen.page_data = earlier | {
                        key: earlier.get(key, {}) | each for key, each in page["stored"].items()
                    }


def corrected_by_first_start(app: AppUnderTest, build: Build, context: RunContext) -> AppUnderTest:
    """Return the app's description, changed if its first start shows that it wraps Chromium or is a command-line tool.

    The start need not have succeeded.
    """
    launch = context.processes.latest_launch
    if not launch:
        return app
    context.processes.refresh()
    if not app.takes_switches:
        is_refused = any(map(_CHROMIUM_REFUSES.search, last_lines(context, most=200)))
        is_unseen = app.has_window and not context.observers.of(Windows).browser
        if (is_refused and launch.main_ended) or (is_unseen and table.chromium_browser(launch.child.members())):
            return replace(app, takes_switches=True)
    was_ready = any(event.kind == "marker" for event in context.evidence.result.events)
    if was_ready and launch.child.gone and launch.main_status == 0 and app.only_says_ready:
        return replace(app, is_tool=not hidden_death(app, build, context))
    return app
