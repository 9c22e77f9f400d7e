"""Implements `probe -- CMD`, which launches the app in a one-step scenario and then probes it.

A wrapper such as npm may not pass Chromium's switches on, so several forms of the command are tried. See
`_ways_to_launch`.
"""

import os
import shutil
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.cli.probe_waiting import await_verdict
from harness.errors import Misuse, Unknown
from harness.process import table
from harness.process.host import host
from harness.process.ledger import unstored_run
from harness.runner.loading.builder import build
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import Settings
from harness.runner.running import new_result, perform_steps, run_scenario
from harness.runtime.context import RunContext
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import Ended
from harness.runtime.observers.displays import NATIVE_TEXT
from harness.runtime.observers.node_heaps import NodeHeaps
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines
from harness.screen.chromium import launching
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.probe.flight_recorder import FlightRecorder, with_story
from harness.screen.probe.outcome import ProbeResult
from harness.screen.probe.story import tell
from harness.syntax.variables import literal
from harness.units import show_size

_TIMEOUT = 30.0
"""The seconds that a launched app has to show itself, unless the user gives a timeout. We chose the value."""
_LOCKS = ("SingletonLock", "SingletonSocket", "SingletonCookie")
"""Chromium's lock files, which are left out when a profile is copied.

With them, the launched app would hand over to an instance that is already running on the original profile.
"""
_NO_PORT = "the app runs Chromium, but its debugging switch did not arrive; set it in the main process"


@dataclass(frozen=True)
class _Way:
    """One way to launch the command."""

    words: list[str]
    has_switches: bool
    note: str = ""
    """The note that tells the user how the app was launched. It is shown only if an earlier way failed."""


class _TryNext(Exception):
    """Raised when a launch shows that the next way of launching must be tried."""


class _NamesAProfile(Exception):
    """Raised when a wrapper script gives Chromium one of the user's profiles. The argument is the profile's folder."""


class _OnRealProfile(Exception):
    """Raised when the app has started on one of the user's real profiles, so that it must not be launched again."""


def _ways_to_launch(argv: list[str], *, switches: bool) -> list[_Way]:
    """Return the forms of the command to try, in order. The result of the last form is always accepted."""
    words = [launching.PRIVATE_PROFILE if launching.profile_in([each]) else literal(each) for each in argv]
    plain = _Way(words, False, "Chromium's switches did not get through, so it was launched again without them")
    ways = [_Way(each, True, f"it was launched again as: {' '.join(each)}") for each in launching.ways_to_pass(words)]
    # Without X11, only a page can be judged, and that needs the switches. So no plain launch is tried after them.
    if not (switches and host.uses_x11):
        return ways if switches else [plain]
    if launching.takes_switches(argv[0]):
        return [*ways, plain]
    return [plain, replace(ways[0], note="it runs Chromium, so it was launched again with a debugging port")]


def launch_and_probe(
    argv: list[str],
    wanted: ScreenCriteria,
    timeout: float | None,
    watch: FlightRecorder | None,
    *,
    switches: bool = True,
) -> ProbeResult:
    probe = _LaunchedProbe(wanted, timeout, watch, launching.profile_in(argv))
    ways = _ways_to_launch(argv, switches=switches)
    for count, way in enumerate(ways, 1):
        with suppress(_TryNext):
            outcome = probe.launch(way, is_last=way is ways[-1])
            outcome.notes += [f"{way.note} ({count} launches in all)"] if count > 1 else []
            return outcome
    raise AssertionError("the last way is always judged")


