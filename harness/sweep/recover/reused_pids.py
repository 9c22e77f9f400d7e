"""After a power cut the machine has restarted, so the pid in a lock file may belong to any other process."""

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
_NUMBER = re.compile(rb"(?<![0-9a-f])[1-9][0-9]{0,6}(?![0-9a-f])|(?<=pid)[1-9][0-9]{0,6}")
"""Not from the middle of a hash."""
_MOST_STATES = 20


def with_reused_pids(trials: list[Trial], store: Store, swept: SweepResult) -> list[Trial]:
    """For each set of small files or names that hold a pid of the work: a state that passed, with that pid taken."""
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
            f"a live stranger behind the pid in {some(names, 2)} (that needs root and a pid namespace)"
        )
        return []
    if len(latest) > _MOST_STATES:
        swept.untried.append(f"a live stranger behind a pid in more than {_MOST_STATES} states")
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
    """In its name, its link's target, or its content."""
    text = f"{path.rpartition('/')[2]} {entry.target}".encode(errors="replace")
    if entry.content.size <= _LARGEST_LOCK:
        text += b" " + store.read(entry.content.blocks.get(0))
    return (found[0] for found in _NUMBER.finditer(text))
