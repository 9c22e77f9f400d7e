"""Keeps a kill from landing on the user's real files.

Outside a sweep the app is not confined, because that would break a sandbox of its own, such as Chromium's. So before
any kill we look at what it has open. If that includes a file outside the sandbox, it is asked to quit instead.
"""

import os
import time
from collections.abc import Mapping
from pathlib import PurePath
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
from harness.units import shell_status, show_duration, some

_TIME_TO_CLOSE_FILES = 30.0
_TIME_TO_FINISH_A_SAVE, _TIME_TO_FINISH_AN_UPDATE = 20.0, 2.0
"""An app is left alone this long before it is asked to quit, because Node, Go and Java die at once of a SIGTERM.

A save opens its file only for writing, and closes it when it is done. A database is open for reading too, and stays so.
"""
_TIME_TO_QUIT = 5.0
"""An app that has no real file open is killed if it is still there after this long."""
_LOOK_INTERVAL = 0.1
_PAGE_STORAGE_LOCK = "/Local Storage/leveldb/LOCK"
"""Chromium always holds this file open, so it shows where the pages' storage is. Electron apps can move that folder."""


class AtRisk(NamedTuple):
    """What a kill could damage outside the sandbox."""

    open_files: list[str]
    profiles: list[str]
    is_saving: bool = False
    """One of the files is open only for writing, and is no part of a profile."""
    hiding: tuple[str, ...] = ()
    """The programs that do not show their open files. Any of them may be in the middle of a save."""

    def __bool__(self) -> bool:
        return self.may_be_writing or bool(self.profiles)

    @property
    def may_be_writing(self) -> bool:
        return bool(self.open_files or self.hiding)

    @property
    def named(self) -> str:
        return some(self.open_files or self.profiles, 3) or f"a file that {self.hiding[0]} had open"

    def told_of(self, subject: str) -> str:
        if self.profiles:
            return f"{subject} keeps Chromium's data in {self.profiles[0]}, outside the sandbox"
        if not self.open_files:
            return f"{subject} may have had a real file open, since its process {self.hiding[0]} hides its files"
        return f"{subject} had {some(self.open_files, 3)} open for writing, outside the sandbox"

    @property
    def way_out(self) -> str:
        if not (self.open_files or self.profiles):
            return "Run this as root, who can see them; or, if a kill can damage nothing of value, add --allow-write /"
        options = options_to_allow([*self.profiles, *self.open_files])
        reading = "" if self.profiles or self.is_saving else ", or have it open that read-only"
        return f"Point it at $data or $home{reading}; or, if a kill may damage what is there, add {options}"


def at_risk(pids: list[int], sandbox: Sandbox) -> AtRisk:
    """Look at what these processes could leave damaged. The answer holds only for as long as they are frozen."""
    if not pids or sandbox.confinement or sandbox.fence.allows(EVERYWHERE):
        return AtRisk([], [])
    is_write_only = host.files_open_to_change(pids)
    files = sorted(path for path in is_write_only if not sandbox.fence.allows(path))
    storages = (path.removesuffix(_PAGE_STORAGE_LOCK) for path in files if path.endswith(_PAGE_STORAGE_LOCK))
    profiles = sorted({*map(os.path.realpath, table.chromium_profiles(pids)), *storages})
    if sandbox.has_real_home:
        files, profiles = _outside([os.path.realpath(os.path.expanduser("~")), *profiles], files), []
    is_saving = any(is_write_only[path] for path in _outside(profiles, files))
    # Chromium's setuid sandbox hides its helpers. They only get files from the browser's process, which we can see.
    hiding = (name for pid, name in host.programs_that_hide_files(pids).items() if not table.is_chromium_helper(pid))
    return AtRisk(files, [path for path in profiles if not sandbox.fence.allows(path)], is_saving, tuple(hiding))


def _outside(folders: list[str], paths: list[str]) -> list[str]:
    return [path for path in paths if not any(map(PurePath(path).is_relative_to, folders))]


def spare_real_files(victims: list[Started], sandbox: Sandbox, result: ScenarioResult) -> None:
    """Call this before killing any part of these commands. If a real file is at risk, end them and raise UNKNOWN."""
    if risk := at_risk([pid for each in victims for pid in each.child.members()], sandbox):
        subject = victims[0].label
        if harm := ask_to_quit(_mains(victims), sandbox, subject, result):
            raise Unknown(f"{risk.told_of(subject)}. {harm} {risk.way_out}")
        raise Unknown(f"not crashed: {risk.told_of(subject)}, so it was asked to quit. {risk.way_out}")