@dataclass
class _LaunchedProbe:
    wanted: ScreenCriteria
    timeout: float | None
    watch: FlightRecorder | None
    profile: str | None
    """The folder of the user's own profile, if the command names one. The app gets a copy of it."""
    has_run_without_port: bool = False
    has_started_chromium: bool = False
    """Whether the latest launch has started a Chromium main process."""

    def launch(self, way: _Way, *, is_last: bool) -> ProbeResult:
        endings: list[ProbeResult | Exception] = []
        self.has_started_chromium = False

        def test(scenario: Scenario, context: RunContext) -> None:
            self._copy_profile(context)
            perform_steps(scenario, context)
            context.monitor.watchers.append(watcher := partial(self._check_arrival, context, way, is_last=is_last))
            try:
                endings.append(self._conclude(context, way, is_last=is_last))
            except (_TryNext, _NamesAProfile) as correction:
                endings.append(correction)
            except _OnRealProfile as problem:
                endings.append(ProbeResult.unreachable(str(problem)))
            finally:
                context.monitor.watchers.remove(watcher)

        app = {"command": way.words, "cwd": literal(os.getcwd()), "env": launching.ENVIRONMENT, "native": True}
        scenario = build({"app": app, "steps": ["launch"]}, Path("probe"))
        scenario = replace(scenario, needs=scenario.needs | {NATIVE_TEXT}) if self.wanted.text else scenario
        with unstored_run() as (ledger, folder):
            settings = Settings(EvidenceFolder(folder, "probe"), ledger=ledger, runs_in_project=True)
            run_scenario(scenario, settings, result := new_result(scenario, settings), test)
        if not endings:
            problem = result.failures[-1]
            raise (Misuse if problem.misuse else Unknown)(problem.message)
        if isinstance(ending := endings[0], _NamesAProfile):
            self.profile = ending.args[0]
            return self.launch(way, is_last=is_last)
        if isinstance(ending, Exception):
            raise ending
        if self.profile:
            copy, absent = f"a copy of the profile {self.profile}", f"a new profile, as there is no {self.profile}"
            ending.notes.append(f"it ran on {copy if os.path.exists(self.profile) else absent}")
        ending.notes += result.forced_kills
        return ending

    def _copy_profile(self, context: RunContext) -> None:
        """Copy the user's profile into the sandbox. Symlinks are followed, so the app cannot write through them."""
        if not (self.profile and os.path.exists(self.profile)):
            return

        def left_out(folder: str, names: list[str]) -> list[str]:
            paths = {name: Path(folder, name) for name in names}
            return [name for name, path in paths.items() if name in _LOCKS or not (path.is_file() or path.is_dir())]

        room = limit = shutil.disk_usage(context.sandbox.root).free // 2

        def copy_if_room(source: str, target: str) -> None:
            nonlocal room
            if (room := room - os.path.getsize(source)) < 0:
                raise Misuse(
                    f"cannot copy the profile {self.profile}: with {source} it takes more than {show_size(limit)}, "
                    "which is half of the free space for temporary files; set TMPDIR to a folder with more room"
                )
            shutil.copy2(source, target)

        if context.sandbox.root.is_relative_to(os.path.realpath(self.profile)):
            raise Misuse(f"cannot copy the profile {self.profile}: it holds the temporary folder")
        try:
            copy = context.sandbox.home / launching.PROFILE_FOLDER
            shutil.copytree(self.profile, copy, ignore=left_out, copy_function=copy_if_room)
        except OSError as error:
            raise Misuse(f"cannot copy the profile {self.profile}: {error}") from None

    def _check_arrival(self, context: RunContext, way: _Way, *, is_last: bool) -> None:
        """Raise to end this launch if our switches did not reach Chromium, or if the app names a user's own profile.

        The run calls this repeatedly while the app starts.
        """
        windows = context.observers.of(Windows)
        if windows.latest:
            return
        pids = context.processes.pids(Role.APP)
        main = table.chromium_browser(pids)
        self.has_started_chromium |= bool(main)
        named = [each for each in table.profiles_named_by(main) if not context.sandbox.holds(each)] if main else []
        if named and way.has_switches and not self.profile and windows.endpoints.has_had_port:
            # Chromium used our profile and not the user's, because our switch came last.
            raise _NamesAProfile(named[-1])
        if is_last or windows.endpoints.has_had_port or not launching.lacks_port(list(map(table.command_line, pids))):
            return
        if named:
            raise _OnRealProfile(
                f"a wrapper script gives the app the profile {named[-1]} and drops our switches, so the app has "
                "just started on that real profile. To probe a copy instead, run Electron directly, with that "
                "--user-data-dir"
            )
        self.has_run_without_port = True
        raise _TryNext

    def _conclude(self, context: RunContext, way: _Way, *, is_last: bool) -> ProbeResult:
        """Probe the launched app. Raise `_TryNext` if the command seems to have rejected our switches."""
        windows = context.observers.of(Windows)
        with self.watch.kept_if_interrupted(windows.endpoints.history) if self.watch else nullcontext():
            outcome = _probe(context, self.wanted, self.timeout, self.watch)
        # A program that refuses a switch ends with an error, and before any Chromium has started.
        has_failed = outcome.diagnosis.cause == "app-exited" and context.processes.latest().main_status
        if has_failed and way.has_switches and not (windows.endpoints.has_had_port or self.has_started_chromium):
            if not is_last:
                raise _TryNext
            outcome = ProbeResult.unreachable(_NO_PORT) if self.has_run_without_port else outcome
        if outcome.diagnosis.colour != "GREEN" and (said := last_lines(context)):
            outcome.notes += ["the app's last lines:", *(f"  │ {line}" for line in said)]
        return outcome


