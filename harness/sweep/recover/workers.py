"""Tries many states, in parallel if their recoveries cannot disturb each other.

Each worker needs a mount namespace, and Linux 5.5 or later. Its new files in /tmp and /dev/shm are its own. Once a
recovery calls a server that it did not start, that state and all that remain are tried one at a time. Name services,
the system's log and X displays do not count as servers.
"""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from harness import trace
from harness.process.host import host
from harness.process.system import Connections
from harness.process.workers import WorkerPool
from harness.record.verdict import Verdict
from harness.runtime.observers.windows import DISPLAY
from harness.sweep.disk.restoring import Restorer
from harness.sweep.record.budget import Budget
from harness.sweep.record.recorder import Recorder
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.sampling import first_of_each_fault
from harness.sweep.recover.shared_folders import SharedFolders
from harness.sweep.recover.trials import Trial

_WORTH_WORKERS = 0.25
"""Workers are started only if they could save more than this many seconds, which is roughly what they cost."""
_BATCH = 0.05
"""The seconds of work that a worker gets at a time. Handing out quick states singly takes up to a seventh longer."""
_MOST_BY_DEFAULT = 8
"""The most workers without `--jobs`. It is a chosen bound, since each worker holds a copy of the sandbox."""
_TICK = 1e-5
"""The least time in seconds that a state is assumed to take, which avoids a division by zero."""


