"""Runs tasks in parallel, in workers that are forked copies of the harness.

A worker never outlives the harness. It holds the reading end of a pipe, its lifeline, and gets SIGIO when the harness's
end closes. The worker's supervisors then kill what it started. Workers print nothing; they send results back.
"""

import os
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Generic, NoReturn, TypeVar

from harness.process import interrupts, pool
from harness.process.ledger import Ledger
from harness.signals import show_status

if sys.platform != "win32":  # Windows loads this file, but never starts a worker.
    import fcntl

WIND_DOWN_LIMIT = 30.0
"""The seconds that an interrupted worker gets to clean up and send its result, before it is killed."""

Result = TypeVar("Result")
Perform = Callable[[int, Callable[[Result], None]], None]
"""A function that does the task with the given number. It passes the result to the callback, even when interrupted."""


def _die_with_harness(lifeline: int) -> None:
    signal.signal(signal.SIGIO, lambda *_: os._exit(1))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:  # If the harness died before SIGIO was set up, no signal will come.
        os._exit(1)


def _serve(perform: Perform[Result], line: Connection, lifeline: int) -> NoReturn:
    def deliver(result: Result) -> None:
        with interrupts.shielded():
            line.send(result)

    status = 1
    try:
        _die_with_harness(lifeline)
        with suppress(KeyboardInterrupt):
            interrupts.unshield()
            while (task := line.recv()) is not None:
                perform(task, deliver)
        line.close()
        pool.close_all()
        status = 0
    finally:
        os._exit(status)  # The worker must never return into the harness's code, which it has a copy of.


class _Worker:
    def __init__(self, perform: Perform[Result], others: Iterable["_Worker"]) -> None:
        self.task: int | None = None
        self.line, their_line = Pipe()
        their_lifeline, self._lifeline = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            for worker in (self, *others):
                worker.close_our_ends()
            _serve(perform, their_line, their_lifeline)
        their_line.close()
        os.close(their_lifeline)

    def close_our_ends(self) -> None:
        self.line.close()
        os.close(self._lifeline)

    def assign(self, task: int | None) -> None:
        """Send the worker its next task, or None to make it exit."""
        self.task = task
        with suppress(OSError):  # If the worker has died, we notice that when we read from it.
            self.line.send(task)

    def reap(self, deadline: float) -> int:
        """Wait for the worker to exit, and return its status. Kill the worker if the deadline passes."""
        while not (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            if time.monotonic() > deadline:
                os.kill(self.pid, signal.SIGKILL)
            time.sleep(0.002)
        self.close_our_ends()
        return os.waitstatus_to_exitcode(ended[1])


class WorkerPool(Generic[Result]):
    """Runs numbered tasks. It calls `finished` with each result, and `lost` with the reason if a task's worker dies."""

    def __init__(
        self,
        perform: Perform[Result],
        finished: Callable[[int, Result], None],
        lost: Callable[[int, str], None],
        ledger: Ledger,
    ) -> None:
        self._perform, self._finished, self._lost = perform, finished, lost
        self._ledger = ledger
        self._workers: list[_Worker] = []
        self._leaving: list[_Worker] = []
        """The workers that have finished. They are reaped last, so that a slow exit delays no other task."""
        self._waiting: deque[int] = deque()
        self._stopping = False

    def run(self, tasks: int, workers: int) -> None:
        self._waiting.extend(range(tasks))
        try:
            while self._waiting or self._workers:
                with interrupts.shielded():
                    while self._waiting and len(self._workers) < workers:
                        self._workers.append(_Worker(self._perform, self._workers + self._leaving))
                        self._ledger.note_process(self._workers[-1].pid, "worker")
                        self._workers[-1].assign(self._waiting.popleft())
                self._listen(None)
        finally:
            with interrupts.shielded():
                self._wind_down()

    def start_no_more(self) -> None:
        self._stopping = True
        self._waiting.clear()

    def _listen(self, seconds: float | None) -> None:
        ready = wait([worker.line for worker in self._workers], seconds)
        with interrupts.shielded():
            for worker in [worker for worker in self._workers if worker.line in ready]:
                try:
                    result = worker.line.recv()
                except (EOFError, OSError):
                    self._remove(worker, time.monotonic() + WIND_DOWN_LIMIT)
                    continue
                assert worker.task is not None
                task, worker.task = worker.task, None
                self._finished(task, result)
                worker.assign(self._waiting.popleft() if self._waiting else None)

    def _remove(self, worker: _Worker, deadline: float) -> None:
        """Remove a worker that has closed its connection, and deal with the task that it had."""
        self._workers.remove(worker)
        if worker.task is None:
            self._leaving.append(worker)
        elif status := worker.reap(deadline):
            self._lost(worker.task, f"its worker (pid {worker.pid}) {show_status(status)} and left no result")
        elif not self._stopping:  # The worker was interrupted before it began this task.
            self._waiting.appendleft(worker.task)

    def _wind_down(self) -> None:
        """Interrupt the workers that are still busy, collect their partial results, and reap every worker."""
        self.start_no_more()
        deadline = time.monotonic() + WIND_DOWN_LIMIT
        for worker in self._workers:
            os.kill(worker.pid, signal.SIGTERM)
        try:
            while self._workers and time.monotonic() < deadline:
                self._listen(deadline - time.monotonic())
        finally:
            for worker in list(self._workers):
                self._remove(worker, 0)
            while self._leaving:
                self._leaving.pop().reap(deadline)
