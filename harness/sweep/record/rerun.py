"""Runs the work again from its start, either with an error injected or on another disk."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from harness import trace
from harness.errors import Problem, Unknown
from harness.record.run import Failure, StepResult
from harness.runner.phases import deaths_so_far, prepare
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.mode import Mode
from harness.runtime.sandbox.folders import RUNTIME
from harness.steps.base import Step
from harness.steps.sequence import perform
from harness.sweep.disk.restoring import Restorer, read_image
from harness.sweep.model.history import walk
from harness.sweep.model.image import Image
from harness.sweep.record.budget import Budget, Unreached
from harness.sweep.record.markers import output_of, with_logs_in_order
from harness.sweep.record.past import Past, unreported
from harness.sweep.record.recorder import InjectedError, Recorder, Recording
from harness.sweep.record.refusals import Behaviour, Refusals
from harness.syntax.forms import Spec

_PATIENCE, _LEAST_PATIENCE = 5, 2.0
"""A run with an injected error may take this many times as long as the first run, and at least this many seconds.

The limit is needed because an app that survives the error may never print what a step waits for.
"""
_WATCHED_SLOWNESS = 10
"""The factor by which timeouts grow while a real disk is being copied, which slows the work down."""


class NeverStruck(Unknown):
    """No run of the work met the error that was to be injected."""


@dataclass(frozen=True, kw_only=True)
class Rerun:
    """Holds what is needed to repeat the work of the `first` recording."""

    parent: RunContext
    first: Recording
    setup: Sequence[Spec[Step]]
    """The setup steps to repeat.

    They are needed only if the setup leaves processes running, which no image can restore.
    """
    work: Sequence[Spec[Step]]
    restorer: Restorer
    recorder: Recorder
    counts: Callable[[str], bool]
    journals: Iterator[Path]
    budget: Budget
    refusals: Refusals

    def run(
        self, error: InjectedError | None = None, watch: AbstractContextManager[None] | None = None
    ) -> tuple[Recording, Image]:
        """Run the work again, and return its recording and the image that it left.

        `watch` is a context in which the caller observes the run. A watched run gets longer timeouts, and must not
        fail.
        """
        made, failures = self._record(error, watch)
        found = walk(made.history, self.counts)
        self.recorder.verify(made, found, self.counts)
        if watch and failures:
            raise Unknown(f"the work failed when it ran again: {failures[0].message}")
        if not watch:
            self.require_harmless_refusals(made, failures, error)
        return made, found.end

    def require_harmless_refusals(
        self, made: Recording, failures: list[Failure], error: InjectedError | None = None
    ) -> None:
        """Raise UNKNOWN if the run of the work that has just ended was refused a write that matters."""
        self.refusals.require_harmless(
            lambda: Behaviour.of_recording(made, failures, self.parent.sandbox),
            lambda: Behaviour.of_recording(*self._record(error, None), self.parent.sandbox),
        )

    def _record(
        self, error: InjectedError | None, watch: AbstractContextManager[None] | None
    ) -> tuple[Recording, list[Failure]]:
        start, past = self.first.history.start, self.first.past
        took = sum(step.seconds for step in self.parent.evidence.result.steps if not step.setup)
        if self.setup:
            past, start = Past(), _only_top_folders(start)
        else:
            past = replace(past, ran=[each for each in past.ran if each.start < past.setup_end])
        self.restorer.put(start)
        blueprint = unreported(self.parent.blueprint, Mode(is_one_of_many=True, traced=True))
        blueprint = replace(blueprint, timeout=blueprint.timeout * _WATCHED_SLOWNESS) if watch else blueprint
        with past.continued(blueprint, past.setup_end, next(self.journals)) as context:
            if self.setup:
                prepare(context, self.setup)
            with ExitStack() as stack:
                with context.processes.stilled():
                    start = read_image(self.restorer.root, self.recorder.store, start.paths) if self.setup else start
                    if watch:
                        stack.enter_context(watch)
                    take = self.recorder.begin(context, start, error, gives_way=bool(watch))
                if error:
                    failures = _perform_to_the_end(self.work, take.context, max(_LEAST_PATIENCE, _PATIENCE * took))
                else:
                    failures = perform_work(self.work, take.context, [])
                    failures = deaths_so_far(context) + failures
                return with_logs_in_order(take.end(), context, next(self.journals)), failures

    def endings(
        self, errors: Sequence[InjectedError], what: str, left: Callable[[Recording], Image] | None = None
    ) -> Iterator[tuple[Recording, Image] | Problem | None]:
        """Run the work once for each error, and yield the recording and the image that each run left.

        Yield None for a run that ends just as an earlier one did. `what` names the error in a message. `left` computes
        the image from the recording, if the real sandbox is not what should be tested.
        """
        known: set[object] = set()
        was_struck = False
        for number, error in enumerate(errors):
            if number and self.budget.is_spent:
                yield Unreached("the budget ran out")
                continue
            try:
                made, image = self.run(error=error)
            except Problem as problem:
                yield problem
                continue
            was_struck |= bool(made.remarks[trace.STRUCK])
            image = left(made) if left else image
            ending = image.key, self.output_digest(made), tuple(each.status for each in made.past.ran)
            yield None if ending in known else (made, image)
            known.add(ending)
        if known and not was_struck:
            raise NeverStruck(f"when the work ran again, it never got as far as {what}")

    def output_digest(self, made: Recording) -> bytes:
        printed = hashlib.sha256()
        with output_of(made.past, self.parent) as journal:
            for frame in journal.frames(made.past.setup_end, made.past.end):
                printed.update(frame.data)
        return printed.digest()


def _only_top_folders(image: Image) -> Image:
    empty = Image(image.paths)
    for name in ("data", "home", "tmp", RUNTIME):
        empty = empty.put(name, image.get(name))
    return empty


def perform_work(steps: Sequence[Spec[Step]], context: RunContext, records: list[StepResult]) -> list[Failure]:
    """Perform the steps until one fails, and return what went wrong."""
    try:
        perform(steps, context, records)
    except Ended as ended:
        return ended.failures
    return deaths_so_far(context)


def _perform_to_the_end(steps: Sequence[Spec[Step]], context: RunContext, limit: float) -> list[Failure]:
    """Perform every step within the time limit, even after one has failed, and return what went wrong."""
    context.clock.outer_limit = time.monotonic() + limit, limit
    # Discard the process deaths so far. Each is reported only once, and would otherwise end the next step.
    deaths_so_far(context)
    failures = []
    for step in steps:
        failures += perform_work([step], context, [])
        deaths_so_far(context)
    context.clock.outer_limit = None
    return failures