@dataclass
class Workers:
    recovery: Recovery
    recorder: Recorder
    jobs: int | None
    advance: Callable[[Trial], None]
    """Called with each trial as it gets its outcome."""
    budget: Budget
    used: int = 1
    """The most workers that ran at one time."""
    _can_share: bool | None = field(default=None, init=False)
    _listens: bool = field(default=False, init=False)
    _doubted: set[Trial] = field(default_factory=set, init=False)
    """Inconclusive trials. They are run again one at a time, even after the budget has run out."""

    def __post_init__(self) -> None:
        """Record what is in /tmp and /dev/shm now. What a recovery adds there later is private to its worker."""
        self._temp_folders = self.recovery.refusals.confinement.list_temp_folders()

    def try_all(self, trials: list[Trial]) -> None:
        """Try the states in order until the budget is spent.

        Even then one state of each fault is tried, because a PASS names every fault.
        """
        with self.recovery.kept_open():
            self._try_all(trials)

    def _try_all(self, trials: list[Trial]) -> None:
        # The first state takes as long as restoring the whole sandbox. The next two show what one more state costs.
        set_up, *others = [self._time(trial) for trial in _waiting(trials)[:3]] or [0.0]
        each = max(min(others, default=set_up), _TICK)
        self._try_many(_waiting(trials), set_up, each)
        for trial in first_of_each_fault(trials):
            self._try_alone(trial)
        for trial in filter(self._doubted.__contains__, trials):
            self._try_alone(trial)
            if trial.verdict is not Verdict.PASS:
                break

    def _try_many(self, trials: list[Trial], set_up: float, each: float) -> None:
        wanted = self.jobs or min(host.cores(), _MOST_BY_DEFAULT)
        if wanted > 1 and each * len(trials) > _WORTH_WORKERS + 2 * (set_up - each) and self._may_share(trials):
            with closing(SharedFolders(self.recovery.blueprint.sandbox.allowed)) as shared:
                if not shared.may_have_changed():
                    self._side_by_side(_waiting(trials), wanted, max(int(_BATCH / each), 1), shared)
        for trial in takewhile(lambda _: not self.budget.is_spent, trials):
            self._try_alone(trial)

    def _time(self, trial: Trial) -> float:
        began = time.monotonic()
        if not self.budget.is_spent:
            self._try_alone(trial)
        return time.monotonic() - began

    def _try_alone(self, trial: Trial) -> None:
        if not trial.outcome:
            self._note(trial, _run(self.recovery, trial))

    def _note(self, trial: Trial, outcome: Outcome) -> None:
        trial.outcome = outcome
        self.advance(trial)

    def _may_share(self, waiting: list[Trial]) -> bool:
        scratch = self.recovery.blueprint.sandbox.scratch
        if len(waiting) < 3 or self.budget.is_spent or not host.can_have_private_mounts(scratch):
            return False
        if self._can_share is None:
            self._can_share = self._keeps_to_itself(waiting[0])
        return self._can_share

    def _keeps_to_itself(self, trial: Trial) -> bool:
        """Trace one recovery, and return whether several recoveries can safely run in parallel.

        They cannot if the recovery writes outside its sandbox, or connects to a server outside it. If the recovery
        listens on a port, each worker needs its own network namespace.
        """
        scratch = self.recovery.blueprint.sandbox.scratch
        outcome, recording = self.recovery.record(trial.state.image, trial.source.past, trial.state.seen, self.recorder)
        self.recovery.refusals.confinement.take_refused()  # Forget what this trial run was refused.
        self._doubted.update([trial] if outcome.failures else [])
        if any(recording.remarks[kind] for kind in (trace.OUTSIDE, trace.HIDDEN, trace.BLIND)):
            return False
        if host.is_any_served(recording.remarks[trace.CALLS], self.recovery.restorer.root):
            return False  # A server such as Docker's daemon would not see a worker's state at the sandbox's path.
        self._listens = bool(
            recording.remarks[trace.LISTENS] or (outcome.failures and trial.recording.remarks[trace.LISTENS])
        )
        blueprint = self.recovery.blueprint
        has_display = DISPLAY in blueprint.needs or (blueprint.app and blueprint.app.display)
        return not self._listens or (not has_display and host.can_have_private_network(scratch))

    def _is_reliable(self, outcome: Outcome, connections: Connections, was_enough: Callable[[], bool] | None) -> bool:
        """Return whether the recovery that a worker has just run would have gone the same way outside a worker.

        `was_enough` is given if the worker has a network of its own, and tells whether the recovery stayed inside it.
        """
        called = list(connections.called)
        connections.called.difference_update(called)
        if connections.has_unread or host.is_any_served(called, self.recovery.restorer.root):
            return False
        # A private network may itself cause failures, so there only a pass that never needed the real network is
        # reliable. Without a private network, the recovery must not have listened on a port.
        return not outcome.failures and was_enough() if was_enough else not connections.has_listened

    def _side_by_side(self, trials: list[Trial], count: int, size: int, shared: SharedFolders) -> None:
        batches, sandbox = list(_batches(trials, count, size)), self.recovery.blueprint.sandbox

        for_life = ExitStack()  # This is never closed: a worker process exits without unwinding.

        @cache
        def own_recovery() -> Recovery:
            folder, root = Path(tempfile.mkdtemp(prefix="worker-", dir=sandbox.scratch)), self.recovery.restorer.root
            folder.chmod(0o755)
            (folder / "sandbox").mkdir(mode=0o700)
            host.use_private_mounts(self._temp_folders)
            self.recovery.refusals.confinement.keep_records_in(folder)
            host.bind_mount(folder / "sandbox", root)
            blueprint = replace(self.recovery.blueprint, sandbox=replace(sandbox, scratch=folder))
            recovery = replace(self.recovery, restorer=Restorer(root, self.recorder.store), blueprint=blueprint)
            for_life.enter_context(recovery.kept_open())
            return recovery

        own_network, own_connections = cache(host.use_private_network), cache(host.watch_connections)

        def perform(task: int, deliver: Callable[[list[Outcome]], None]) -> None:
            recovery = own_recovery()
            was_enough = own_network() if self._listens else None
            try:
                connections = own_connections()
            except OSError:
                return deliver([])
            outcomes = (_run(recovery, trial) for trial in batches[task])
            return deliver(list(takewhile(lambda each: self._is_reliable(each, connections, was_enough), outcomes)))

        def finished(task: int, outcomes: list[Outcome]) -> None:
            outcomes = [] if shared.may_have_changed() else outcomes
            for trial, outcome in zip(batches[task], outcomes, strict=False):
                if outcome.verdict is not Verdict.UNKNOWN:  # An UNKNOWN state is tried again on its own.
                    self._note(trial, outcome)
            ended(task, is_cut_short=len(outcomes) < len(batches[task]))

        def ended(task: int, *, is_cut_short: bool = False) -> None:
            self._doubted.update(left := [trial for trial in batches[task] if not trial.outcome])
            if self.budget.is_spent or is_cut_short or (left and self._listens):
                self._can_share = False
                pool.start_no_more()

        self.used = max(self.used, min(count, len(batches)))
        pool = WorkerPool(perform, finished, lambda task, why: ended(task), sandbox.ledger)
        pool.run(len(batches), count)


def _run(recovery: Recovery, trial: Trial) -> Outcome:
    return recovery.run_noting_refusals(trial.state.image, trial.source.past, trial.state.seen)


def _batches(trials: list[Trial], workers: int, most: int) -> Iterator[list[Trial]]:
    """Split the states into batches that get smaller towards the end, so that the workers finish together."""
    at = 0
    while at < len(trials):
        size = min(most, math.ceil((len(trials) - at) / (2 * workers)))
        yield trials[at : at + size]
        at += size


def _waiting(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.outcome]
