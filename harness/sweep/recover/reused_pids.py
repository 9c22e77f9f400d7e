"""Makes the states in which the pid in a lock file belongs to an unrelated process, as it can after a restart.

Messages call such a process a stranger.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness import trace
from harness.process.host import host
from harness.record.sweep import SweepResult
from harness.record.verdict import Verdict
from harness.sweep.faults.base import fault_named
from harness.sweep.faults.power import Power
from harness.sweep.model.content import Store
from harness.sweep.model.image import Entry, Image
from harness.sweep.model.operations import show
from harness.sweep.recover.trials import Trial
from harness.wording import some

_LARGEST_LOCK = 1024
"""The size in bytes up to which a file is searched for pids. A lock file holds only a line or two."""
_NUMBER = re.compile(rb"(?<![0-9a-f])[1-9][0-9]{0,6}(?![0-9a-f])|(?<=pid)[1-9][0-9]{0,6}")
"""Matches a number that could be a pid, but not digits in the middle of a hexadecimal hash."""
_MOST_STATES = 20
"""The most states that are tried with a reused pid. The result says if there were more.

The number is a chosen bound, since each of these states needs a new pid namespace.
"""


def with_reused_pids(trials: list[Trial], store: Store, swept: SweepResult) -> list[Trial]:
    """Return copies of the passed states in which a file holds the pid of a recorded process, as a lock file does.

    Each copy is to be tried while an unrelated process has that pid, as may happen after a reboot. There is one copy
    for each distinct set of such files, and none unless the sweep includes a power cut.
    """
    fault = next((name for name in swept.faults if Power in fault_named(name).with_milder()), None)
    trials = [
        trial for trial in trials if trial.fault.is_modelled and not trial.after and trial.verdict is Verdict.PASS
    ]
    if not fault or not trials:
        return []
    work = trials[0].recording
    pids, image = {each.encode() for each in work.remarks[trace.PID]}, Image(work.history.start.paths)
    holders: dict[str, frozenset[int]] = {}
    latest: dict[frozenset[tuple[str, frozenset[int]]], Trial] = {}
    for trial in sorted(trials, key=lambda trial: (not trial.state.has_losses, trial.state.point)):
        for path, _, entry in image.differences(trial.state.image):
            holders.pop(path, None)
            if entry and (held := pids.intersection(_numbers(path, entry, store))):
                holders[path] = frozenset(map(int, held))
        image = trial.state.image
        if holders:
            latest[frozenset(holders.items())] = trial
    if latest and not host.can_place_strangers():
        names = sorted({show(path) for held in latest for path, _ in held})
        swept.untried.append(
            f"another process having the pid in {some(names, 2)} (that needs root and a pid namespace)"
        )
        return []
    if len(latest) > _MOST_STATES:
        swept.untried.append(f"another process having a stored pid, beyond the first {_MOST_STATES} such states")
    return [
        replace(
            trial,
            state=trial.state if trial.state.has_losses else trial.state._replace(fault=fault),
            rerun=replace(work, past=replace(work.past, strangers=tuple({pid for _, named in held for pid in named}))),
            outcome=None,
            locks=tuple(sorted(path for path, _ in held)),
        )
        for held, trial in list(latest.items())[:_MOST_STATES]
    ]


def _numbers(path: str, entry: Entry, store: Store) -> Iterator[bytes]:
    """Yield the possible pids in a file's name, in its symlink target, and in its content if the file is small."""
    text = f"{path.rpartition('/')[2]} {entry.target}".encode(errors="replace")
    if entry.content.size <= _LARGEST_LOCK:
        text += b" " + store.read(entry.content.blocks.get(0))
    return (found[0] for found in _NUMBER.finditer(text))
