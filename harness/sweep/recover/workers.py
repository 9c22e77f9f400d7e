"""Tries many states, side by side where no recovery can notice another."""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile

from harness import trace
from harness.observers.windows import DISPLAY
from harness.process.host import host
from harness.process.workers import WorkerPool
from harness.record.verdict import Verdict
from harness.sweep.disk.restoring import Restorer
from harness.sweep.record.budget import Budget
from harness.sweep.record.recorder import Recorder
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.trials import Trial, first_of_each_fault

_WORTH_WORKERS = 0.25
"""Seconds of work left, beyond what setting up a worker takes."""
_BATCH = 0.05
_MOST_BY_DEFAULT = 8


@dataclass
class Workers:
    recovery: Recovery
    recorder: Recorder
    jobs: int | None
    advance: Callable[[Trial], None]
    budget: Budget
    used: int = 1
    _listens: bool = field(default=False, init=False)
    _doubted: set[Trial] = field(default_factory=set, init=False)
    """Tried, with no outcome that counts. The budget's end must not pass them off as untried."""

    def try_all(self, trials: list[Trial]) -> None:
        """In this order, until the budget is spent. A PASS names every fault, so each has a state tried even then."""
        wanted = self.jobs or min(host.cores(), _MOST_BY_DEFAULT)
        waiting = [trial for trial in reversed(trials) if not trial.outcome]
        # The first shows what putting everything in place takes; the next, what a state does.
        set_up, each = self._try_next(waiting), min(self._try_next(waiting), self._try_next(waiting))
        if wanted > 1 and each * len(waiting) > _WORTH_WORKERS + 2 * (set_up - each) and self._may_share(waiting):
            self._side_by_side(waiting[::-1], wanted, max(int(_BATCH / each), 1))
            waiting = [trial for trial in waiting if not trial.outcome]
        while waiting and not self.budget.is_spent:
            self._try_next(waiting)
        for trial in first_of_each_fault(trials):
            self._try_alone(trial)
        for trial in filter(self._doubted.__contains__, trials):
            self._try_alone(trial)
            if trial.verdict is not Verdict.PASS:
                break

    def _try_next(self, waiting: list[Trial]) -> float:
        began = time.monotonic()
        if waiting and not self.budget.is_spent:
            self._try_alone(waiting.pop())
        return time.monotonic() - began

    def _try_alone(self, trial: Trial) -> None:
        if not trial.outcome:
            trial.outcome = _try(self.recovery, trial)
            self.advance(trial)

    def _may_share(self, waiting: list[Trial]) -> bool:
        """A traced recovery shows whether it writes anywhere but in its sandbox, and whether it listens on a port."""
        scratch = self.recovery.blueprint.sandbox.scratch
        if len(waiting) < 3 or self.budget.is_spent or not host.can_have_private_mounts(scratch):
            return False
        trial = waiting[0]
        outcome, recording = self.recovery.record(trial.state.image, trial.source.past, trial.state.seen, self.recorder)
        self._doubted.update([trial] if outcome.failures else [])
        if any(recording.remarks[kind] for kind in (trace.OUTSIDE, trace.HIDDEN, trace.BLIND)):
            return False
        self._listens = bool(
            recording.remarks[trace.LISTENS] or (outcome.failures and trial.recording.remarks[trace.LISTENS])
        )
        blueprint = self.recovery.blueprint
        has_display = DISPLAY in blueprint.needs or (blueprint.app and blueprint.app.display)
        return not self._listens or (not has_display and host.can_have_private_network(scratch))

    def _side_by_side(self, trials: list[Trial], count: int, size: int) -> None:
        batches, sandbox = list(_batches(trials, count, size)), self.recovery.blueprint.sandbox

        @cache
        def own_recovery() -> Recovery:
            folder, root = sandbox.scratch / f"worker-{os.getpid()}", self.recovery.restorer.root
            (folder / "sandbox").mkdir(mode=0o700, parents=True)
            host.use_private_mounts()
            host.bind_mount(folder / "sandbox", root)
            blueprint = replace(self.recovery.blueprint, sandbox=replace(sandbox, scratch=folder))
            return replace(self.recovery, restorer=Restorer(root, self.recorder.store), blueprint=blueprint)

        own_network = cache(host.use_private_network)

        def perform(task: int, deliver: Callable[[list[Outcome]], None]) -> None:
            recovery = own_recovery()
            outcomes = (_try(recovery, trial) for trial in batches[task])
            if self._listens:
                # Anything but a PASS that never missed the real network may be the namespace's doing.
                was_enough = own_network()
                deliver(list(takewhile(lambda outcome: not outcome.failures and was_enough(), outcomes)))
            else:
                deliver(list(outcomes))

        def finished(task: int, outcomes: list[Outcome]) -> None:
            for trial, outcome in zip(batches[task], outcomes, strict=False):
                if outcome.verdict is not Verdict.UNKNOWN:  # it gets another try alone, as those of a lost worker do
                    trial.outcome = outcome
                    self.advance(trial)
            ended(task)

        def ended(task: int) -> None:
            self._doubted.update(left := [trial for trial in batches[task] if not trial.outcome])
            if self.budget.is_spent or (left and self._listens):
                pool.start_no_more()

        self.used = max(self.used, min(count, len(batches)))
        pool = WorkerPool(perform, finished, lambda task, why: ended(task), sandbox.ledger)
        pool.run(len(batches), count)


def _batches(trials: list[Trial], workers: int, most: int) -> Iterator[list[Trial]]:
    """Smaller towards the end, so that the workers finish together."""
    at = 0
    while at < len(trials):
        size = min(most, math.ceil((len(trials) - at) / (2 * workers)))
        yield trials[at : at + size]
        at += size


def _try(recovery: Recovery, trial: Trial) -> Outcome:
    return recovery.run(trial.state.image, trial.source.past, trial.state.seen)
