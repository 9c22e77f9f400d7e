"""Keeps a kill from landing on the user's real files.

Outside a sweep the app is not confined, because that would break a sandbox of its own, such as Chromium's. So before
any kill we look at what it has open. If that includes a file outside the sandbox, it is asked to quit instead.
"""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from harness.errors import Unknown
from harness.live.confining import options_to_allow
from harness.live.processes import Processes, Role, Started
from harness.process import table
from harness.process.child import Child, await_news
from harness.process.fence import EVERYWHERE
from harness.process.host import host
from harness.record.run import ScenarioResult
from harness.sandbox.folders import Sandbox
from harness.signals import Signal
from harness.units import show_duration, some

_TIME_TO_CLOSE_FILES = 30.0
_TIME_TO_FINISH_A_SAVE = 2.0
"""An app that has a real file open is first left alone this long: Node, Go and Java die at once of a SIGTERM."""
_TIME_TO_QUIT = 5.0
"""An app that has no real file open is killed if it is still there after this long."""
_LOOK_INTERVAL = 0.1
_PAGE_STORAGE_LOCK = "/Local Storage/leveldb/LOCK"
"""Chromium holds this file open in the folder of its pages' storage, which Electron can move out of the profile."""


class AtRisk(NamedTuple):
    """What a kill could damage outside the sandbox."""

    open_files: list[str]
    profiles: list[str]

    def __bool__(self) -> bool:
        return bool(self.open_files or self.profiles)

    def __str__(self) -> str:
        if self.profiles:
            return f"Chromium keeps its data in {self.profiles[0]}, outside the sandbox"
        return f"it had {some(self.open_files, 3)} open for writing, outside the sandbox"

    @property
    def way_out(self) -> str:
        options = options_to_allow([*self.profiles, *self.open_files])
        return f"Point the app at $data or $home; or, if a kill may damage what is there, add {options}"


def at_risk(pids: list[int], sandbox: Sandbox) -> AtRisk:
    """Look at what these processes could leave damaged. The answer holds only for as long as they are frozen."""
    if not pids or sandbox.confinement or sandbox.fence.allows(EVERYWHERE):
        return AtRisk([], [])
    files = sorted(path for path in host.files_open_to_change(pids) if not sandbox.fence.allows(path))
    storages = (path.removesuffix(_PAGE_STORAGE_LOCK) for path in files if path.endswith(_PAGE_STORAGE_LOCK))
    profiles = sorted({*map(os.path.realpath, table.chromium_profiles(pids)), *storages})
    if sandbox.has_real_home:
        allowed = tuple(os.path.join(each, "") for each in [os.path.realpath(os.path.expanduser("~")), *profiles])
        return AtRisk([path for path in files if not path.startswith(allowed)], [])
    return AtRisk(files, [path for path in profiles if not sandbox.fence.allows(path)])


def spare_real_files(processes: Processes, sandbox: Sandbox, result: ScenarioResult) -> None:
    """Call this before crashing the app. If a real file is at risk, end the app gently and raise UNKNOWN."""
    if risk := at_risk(processes.pids(Role.APP), sandbox):
        if killed := ask_to_quit(_mains(processes.living(Role.APP)), sandbox):
            note_forced_kill(result, f"The app {killed}.")
        lead = "the crash would have hit real files" if killed else "not crashed"
        raise Unknown(f"{lead}: {risk}, so the app {killed or 'was asked to quit'}. {risk.way_out}")


def end_without_harm(processes: Processes, sandbox: Sandbox, result: ScenarioResult, *, always_asks: bool) -> None:
    """Call this before the last kill of a run. It raises UNKNOWN if the app had a real file open, or a kill hit one."""
    if sandbox.confinement:
        return
    frozen = {each: each.child.halt() for each in processes.living()}
    risks = {each: at_risk(pids, sandbox) for each, pids in frozen.items()}
    problem = None
    for each, risk in risks.items():
        if not (risk or (always_asks and each.role is Role.APP)):
            continue
        killed = ask_to_quit(_mains([each]), sandbox)
        told = f"{each.label} {killed or 'was asked to quit'}" + (f"; {risk}" if risk else "")
        if killed:
            note_forced_kill(result, f"At the end, {told}.")
        elif not always_asks:
            result.notes.append(f"At the end, {told}.")
        if not always_asks and (killed or (risk.open_files and each.role is Role.APP)):
            problem = Unknown(f"at the end, {told}. {risk.way_out}")
    if problem:
        raise problem


def note_forced_kill(result: ScenarioResult, sentence: str) -> None:
    result.forced_kills.append(sentence)
    result.notes.append(sentence)


def _mains(started: list[Started]) -> dict[Child, int]:
    for each in started:
        each.follow_main()
        each.asked = True
    return {each.child: each.main_pid for each in started}


def ask_to_quit(mains: Mapping[Child, int], sandbox: Sandbox) -> str | None:
    """End these commands as gently as they allow. Return None if they quit, or else the words that report the kill."""
    began = calm_since = time.monotonic()
    asked: set[int] = set()
    while any((frozen := {child: child.halt() for child in mains}).values()):
        risk, now = at_risk([pid for pids in frozen.values() for pid in pids], sandbox), time.monotonic()
        calm_since = now if risk else calm_since
        if now > (began + _TIME_TO_CLOSE_FILES if risk else calm_since + _TIME_TO_QUIT):
            for child in mains:
                child.kill()
            killed = f"did not quit within {show_duration(round(now - began))}, and had to be killed"
            return f"{killed}, which may have damaged {some(risk.open_files or risk.profiles, 3)}" if risk else killed
        for child, pids in frozen.items():
            if risk.open_files:  # To a process that does not handle it, SIGTERM is as sudden as SIGKILL.
                pids = [pid for pid in pids if now > began + _TIME_TO_FINISH_A_SAVE and host.handles_sigterm(pid)]
            leaders = [mains[child]] if mains[child] in pids else _topmost(pids)
            asked.update(child.signal(Signal.SIGTERM, [pid for pid in leaders if pid not in asked]))
            child.signal(Signal.SIGCONT)
        await_news([child for child in mains if not child.gone], _LOOK_INTERVAL, output=False)
    return None


def _topmost(pids: list[int]) -> list[int]:
    """Return those that descend from none of the others. Each of them is left to end its own children."""
    return [pid for pid in pids if set(pids).isdisjoint(table.ancestors(pid))]