def could_cut_a_save_short(launches: list[Started], number: Signal, sandbox: Sandbox) -> bool:
    """Return whether asking the app to quit with this signal could be as bad for a real file as a kill."""
    risk = at_risk([pid for each in launches for pid in each.child.members()], sandbox)
    is_handled = all(host.handles_signal(each.main_pid, number) for each in launches if not each.main_ended)
    return risk.is_saving or (risk.may_be_writing and not is_handled)


def end_without_harm(processes: Processes, sandbox: Sandbox, result: ScenarioResult, *, runs_in_project: bool) -> None:
    """Call this before the last kill of a run. It first ends each command that has a real file open.

    It raises UNKNOWN if the app was one of those, or if any of them had to be killed. An app that runs in the user's
    project is expected to use real files, so it is always asked to quit, and nothing is raised.
    """
    if sandbox.confinement:
        return
    frozen = {each: each.child.halt() for each in processes.living()}
    risks = {each: at_risk(pids, sandbox) for each, pids in frozen.items()}
    problem = None
    for each, risk in risks.items():
        if not (risk or (runs_in_project and each.role is Role.APP)):
            continue
        harm = ask_to_quit(_mains([each]), sandbox, each.label, result)
        if runs_in_project:
            continue
        if harm or (risk.open_files and each.role is Role.APP):
            problem = Unknown(
                f"at the end, {risk.told_of(each.label)}. {harm or 'So it was asked to quit.'} {risk.way_out}"
            )
        else:
            result.notes.append(f"At the end, {risk.told_of(each.label)}. So it was asked to quit.")
    if problem:
        raise problem


def _mains(started: list[Started]) -> dict[Child, int]:
    for each in started:
        each.follow_main()
        each.asked = True
    return {each.child: each.main_pid for each in started}


def ask_to_quit(mains: Mapping[Child, int], sandbox: Sandbox, subject: str, result: ScenarioResult) -> str | None:
    """End these commands as gently as they allow. If they did not quit, say so in the result and return that."""
    began = time.monotonic()
    risk, last_alive, was_killed = _end_gently(mains, sandbox)
    if was_killed:
        how = f"was still running after {show_duration(round(time.monotonic() - began))}, and had to be killed"
    elif risk.may_be_writing and any(
        _died_of_sigterm(child, pid) for child, pids in last_alive.items() for pid in pids
    ):
        how = "died of the SIGTERM that asked it to quit"
    else:
        return None
    damage = f", which may have damaged {risk.named}" if risk else ""
    result.forced_kills.append(sentence := f"{subject[0].upper()}{subject[1:]} {how}{damage}.")
    result.notes.append(sentence)
    return sentence


def _died_of_sigterm(child: Child, pid: int) -> bool:
    status = child.status if pid == child.pid else child.orphan_status(pid)
    return shell_status(status or 0) == 128 + Signal.SIGTERM


def _end_gently(mains: Mapping[Child, int], sandbox: Sandbox) -> tuple[AtRisk, dict[Child, list[int]], bool]:
    """Return what was at risk and which processes were alive at the last look, and whether they had to be killed."""
    began = calm_since = time.monotonic()
    risk = AtRisk([], [])
    alive: dict[Child, list[int]] = {}
    asked: set[int] = set()
    while any((frozen := {child: child.halt() for child in mains}).values()):
        risk, now = at_risk([pid for pids in frozen.values() for pid in pids], sandbox), time.monotonic()
        alive, calm_since = frozen, now if risk else calm_since
        if now > (began + _TIME_TO_CLOSE_FILES if risk else calm_since + _TIME_TO_QUIT):
            for child in mains:
                child.kill()
            return risk, alive, True
        may_ask = now > began + (_TIME_TO_FINISH_A_SAVE if risk.is_saving else _TIME_TO_FINISH_AN_UPDATE)
        for child, pids in frozen.items():
            if risk.may_be_writing:  # To a process that does not handle it, SIGTERM is as sudden as SIGKILL.
                pids = [pid for pid in pids if may_ask and host.handles_signal(pid, Signal.SIGTERM)]
            leaders = [mains[child]] if mains[child] in pids else _topmost(pids)
            asked.update(child.signal(Signal.SIGTERM, [pid for pid in leaders if pid not in asked]))
            child.signal(Signal.SIGCONT)
        await_news([child for child in mains if not child.gone], _LOOK_INTERVAL, output=False)
    return risk, alive, False


def _topmost(pids: list[int]) -> list[int]:
    """Return those that descend from none of the others. Each of them is left to end its own children."""
    return [pid for pid in pids if set(pids).isdisjoint(table.ancestors(pid))]
