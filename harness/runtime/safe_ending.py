"""Keeps a kill from landing on the user's real files.

Outside a sweep or a draft the app is not confined, because that would break a sandbox of its own, such as Chromium's.
So before any kill we look at what it has open. If that includes a file outside the sandbox, it is asked to quit.

Node, Go and Java claim to handle SIGTERM, but by default they die of it at once. So that request waits for a pause in
the app's work on the file.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from harness.errors import Unknown
from harness.process import table
from harness.process.child import Child, await_news
from harness.process.host import host
from harness.record.run import ScenarioResult
from harness.runtime.files_at_risk import AtRisk, Writers, at_risk
from harness.runtime.processes import Processes, Role, Started
from harness.runtime.sandbox.folders import Sandbox
from harness.signals import Signal
from harness.units import show_duration

_TIME_TO_CLOSE_FILES = 30.0
"""An app that still has a real file open after this many seconds is killed. We chose it to outlast a slow save."""
_TIME_TO_FINISH_A_SAVE = 20.0
"""After this many seconds an app is asked to quit, whatever it is doing. We chose it to leave the app time to quit."""
_TIME_TO_FINISH_AN_UPDATE = 2.0
"""A file that has not changed for this many seconds is at rest. We chose it to outlast the gaps within one update."""
_TIME_TO_MEASURE_PAUSES = 10.0
"""A file that has not come to rest in this many seconds is judged by its own pauses. We chose half the whole wait."""
_TIME_TO_QUIT = 5.0
"""An app that has no real file open is killed if it still runs after this many seconds."""
_LOOK_INTERVAL = 0.1


class _Pause:
    """Finds a moment between two updates of the real files that an app has open.

    A save opens its file only for writing and closes it when done, so it has no such moment. A database stays open
    for reading and writing, so we watch it change. If it never rests for long, we take the middle of one of its longest
    pauses, which is furthest from the last update and from the next.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._began = self._changed_at = time.monotonic()
        self._stamps: dict[str, tuple[int, int]] | None = None
        self._longest = 0.0

    def has_come(self, risk: AtRisk, working: list[int]) -> bool:
        """Look at the files, and return whether to send the signal now. `working` is the result of `_working`."""
        now, stamps = time.monotonic(), risk.stamps()
        if stamps != self._stamps:
            self._stamps, self._changed_at = stamps, now
        waited, rested = now - self._began, now - self._changed_at
        self._longest = max(self._longest, rested)
        if waited > _TIME_TO_FINISH_A_SAVE:
            return True
        if risk.is_saving or not stamps.keys().isdisjoint(at_risk(working, self._sandbox).open_files):
            return False
        return rested > _TIME_TO_FINISH_AN_UPDATE or (waited > _TIME_TO_MEASURE_PAUSES and rested > self._longest / 2)


def _working(children: Iterable[Child]) -> list[int]:
    """Return the processes with a thread that is running or waits for a disk. Call this before they are frozen."""
    return [pid for child in children for pid in child.members() if host.thread_states(pid) & {"R", "D"}]


def spare_real_files(victims: list[Started], sandbox: Sandbox, result: ScenarioResult) -> None:
    """If a kill could damage a file outside the sandbox, ask these commands to quit instead, and raise UNKNOWN.

    Call this before a kill.
    """
    if risk := at_risk([pid for each in victims for pid in each.child.members()], sandbox):
        subject = victims[0].label
        if harm := ask_to_quit(_mains(victims), sandbox, subject, result):
            raise Unknown(f"{risk.told_of(subject)}. {harm} {risk.way_out}")
        raise Unknown(f"nothing was killed: {risk.told_of(subject)}, so it was asked to quit. {risk.way_out}")