def _probe(
    context: RunContext, wanted: ScreenCriteria, given: float | None, watch: FlightRecorder | None
) -> ProbeResult:
    windows, timeout = context.observers.of(Windows), given or _TIMEOUT
    try:
        diagnosis = await_verdict(context, wanted, timeout, in_full=given is not None, settles=not watch)
        if diagnosis.colour == "GREEN" and watch:
            diagnosis = _watch(context, wanted, timeout, watch)
    except Ended:  # The main process has died.
        diagnosis = windows.examiner.diagnose_ending()
    return _with_history(context, diagnosis, wanted, watch)


def _watch(context: RunContext, wanted: ScreenCriteria, timeout: float, watch: FlightRecorder) -> Diagnosis:
    windows, began = context.observers.of(Windows), time.monotonic()
    history, watched = windows.endpoints.history, windows.browser

    def look() -> Diagnosis:
        nonlocal watched
        diagnosis = windows.examine(wanted, PATIENCE, crashes_since=began)
        if windows.browser is not watched and diagnosis.cause not in ("healthy", "app-exited"):
            # The app is restarting itself, so give it the full timeout of a start.
            diagnosis = windows.examine(wanted, timeout, crashes_since=began)
        watched = windows.browser
        return diagnosis

    def pause(until: float) -> None:
        history.follow(windows.browser, partial(context.processes.pids, Role.APP))
        windows.endpoints.pause(until)

    return watch.watch(history, look, pause)


def _with_history(
    context: RunContext, diagnosis: Diagnosis, wanted: ScreenCriteria, watch: FlightRecorder | None
) -> ProbeResult:
    """Return the diagnosis together with an account of what happened to the app before it.

    Call this while the sandbox still exists, because the sandbox holds the crash dumps.
    """
    history = context.observers.of(Windows).endpoints.history
    if watch:
        outcome = watch.conclude(history, diagnosis)
    else:
        story = tell(history, source_maps=wanted.source_maps, asks=diagnosis.colour != "GREEN")
        outcome = with_story(diagnosis, history, story)
    if outcome.story and (watch or diagnosis.colour != "GREEN"):
        outcome.story.lines.extend("\n".join(context.observers.of(NodeHeaps).describe_leaks()).splitlines())
    if outcome.journal and diagnosis.cause == "app-exited":
        status = context.processes.latest().main_status  # We launched the app, so we always learn its exit status.
        outcome.journal["exit"] = {"process": "main", "status": "exited", "code": status}
    return outcome
