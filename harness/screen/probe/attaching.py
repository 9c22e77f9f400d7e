"""Finds a running app, attaches to its debugging port, and examines it once."""

import time
from contextlib import closing
from functools import partial

from harness.process import table
from harness.screen.chromium import discovery
from harness.screen.chromium.dumps import DumpFinder
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.pages.browser import Browser
from harness.screen.pages.examine import Examination
from harness.screen.pages.freezes import FreezeLog
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe.connecting import connect
from harness.screen.probe.outcome import ProbeResult
from harness.screen.webkit.inspector import Inspector, free_inspectors
from harness.units import show_duration

# The numbers below are our own choices. No standard or other program fixes them.
_QUICK_LOOK = 0.5
"""The process table is read only if there is no verdict after this many seconds. Most verdicts come sooner."""
_REDIAL_PAUSE = 0.1
_MAX_NON_CDP_ANSWERS = 3
"""The probe gives up on a port after this many connections on which the server did not speak DevTools."""


def find_app(pid: int | None, pids: list[int] | None = None) -> Endpoint | Inspector | ProbeResult:
    """Return the debugging port of the one matching app, or a result that says why there is not exactly one.

    With `pid`, search that process and its descendants. Otherwise search `pids`, which defaults to all the user's
    processes.
    """
    if pid and table.is_gone(pid):
        return ProbeResult.exited(f"there is no process {pid}")
    pids = table.family(pid) if pid else discovery.own_processes() if pids is None else pids
    found = discovery.candidates(pids)
    apps: list[discovery.Candidate | Inspector] = [
        *(each for each in found if pid or not each.is_browser),
        *free_inspectors(pids),
    ]
    if len(apps) == 1:
        return apps[0] if isinstance(apps[0], Inspector) else apps[0].endpoint
    if apps:
        return ProbeResult.unreachable(f"{len(apps)} apps have a debugging port; name one: {', '.join(map(str, apps))}")
    skipped = f"; passed over as ordinary browsers: {', '.join(map(str, found))}" if found else ""
    whose = f"neither process {pid} nor one that it started" if pid else "none of your running apps"
    return ProbeResult.unreachable(f"{whose} has a debugging port{skipped}")


def has_no_port(pid: int) -> bool:
    return not discovery.candidates(table.family(pid))


def inspector_at(endpoint: Endpoint) -> Inspector | None:
    """Return the WebKit inspector of one of the user's apps that is served at the endpoint, if there is one."""
    return next((e for e in free_inspectors(discovery.own_processes()) if _is_named(e.endpoint, endpoint)), None)


class AttachedProbe:
    """Examines the app at one debugging port. If the connection drops, it reconnects unless the app has exited."""

    def __init__(self, app: Endpoint | Inspector, wanted: ScreenCriteria, pid: int | None) -> None:
        self._app, self._wanted, self._main = app, wanted, pid
        self._has_spoken = False

    def probe(self, deadline: float) -> ProbeResult:
        """Examine the app until its verdict is settled, or until `deadline` on the monotonic clock."""
        non_cdp_answers = 0
        dropped: Diagnosis | None = None
        while True:
            with closing(connect(self._app)) as browser:
                diagnosis = self._examine(browser, deadline)
                connection = browser.connection
                if diagnosis.cause == "renderer-crashed":
                    return _with_newest_dump(ProbeResult(diagnosis), browser)
                if diagnosis.cause != "no-cdp" or not connection.lost or isinstance(self._app, Inspector):
                    return ProbeResult(dropped if dropped and _has_heard_nothing(diagnosis) else diagnosis)
            dropped = diagnosis
            if self._main_is_gone():
                return ProbeResult.exited(f"the main process (pid {self._main}) is gone")
            self._has_spoken |= connection.product is not None
            non_cdp_answers += not self._has_spoken
            is_hopeless = not (connection.accepted or self._has_spoken) or non_cdp_answers >= _MAX_NON_CDP_ANSWERS
            if is_hopeless or time.monotonic() + 2 * _REDIAL_PAUSE > deadline:
                return ProbeResult(diagnosis)
            time.sleep(_REDIAL_PAUSE)

    def _examine(self, browser: Browser, deadline: float) -> Diagnosis:
        examination = Examination(browser, self._wanted, launched=False, wary=True)
        freezes = FreezeLog()

        def pause(until: float) -> None:
            freezes.ping(browser)
            browser.pause(until)

        diagnosis = examination.run(min(time.monotonic() + _QUICK_LOOK, deadline), pause)
        if examination.is_settled:
            return diagnosis
        if browser.connection.lost:
            return examination.step()  # The connection may have dropped after the last step.
        if browser.processes and browser.is_local:
            self._main = browser.pids("browser")[0]
        elif browser.connection.accepted and not browser.ready and (holder := holder_of(browser.connection.endpoint)):
            self._main, examination.is_chromium = holder, True
            browser.find_processes = partial(table.family, holder)
        return freezes.add_to(examination.run(deadline, pause))

    def _main_is_gone(self) -> bool:
        return bool(self._main and table.is_gone(self._main))


def _has_heard_nothing(diagnosis: Diagnosis) -> bool:
    """Return whether the window has neither answered nor been silent for long enough to count as hung."""
    silent_for = diagnosis.window.silent_for if diagnosis.window else 0
    return diagnosis.colour == "UNKNOWN" and silent_for is not None and silent_for < SHORTEST_HANG


def holder_of(endpoint: Endpoint) -> int | None:
    """Return the pid of the Chromium that listens on the endpoint. This tells a hung app from another silent server."""
    found = discovery.candidates(discovery.own_processes(), endpoint.port)
    return next((e.pid for e in found if _is_named(e.endpoint, endpoint)), None)


def _is_named(served: Endpoint, given: Endpoint) -> bool:
    hosts = ("127.0.0.1", "::1") if given.host == "localhost" else (given.host,)
    return served.port == given.port and served.host in hosts


def _with_newest_dump(outcome: ProbeResult, browser: Browser) -> ProbeResult:
    for found in DumpFinder(browser.pids("browser")[0]).find()[-1:] if browser.is_local else ():
        age = show_duration(max(time.time() - found.written, 0))
        outcome.dump = found
        outcome.notes += [f"the app's newest minidump, {age} old, which may be of an earlier crash:"]
        outcome.notes += [f"  {line}" for line in (found.dump, *found.dump.details(), found.path)]
    return outcome
