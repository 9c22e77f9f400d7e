"""Keeps a kill from landing on the user's real files.

Outside a sweep the app is not confined, because that would break a sandbox of its own, such as Chromium's. So before
any kill we look at what it has open. If that includes a file outside the sandbox, it is asked to quit instead.
"""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import PurePath
from typing import NamedTuple

from harness.errors import Unknown
from harness.live.confining import options_to_allow
from harness.live.processes import Processes, Role, Started
from harness.process import table
from harness.process.child import Child, await_news
from harness.process.fence import EVERYWHERE
from harness.process.host import host
from harness.process.watch import ProcessWatch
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
        return some(self.open_files or self.profiles, 3) or f"any file that {self.hiding[0]} was writing"

    def told_of(self, subject: str) -> str:
        if self.profiles:
            return f"{subject} keeps Chromium's data in {self.profiles[0]}, outside the sandbox"
        if not self.open_files:
            return f"{subject} may have had a real file open, since its process {self.hiding[0]} hides its files"
        return f"{subject} had {some(self.open_files, 3)} open for writing, outside the sandbox"

    @property
    def way_out(self) -> str:
        if not (self.open_files or self.profiles):
            return "Only root can see those files. Run this as root; or, if a kill may damage them, add --allow-write /"
        options = options_to_allow([*self.profiles, *self.open_files])
        reading = "" if self.profiles or self.is_saving else ", or make it open the file only for reading"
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


def prepare_to_signal(launches: list[Started], number: Signal, sandbox: Sandbox, result: ScenarioResult) -> AtRisk:
    """Call this before a `quit` step sends its signal. It returns what is still at risk then.

    If the signal could be as bad for a real file as a kill, it ends the app gently and raises UNKNOWN.
    """
    deadline = time.monotonic() + _TIME_TO_FINISH_AN_UPDATE
    mains = [each.main_pid for each in launches if not each.main_ended]
    is_handled = all(host.handles_signal(pid, number) for pid in mains)
    while risk := at_risk([pid for each in launches for pid in each.child.members()], sandbox):
        if risk.hiding and len(mains) == len(launches):  # The signal goes to no other process.
            risk = risk._replace(hiding=at_risk(mains, sandbox).hiding)
        if risk.is_saving or (risk.may_be_writing and not is_handled):
            spare_real_files(launches, sandbox, result)
        if not risk.open_files or time.monotonic() > deadline:
            break
        await_news([each.child for each in launches], _LOOK_INTERVAL, output=False)
    return risk


def report_death_by_signal(risk: AtRisk, launches: list[Started], number: Signal, result: ScenarioResult) -> None:
    """Call this after a `quit` step. Raise UNKNOWN if the app had a real file open, and just died of the signal."""
    for each in launches:
        if risk.may_be_writing and shell_status(each.main_status or 0) == 128 + number:
            harm = _report_harm(each.label, f"died of the {number.name} that asked it to quit", risk, result)
            raise Unknown(f"{risk.told_of(each.label)}. {harm} {risk.way_out}")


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
    risk, statuses, was_killed = _end_gently(mains, sandbox)
    if was_killed:
        how = f"was still running after {show_duration(round(time.monotonic() - began))}, and had to be killed"
        return _report_harm(subject, how, risk, result)
    if any(shell_status(status or 0) == 128 + Signal.SIGTERM for status in statuses):
        return _report_harm(subject, "died of the SIGTERM that asked it to quit", risk, result)
    if None in statuses:
        result.notes.append(f"This system does not tell whether {subject} closed {risk.named}, or died of SIGTERM.")
    return None


def _report_harm(subject: str, how: str, risk: AtRisk, result: ScenarioResult) -> str:
    damage = f", which may have damaged {risk.named}" if risk else ""
    result.forced_kills.append(sentence := f"{subject[0].upper()}{subject[1:]} {how}{damage}.")
    result.notes.append(sentence)
    return sentence


def _end_gently(mains: Mapping[Child, int], sandbox: Sandbox) -> tuple[AtRisk, list[int | None], bool]:
    """Return what was at risk at the last look, the exit statuses, and whether the commands had to be killed.

    The statuses are those of the processes that had a real file open at that look.
    """
    began = calm_since = time.monotonic()
    risk = AtRisk([], [])
    writers: list[tuple[Child, ProcessWatch]] = []
    asked: set[int] = set()
    with ExitStack() as watches:
        while any((frozen := {child: child.halt() for child in mains}).values()):
            risk, now = at_risk([pid for pids in frozen.values() for pid in pids], sandbox), time.monotonic()
            calm_since = now if risk else calm_since
            watches.close()
            writers = [
                (child, watches.enter_context(closing(ProcessWatch(pid))))
                for child, pids in frozen.items()
                for pid in pids
                if risk.may_be_writing and at_risk([pid], sandbox).may_be_writing
            ]
            if now > (began + _TIME_TO_CLOSE_FILES if risk else calm_since + _TIME_TO_QUIT):
                for child in mains:
                    child.kill()
                return risk, [], True
            may_ask = now > began + (_TIME_TO_FINISH_A_SAVE if risk.is_saving else _TIME_TO_FINISH_AN_UPDATE)
            for child, pids in frozen.items():
                if risk.may_be_writing:  # To a process that does not handle it, SIGTERM is as sudden as SIGKILL.
                    pids = [pid for pid in pids if may_ask and host.handles_signal(pid, Signal.SIGTERM)]
                leaders = [mains[child]] if mains[child] in pids else _topmost(pids)
                asked.update(child.signal(Signal.SIGTERM, [pid for pid in leaders if pid not in asked]))
                child.signal(Signal.SIGCONT)
            await_news([child for child in mains if not child.gone], _LOOK_INTERVAL, output=False)
        return risk, [_status(child, watch) for child, watch in writers], False


def _status(child: Child, watch: ProcessWatch) -> int | None:
    status = child.status if watch.pid == child.pid else child.orphan_status(watch.pid)
    return watch.status() if status is None else status


def _topmost(pids: list[int]) -> list[int]:
    """Return those that descend from none of the others. Each of them is left to end its own children."""
    return [pid for pid in pids if set(pids).isdisjoint(table.ancestors(pid))]
