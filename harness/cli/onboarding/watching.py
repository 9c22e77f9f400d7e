"""Watches one launch: what it prints, where it listens, whether it has a window, and what it writes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from harness.cli.onboarding.command import Placed
from harness.cli.onboarding.trial import try_out
from harness.errors import Misuse, Unknown
from harness.process import table
from harness.record.masking import MASK, Masker
from harness.report.inert import inert
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.journal.file import LineReader
from harness.runtime.observers.native_windows import NativeTarget
from harness.runtime.observers.text_fields import TextFields
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role, Started
from harness.runtime.sandbox.listing import Listing, compare
from harness.steps.sequence import perform, sleep
from harness.wording import plural

SETTLES = 2.0
"""An app counts as started once it has shown some activity, and then nothing new for this many seconds."""
_LOOK_INTERVAL = 0.1
_MOST_LINES = 2000
"""The most printed lines that are kept as candidates for a `wait` step. We chose the limit to bound memory."""
_HEAD = 16
"""The number of bytes read from each file. This is the length of the signature that starts an SQLite database."""


@dataclass
class Sighting:
    """Everything that was observed during one launch."""

    lines: list[tuple[float, str]] = field(default_factory=list)
    """The lines that the app printed, each with the seconds since the launch."""
    seconds: float = 0
    exited: bool = False
    ports: dict[int, str | None] = field(default_factory=dict)
    """The ports on which the app listened, each with the variable that supplied it, such as `$port`, or None."""
    is_chromium: bool = False
    has_debugger: bool = False
    has_native_window: bool = False
    has_text_field: bool = False
    screen: str | None = None
    """The `screen` check's complaint about the window. This is empty if the check passed, and None without a window."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The files that the app wrote, each with its first bytes."""


def watch(placed: Placed, path: Path, limit: float, say: Callable[[str], None]) -> Sighting:
    """Launch the command once, and return what was observed. Raise `Unknown` if the launch was not healthy.

    `path` is where the scenario will be written, and `limit` is the most seconds to watch.
    """
    sighting = Sighting()
    keys = {
        "app": {"command": placed.words, "cwd": placed.cwd or ".", "env": placed.env},
        "setup": [{"copy": source, "to": target} for source, target in placed.copies.items()],
        # The last step is never performed. It is there only so that the run switches accessibility on.
        "steps": ["launch", {"wait": {"screen": "green"}}, {"wait": {"restored": "any text at all"}}],
    }

    def follow(scenario: Scenario, context: RunContext) -> None:
        launch, wait_for_window, _ = scenario.steps
        before = context.snapshots.scan(content=False)
        perform([launch], context, context.evidence.result.steps)
        after = _follow(context.processes.latest(), context, sighting, limit)
        if (sighting.has_debugger or sighting.has_native_window) and not sighting.exited:
            try:
                perform([wait_for_window], context, context.evidence.result.steps)
                sighting.screen = ""
                with suppress(Unknown):
                    sighting.has_text_field = any(
                        each.is_multi_line for each in TextFields(context, None).look().fields
                    )
            except Ended as ended:
                sighting.screen = ended.failures[0].message
        _, added, changed = compare(before, after)
        for file in filter(Path.is_file, map(Path, sorted([*added, *changed]))):
            with suppress(OSError), file.open("rb") as opened:
                sighting.files[context.sandbox.show(file)] = opened.read(_HEAD)

    result = try_out(keys, path, follow, runs_in_project=True)
    for sentence in result.forced_kills:
        say(inert(sentence))
    if result.failures:
        problem = result.failures[0]
        if problem.misuse:
            raise Misuse(problem.message)
        said = [f"its last {plural(len(result.last_lines), 'line')}:", *result.last_lines] if result.last_lines else []
        raise Unknown("\n  ".join([f"the launch was not healthy: {problem.message}", *said]))
    # Drop the lines and file names that hold a secret, because the proposed scenario will be committed and shared.
    masker = Masker()
    sighting.files = {name: head for name, head in sighting.files.items() if not masker.found_in(name)}
    sighting.lines = [(at, line) for at, line in sighting.lines if MASK not in masker.text(line.replace(MASK, ""))]
    return sighting


def _follow(launch: Started, context: RunContext, sighting: Sighting, limit: float) -> Listing:
    """Fill in `sighting` until the app ends, goes quiet or runs out of time.

    Return the sandbox's files at that point.
    """
    began = time.monotonic()
    reader = LineReader(context.output.journal, launch.start, {launch.source})
    state = (0, 0, context.snapshots.scan(content=False))
    changed_at = None
    while True:
        sleep(context, _LOOK_INTERVAL)
        launch.child.refresh()
        sighting.exited, now = launch.child.gone, time.monotonic()
        for printed in reader.read(context.output.end(), now + _LOOK_INTERVAL):
            room = _MOST_LINES - len(sighting.lines)
            sighting.lines += [(printed.time - began, line) for line in printed.lines[:room] if line.strip()]
        _look_at_processes(context, sighting)
        listing = context.snapshots.scan(content=False)
        # A browser keeps changing its profile, so its files do not count as activity.
        latest = (
            len(sighting.lines),
            len(sighting.ports) + sighting.has_native_window,
            {} if sighting.is_chromium else listing,
        )
        if latest != state:
            state, changed_at = latest, now
        sighting.seconds = now - began
        if sighting.exited or sighting.seconds > limit or (changed_at and now > changed_at + SETTLES):
            break
    sighting.lines += [(prompt.time - began, prompt.lines[0]) for prompt in reader.unfinished()]
    return listing


def _look_at_processes(context: RunContext, sighting: Sighting) -> None:
    pids = context.processes.pids(Role.APP)
    sighting.is_chromium |= table.chromium_browser(pids) is not None
    given = {context.variables.values.get(name): f"${name}" for name in ("port", "cdp_port")}
    for pid in pids:
        with suppress(psutil.Error):
            for each in psutil.Process(pid).net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr:
                    sighting.ports[each.laddr.port] = given.get(each.laddr.port)
    sighting.has_debugger |= context.observers.of(Windows).browser is not None
    if sighting.is_chromium or sighting.has_debugger:
        sighting.has_native_window = False
    elif not sighting.has_native_window:
        sighting.has_native_window = NativeTarget.find(context, None, dialogs_only=False) is not None
