"""Runs the recovery on one state."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from harness.checks.base import Check
from harness.checks.logic import Not
from harness.process.fence import UNENFORCED
from harness.process.host import host
from harness.record.run import Failure, ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runner.phases import conclude, gather_evidence, noting_failures
from harness.runner.verdict import settle
from harness.runtime.context import Blueprint, RunContext
from harness.runtime.coverage import Coverage
from harness.runtime.mode import Mode
from harness.steps.base import Step
from harness.steps.expect import Expect
from harness.steps.sequence import perform
from harness.sweep.disk.restoring import Restorer
from harness.sweep.model.image import Image
from harness.sweep.record.past import Past, unreported
from harness.sweep.record.recorder import Recorder, Recording
from harness.sweep.record.refusals import Behaviour, Refusals
from harness.sweep.recover.companions import Companion
from harness.sweep.recover.versions import Versions
from harness.syntax.forms import Spec
from harness.syntax.nodes import Place


@dataclass
class Outcome:
    failures: list[Failure]
    coverage: Coverage = field(default_factory=Coverage)
    seconds: float = 0
    refused: list[str] = field(default_factory=list)
    """The paths outside the sandbox that the recovery tried in vain to change. This is empty unless it passed."""
    depends_on_refusal: bool = False
    """Whether the recovery passes only while confinement refuses it a write, or that could not be ruled out."""

    @property
    def verdict(self) -> Verdict:
        return worst(each.verdict for each in self.failures) if self.failures else Verdict.PASS

    @property
    def line(self) -> int | None:
        """Return the line in the scenario of the first failure that decides the verdict."""
        return next((each.line for each in self.failures if each.verdict is self.verdict), None)


@dataclass
class Recovery:
    blueprint: Blueprint
    """What the context of each recovery is built from. Each worker has a copy with its own scratch folder."""
    crash: Place
    steps: Sequence[Spec[Step]]
    restorer: Restorer
    versions: Versions
    refusals: Refusals
    final_check: Callable[[RunContext, Restorer, Past], None] | None = None
    """Judges the state after the steps have run. A command's rules go here."""
    final_check_launches: bool = False
    """Whether the final check starts the app, so that a context cannot be reused."""
    companions: Sequence[Companion] = ()
    _standing: "_ReusedContext | None" = field(default=None, init=False)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """During the block, reuse one context for consecutive states, if the recovery only consists of checks.

        That saves about half a millisecond for each state, which is up to a fifth of a sweep whose checks are built in.
        """
        app = self.blueprint.app
        with ExitStack() as stack:
            launches = self.final_check_launches or self.companions
            if not launches and all(map(_only_looks, self.steps)) and not (app and app.other_user()):
                self._standing = _ReusedContext(stack)
            try:
                yield
            finally:
                self._standing = None

    def run(self, image: Image, past: Past, seen: int) -> Outcome:
        """Restore the image and run the recovery, as if the work had printed its output up to position `seen`."""
        outcome = self._run(image, past, seen)
        self.refusals.confinement.take_refused()  # These refusals must not count as the next run's.
        return outcome

    def run_noting_refusals(self, image: Image, past: Past, seen: int) -> Outcome:
        """Run the recovery as `run` does, and also find out whether it passes only because it is confined."""
        return self.with_refusals_tested(self._run(image, past, seen), image, past, seen)

    def _run(self, image: Image, past: Past, seen: int) -> Outcome:
        confinement = self.refusals.confinement
        with nullcontext() if confinement.mechanism == UNENFORCED else confinement.listing_refusals():
            if past.strangers:
                return self.show(self.quiet(), image, past, seen)
            if self._standing:
                return self._run_in(self._standing, image, past, seen)
            with self._context(self.quiet(), image, past, seen) as context:
                return self._perform(context, past)

    def with_refusals_tested(self, outcome: Outcome, image: Image, past: Past, seen: int) -> Outcome:
        """Return the outcome of the traced recovery that has just ended, with the writes that it was refused.

        If it passed despite a refusal, it runs again with those writes sent to throwaway copies. That is done for each
        state, because a write that makes no difference in one state may make one in another.
        """
        confinement = self.refusals.confinement
        if not (refused := confinement.take_refused()) or outcome.failures:
            return outcome
        with confinement.shadowed():
            differs = bool(self._run(image, past, seen).failures) or confinement.has_refused_while_shadowed
        confinement.take_refused()  # Forget what the second run was refused.
        return replace(outcome, refused=refused, depends_on_refusal=differs)

    def _run_in(self, standing: "_ReusedContext", image: Image, past: Past, seen: int) -> Outcome:
        if standing.context and standing.past is past and standing.seen == seen:
            self.restorer.put(image)
        else:
            standing.stack.close()
            standing.context, standing.past, standing.seen = None, past, seen
            journal = self.blueprint.sandbox.scratch / "standing"
            standing.context = standing.stack.enter_context(self._context(self.quiet(), image, past, seen, journal))
        result = standing.context.evidence.result
        result.failures, result.expected_failures, result.steps, result.notes = [], [], [], []
        standing.context.evidence.doubts.clear()
        standing.context.coverage.begin_anew(self.crash)
        with self.refusals.confinement.removing_new_files():
            return self._perform(standing.context, past)

    def record(
        self, image: Image, past: Past, seen: int, recorder: Recorder, journal: Path | None = None
    ) -> tuple[Outcome, Recording]:
        """Run the recovery under the tracer, and return its recording too."""
        with self._context(self.quiet(), image, past, seen, journal) as context:
            take = recorder.begin(context, image)
            return self._perform(take.context, past), take.end()

    def show(self, blueprint: Blueprint, image: Image, past: Past, seen: int) -> Outcome:
        """Run the recovery as `run` does, but keep its steps and evidence in the blueprint's result and folder."""
        if past.strangers:
            return self._show_among_strangers(blueprint, image, past, seen)
        with self._context(blueprint, image, past, seen) as context:
            context.snapshots.listings.setdefault("crash", context.snapshots.scan(content=False))
            return self._perform(context, past, keeps_evidence=True)

    def confirm(self, blueprint: Blueprint, image: Image, past: Past, seen: int) -> Outcome:
        """Recover from one state and keep the evidence. Raise UNKNOWN if it fails only because of a refused write."""

        def again() -> Behaviour:
            return Behaviour.of_failures(self.show(self.quiet(), image, past, seen).failures, [])

        confinement = self.refusals.confinement
        confinement.take_refused()  # Forget what earlier runs were refused.
        with confinement.listing_refusals():
            outcome = self.show(blueprint, image, past, seen)
        if outcome.failures:
            said = [] if confinement.has_tracer else [*blueprint.result.last_lines, *_answers(outcome.failures)]
            self.refusals.require_harmless(
                lambda: Behaviour.of_failures(outcome.failures, said), again, trusts_earlier=False
            )
        return outcome

    def _show_among_strangers(self, blueprint: Blueprint, image: Image, past: Past, seen: int) -> Outcome:
        """Run the recovery in a child process, in a pid namespace where unrelated processes have the work's pids."""

        def show() -> tuple[Outcome, ScenarioResult]:
            return self.show(blueprint, image, replace(past, strangers=()), seen), blueprint.result

        self.restorer.put(image)
        try:
            outcome, result = host.run_among_strangers(past.strangers, show)
        finally:
            self.restorer.image = None  # Only the forked copy of the restorer knows what the recovery changed.
        for name in result.__struct_fields__:
            setattr(blueprint.result, name, getattr(result, name))
        return outcome

    def quiet(self) -> Blueprint:
        """Return a blueprint for a recovery that shows no progress and keeps no files."""
        return unreported(self.blueprint, Mode(is_one_of_many=True, versions=self))

    def strays(self, wanted: re.Pattern[str]) -> tuple[int, list[str]]:
        """Return how many files match the pattern of an `old_or_new` check, and a message for each damaged one.

        A file is damaged if it holds neither its complete old content nor a complete new content.
        """
        return self.versions.judge(self.restorer, wanted)

    @contextmanager
    def _context(
        self, blueprint: Blueprint, image: Image, past: Past, seen: int, journal: Path | None = None
    ) -> Iterator[RunContext]:
        self.restorer.put(image)
        journal = journal or blueprint.sandbox.scratch / "recovery"
        with self.refusals.confinement.removing_new_files(), past.continued(blueprint, seen, journal) as context:
            context.output.crash_position, context.coverage.unjudged_crash = seen, self.crash
            context.snapshots.take("crash")
            yield context

    def _perform(self, context: RunContext, past: Past, *, keeps_evidence: bool = False) -> Outcome:
        result, coverage, began = context.evidence.result, context.coverage, time.monotonic()
        with noting_failures(result, self.crash):
            self._bring_back_companions(context)
            perform(self.steps, context, result.steps)
            if self.final_check:
                self.final_check(context, self.restorer, past)
        judged = replace(coverage)
        coverage.unjudged_crash = None  # Whether a check followed the crash is decided over all states together.
        conclude(context)
        if keeps_evidence:
            gather_evidence(context)
        settle(result, context.evidence.doubts)
        return Outcome(result.failures, judged, time.monotonic() - began)

    def _bring_back_companions(self, context: RunContext) -> None:
        """Start the companions. If that fails, the recovery is UNKNOWN, as after any failure in `setup`."""
        context.coverage.in_setup = True
        for companion in self.companions:
            companion.bring_back(context)
        context.coverage.in_setup, context.coverage.unjudged_crash = False, self.crash


@dataclass
class _ReusedContext:
    """A context that is reused while the states come from the same run of the work, and follow the same output."""

    stack: ExitStack
    context: RunContext | None = None
    past: Past | None = None
    seen: int = 0


def _answers(failures: list[Failure]) -> list[str]:
    """Return the lines that the commands of failed checks printed."""
    return [line for each in failures for line in (each.actual or "").splitlines()]


def _only_looks(step: Spec[Step]) -> bool:
    return step.form is Expect and all(map(_keeps_nothing, cast(list[Spec[Check]], step.settled["expect"])))


def _keeps_nothing(check: Spec[Check]) -> bool:
    if check.form is Not:
        return _keeps_nothing(cast(Spec[Check], check.settled["not_"]))
    return not check.form.is_users and check.form.keeps_nothing
