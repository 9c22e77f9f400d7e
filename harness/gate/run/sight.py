"""What an app that is up looks like, and what kind of app it has turned out to be."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harness.errors import Problem
from harness.gate.run.subject import Subject
from harness.process import table
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines

_CHROMIUM_REFUSES = re.compile(r"Running as root without --no-sandbox")
_ELSEWHERE = re.compile(r"https?://(?!(([^/:]*\.)?localhost|127[\d.]+|0\.0\.0\.0|\[::1\])[:/])|chrome-extension:")
"""A script that is not the build's to supply: the machine may be offline."""
_MOST_LINES = 20_000
_READ_PAGE = """({
  text: document.body?.innerText ?? "",
  fields: [...document.querySelectorAll("input, textarea")].map((field) => field.value),
  stored: (() => { try { return { ...localStorage }; } catch { return null; } })(),
})"""


@dataclass
class Sight:
    memory: int | None = None
    """Resident, over all its processes."""
    page_errors: tuple[str, ...] | None = None
    """None where there is no page to ask."""
    lacks_own_script: bool = False
    profile: str | None = None
    """The folder of its Chromium profile, from the sandbox's root."""
    screenshot: bytes | None = None
    shown: list[str] = field(default_factory=list)
    """What it has printed, and the text of its pages."""
    local_storage: dict[str, str] | None = None
    seconds: float = 0
    """From its launch until it was up."""
    up_at: float = 0
    """By the clock of files."""


def look(context: RunContext) -> Sight:
    """At the latest launch, with the screen as the latest check saw it."""
    readings = list(filter(None, map(host.measure, context.processes.pids(Role.APP))))
    sight, windows = Sight(sum(reading.memory for reading in readings) or None), context.observers.of(Windows)
    for profile in filter(context.sandbox.holds, sorted(table.chromium_profiles(context.processes.pids(Role.APP)))[:1]):
        sight.profile = Path(profile).resolve().relative_to(context.sandbox.root).as_posix()
    if diagnosis := windows.latest:
        shots = [each.screenshot for each in (diagnosis.window, *diagnosis.seen.windows) if each and each.screenshot]
        sight.screenshot = next(iter(shots), None)
        if windows.browser:
            sight.page_errors = tuple(map(context.evidence.masker().text, diagnosis.warnings))
            pages = [page for window in diagnosis.seen.windows for page in window.with_frames()]
            lost = [url for page in pages for url in page.lost_scripts]
            lost += [each.unreachable for each in diagnosis.seen.windows if each.unreachable]
            sight.lacks_own_script = any(not _ELSEWHERE.match(url) for url in lost)
    return sight


def read(context: RunContext, sight: Sight) -> None:
    """Adds the text that the latest launch shows and its pages store."""
    context.clock.begin_step(None)
    printed = context.output.printed(context.processes.latest(), unfinished=True)
    sight.shown = list(islice((line for each in printed for line in each.lines), _MOST_LINES))
    windows = context.observers.of(Windows)
    with suppress(Problem):  # what cannot be read is not compared
        for driver in windows.drivers(None) if windows.browser and windows.latest else []:
            page = driver.value_of(driver.evaluate(_READ_PAGE, {}))
            if isinstance(page, dict):
                sight.shown += [*page["text"].splitlines(), *page["fields"]]
                if page["stored"] is not None:
                    sight.local_storage = (sight.local_storage or {}) | page["stored"]


def corrected(subject: Subject, context: RunContext) -> Subject:
    """After its first start, whether or not that went well."""
    launch = context.processes.latest_launch
    if not launch:
        return subject
    context.processes.refresh()
    if not subject.takes_switches:
        is_refused = any(map(_CHROMIUM_REFUSES.search, last_lines(context, most=200)))
        is_unseen = subject.has_window and not context.observers.of(Windows).browser
        if (is_refused and launch.main_ended) or (is_unseen and table.chromium_browser(launch.child.members())):
            return replace(subject, takes_switches=True)
    was_ready = any(event.kind == "marker" for event in context.evidence.result.events)
    if was_ready and launch.child.gone and launch.main_status == 0 and not (subject.has_window or subject.ready_port):
        return replace(subject, is_tool=True)
    return subject