@contextmanager
def quitting(launches: list[Started], number: Signal, sandbox: Sandbox, result: ScenarioResult) -> Iterator[None]:
    """Protect the files outside the sandbox while a `quit` step sends its signal and waits for the app to end.

    If the signal could damage such a file as a kill would, the app is ended gently instead, and this raises UNKNOWN.
    This also raises UNKNOWN after the block, if a process that had such a file open did not exit cleanly.
    """
    pause = _Pause(sandbox)
    mains = [each.main_pid for each in launches if not each.main_ended]
    is_handled = all(host.handles_signal(pid, number) for pid in mains)
    while risk := at_risk([pid for each in launches for pid in each.child.members()], sandbox):
        if risk.hiding and len(mains) == len(launches):  # The signal goes to no other process.
            risk = risk._replace(hiding=at_risk(mains, sandbox).hiding)
        if risk.is_saving or (risk.may_be_writing and not is_handled):
            spare_real_files(launches, sandbox, result)
        if not risk.open_files or pause.has_come(risk, _working(each.child for each in launches)):
            break
        await_news([each.child for each in launches], _LOOK_INTERVAL, output=False)
    with closing(Writers(sandbox)) as writers:
        if risk.may_be_writing:
            writers.look({each.child: each.child.members() for each in launches})
        yield
        if harm := _report_deaths(writers, number, launches[0].label, result):
            raise Unknown(f"{risk.told_of(launches[0].label)}. {harm} {risk.way_out}")


def end_without_harm(processes: Processes, sandbox: Sandbox, result: ScenarioResult, *, runs_in_project: bool) -> None:
    """Ask each command that has a file outside the sandbox open to quit. Call this before the last kill of a run.

    This raises UNKNOWN if the app was one of those commands, or if any of them had to be killed. An app that runs in
    the user's project is expected to use files there, so it is always asked to quit, and nothing is raised.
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
    """Mark these commands as ended on purpose, and return the pid of each one's main process."""
    for each in started:
        each.follow_main()
        each.asked = True
    return {each.child: each.main_pid for each in started}


def ask_to_quit(mains: Mapping[Child, int], sandbox: Sandbox, subject: str, result: ScenarioResult) -> str | None:
    """End these commands as gently as possible.

    If that may have done harm, note it in the result and return the note.
    """
    began = time.monotonic()
    with closing(Writers(sandbox)) as writers:
        if (risk := _end_gently(mains, sandbox, writers)) is None:
            return _report_deaths(writers, Signal.SIGTERM, subject, result)
    how = f"was still running after {show_duration(round(time.monotonic() - began))}, and had to be killed"
    return _report_harm(subject, how, risk, result)


def _report_deaths(writers: Writers, sent: Signal, subject: str, result: ScenarioResult) -> str | None:
    for status, risk in writers.endings():
        if status is None:
            result.notes.append(f"This system does not tell whether {subject} closed {risk.named}, or died first.")
        elif status < 0 or status == 128 + sent:  # Java turns a signal into that exit code, even during a save.
            return _report_harm(subject, "died when it was asked to quit", risk, result)
    return None


def _report_harm(subject: str, how: str, risk: AtRisk, result: ScenarioResult) -> str:
    damage = f", which may have damaged {risk.named}" if risk else ""
    result.forced_kills.append(sentence := f"{subject[0].upper()}{subject[1:]} {how}{damage}.")
    result.notes.append(sentence)
    return sentence


def _end_gently(mains: Mapping[Child, int], sandbox: Sandbox, writers: Writers) -> AtRisk | None:
    """Ask the commands to quit, and return None if they do. If they had to be killed, return what was at risk."""
    began = calm_since = time.monotonic()
    asked: set[int] = set()
    pause, working = _Pause(sandbox), _working(mains)
    while any((frozen := {child: child.halt() for child in mains}).values()):
        risk, now = at_risk([pid for pids in frozen.values() for pid in pids], sandbox), time.monotonic()
        calm_since = now if risk else calm_since
        writers.look(frozen)
        if now > (began + _TIME_TO_CLOSE_FILES if risk else calm_since + _TIME_TO_QUIT):
            for child in mains:
                child.kill()
            return risk
        may_ask = pause.has_come(risk, working)
        for child, pids in frozen.items():
            if risk.may_be_writing:  # To a process that does not handle it, SIGTERM is as sudden as SIGKILL.
                pids = [pid for pid in pids if may_ask and host.handles_signal(pid, Signal.SIGTERM)]
            leaders = [mains[child]] if mains[child] in pids else _topmost(pids)
            asked.update(child.signal(Signal.SIGTERM, [pid for pid in leaders if pid not in asked]))
            child.signal(Signal.SIGCONT)
        await_news([child for child in mains if not child.gone], _LOOK_INTERVAL, output=False)
        working = _working(mains)
    return None


def _topmost(pids: list[int]) -> list[int]:
    """Return the processes that descend from none of the others. Each is expected to end its own children."""
    return [pid for pid in pids if set(pids).isdisjoint(table.ancestors(pid))]
