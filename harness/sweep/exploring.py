"""One sweep, stage by stage."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NoReturn

from harness import trace
from harness.checks.old_or_new import FILE_VERSIONS
from harness.errors import FailureCause, Problem, Unknown
from harness.record.run import Failure, StepResult
from harness.record.sweep import SweepPart, SweepResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import MOST_STATES, SweepSettings, split
from harness.runner.session import deaths_so_far
from harness.runtime.confining import advice_to_allow
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended, failure
from harness.runtime.processes import Role
from harness.runtime.sandbox.folders import RUNTIME
from harness.runtime.transcript import last_lines
from harness.steps.sequence import perform, recording
from harness.sweep.command.check import require_check_can_fail
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import Restorer, read_image
from harness.sweep.explain import findings
from harness.sweep.explain.scope import note_scope
from harness.sweep.faults.base import MOST_EXTRAS, mildest_first, survey
from harness.sweep.faults.kill import Kill
from harness.sweep.faults.power import Power
from harness.sweep.model.operations import show
from harness.sweep.real import RealCuts, still_modelled
from harness.sweep.record import markers
from harness.sweep.record.budget import Budget, Unreached
from harness.sweep.record.capturing import CapturingRecorder
from harness.sweep.record.recorder import Ongoing, Recorder, Recording
from harness.sweep.record.refusals import Refusals
from harness.sweep.record.rerun import Rerun, perform_work
from harness.sweep.recover import proof, saved_states, sharding
from harness.sweep.recover.outside import unread
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.reused_pids import with_strangers
from harness.sweep.recover.trials import Trial, by_promise, sample
from harness.sweep.recover.varying import add_real_runs, doubt_varying_files
from harness.sweep.recover.versions import Versions
from harness.sweep.recover.workers import Workers
from harness.syntax.globs import Glob
from harness.wording import plural, some

if TYPE_CHECKING:
    from harness.sweep.command.sweeping import CommandSweep

_MOST_OUTSIDE = 50
_BUS_FOLDERS = (f"{RUNTIME}/at-spi/", f"{RUNTIME}/dconf/", "home/.config/dconf/")
"""Services on the run's session bus write these, and the app does not. So their changes make no crash points."""
_UNSEEN_REFUSAL = "With no tracer, a write outside the sandbox may have been refused unseen. See --allow-write."
_EXTRAS_PER_SAMPLED = 20
_KEPT_FOR_A_SAMPLE = 2_000
_LONG_WAIT = 50
"""With more states than this still to try, the first failure is told at once."""


def sweep(
    scenario: Scenario, context: RunContext, *, jobs: int | None, prove: bool = False, part: SweepPart | None = None
) -> None:
    """The `Test` of a scenario that is swept: on all its states, or on one shard's `part` of them."""
    with ExitStack() as stack:
        _Sweep(scenario, context, stack, part).run(jobs, prove)


class _Sweep:
    def __init__(self, scenario: Scenario, context: RunContext, stack: ExitStack, part: SweepPart | None) -> None:
        assert scenario.sweep
        self._part = part
        self._scenario, self._context, self._request = scenario, context, scenario.sweep
        self._settings: SweepSettings = self._request.settings(context.variables)
        self._work, self._crash, self._steps = split(scenario.steps)
        root = context.sandbox.root
        self._store = FileStore(stack.enter_context((context.sandbox.scratch / "blocks").open("x+b")).fileno())
        self._restorer = stack.enter_context(closing(Restorer(root, self._store)))
        self._command: CommandSweep | None = None
        if self._request.command:
            from harness.sweep.command import sweeping

            self._command = sweeping.CommandSweep(self._request, self._work, context)
        assert context.sandbox.confinement
        self._refusals = Refusals(
            context.sandbox.confinement,
            self._command.advise
            if self._command
            else lambda paths, _: advice_to_allow(paths, context.evidence.result.reproduce),
        )
        only = self._settings.only or (self._command.only if self._command else [])
        self._counts = _filter(only, self._settings.ignore, context)
        self._requested, fs = self._settings.faults, self._settings.fs
        self._recorder: Recorder
        if context.mode.traced:
            self._recorder = Recorder(context.sandbox.scratch, root, self._store)
        else:
            self._recorder = CapturingRecorder(context.sandbox.scratch, root, self._store, self._counts)
            self._requested, self._settings.faults, fs = [*self._requested, *filter(None, [fs])], [Kill.name], None
        stack.callback(self._recorder.close)
        self._recorder.ignored = [glob.covering(context.sandbox.data).pattern for glob in self._settings.ignore]
        self._real = RealCuts(fs, context.sandbox.scratch, self._store) if fs else None
        if fs:
            self._settings.faults = still_modelled(self._settings.faults)
        self._faults = mildest_first(self._settings.faults)
        struck = mildest_first([*self._settings.faults, *([Power.name] if fs else [])])
        self._swept = context.evidence.result.sweep = SweepResult(faults=[fault.name for fault in struck], fs=fs)
        self._swept.refused = self._refusals.harmless
        self._total = self._extras = self._unreached = 0
        self._budget, self._has_failed = Budget.of(self._settings.budget), False
        self._seed, limit = context.evidence.result.seed, self._settings.limit
        self._most_extras = max(limit, min(MOST_EXTRAS, _EXTRAS_PER_SAMPLED * limit)) if limit else MOST_EXTRAS
        self._journals = (context.sandbox.scratch / f"journal-{number}" for number in range(sys.maxsize))

    def run(self, jobs: int | None, prove: bool) -> None:
        context, swept = self._context, self._swept
        if self._command:
            self._command.prepare()
        setup_lives_on = bool(context.processes.pids())
        work = self._record_work(setup_lives_on)
        with self._step("sweep") as step:
            rerun = self._rerun(work, setup_lives_on)
            listed = self._plan(work, rerun)
            first = listed[0].survey
            heeded, new = _filter([], self._settings.ignore, context), not self._request.source
            versions_of = partial(Versions.of, root=str(context.sandbox.root), counts=heeded, new=new)
            versions = versions_of(work, first)
            recovery = Recovery(
                context.blueprint, self._crash.node.place, self._steps, self._restorer, versions, self._refusals
            )
            workers = self._workers(recovery, jobs, self._advance)
            own, others = self._share(listed)
            trials = self._produce(own, rerun)
            at_hand = list(filter({*trials, *others}.__contains__, listed))
            if FILE_VERSIONS in self._scenario.needs:
                doubt_varying_files(versions, trials, rerun, versions_of)
            add_real_runs(versions, at_hand, versions_of)
            save = partial(saved_states.save, self._scenario, context, versions, self._store)
            if self._command:
                self._command.learn(at_hand, recovery, self._recorder, self._counts)
            with unread([*work.remarks[trace.OUTSIDE], *self._refusals.unwritten], self._recorder.ignored, swept):
                if self._settings.depth > 1:
                    trials += self._choose(list(self._interrupt_recoveries(trials, recovery)))
                trials = self._try(trials, workers)
            restarted = with_strangers(trials, self._store, swept)
            self._total += len(restarted)
            trials += self._try(restarted, workers)
            if others:
                sharding.borrow(trials, others, self._workers(recovery, jobs, lambda _: None), context.coverage)
            tried = [trial for trial in dict.fromkeys([*at_hand, *trials]) if trial.outcome]
            context.evidence.progress.step_started("looking for the causes")
            told = self._command.told if self._command else None
            failures = findings.report(trials, tried, recovery, context.evidence, save, swept, told)
            swept.workers = workers.used
            step.title, step.detail = f"sweep: {', '.join(swept.faults)}", swept.summary
            if not failures:
                workers.require_no_pass_by_refusal()
            elif not context.mode.traced and self._refusals.confinement.orders:
                context.evidence.result.notes.append(_UNSEEN_REFUSAL)
            if not failures and self._request.check:
                require_check_can_fail(replace(recovery, steps=self._steps[-1:], judge=None), work, first, self._store)
            if self._command:
                self._command.conclude(failures, swept)
            if not failures and isinstance(self._recorder, CapturingRecorder):
                self._recorder.vouch(swept, self._requested)
            note_scope(swept, self._settings, self._steps, trials, self._unreached)
            if prove and not failures:
                context.evidence.result.notes.append(proof.prove(recovery, work, first.end))
            if context.evidence.result.sandbox:
                self._restorer.put(first.end)
            if failures:
                raise Ended(failures)

    @contextmanager
    def _step(self, title: str) -> Iterator[StepResult]:
        context, place = self._context, self._crash.node.place
        step = StepResult(title=title, line=place.line or None)
        context.evidence.result.steps.append(step)
        context.evidence.progress.step_started(title)
        try:
            with recording(step, place, context):
                yield step
        finally:
            context.evidence.progress.step_finished(context.evidence.masker().record(step))

    def _record_work(self, setup_lives_on: bool) -> Recording:
        context = self._context
        with context.processes.stilled():
            start = read_image(context.sandbox.root, self._store)
            take = self._recorder.begin(context, start, gives_way=not self._command)
        self._refusals.confinement.take_refused()  # Those of `setup`, which passed in spite of them.
        if failures := perform_work(self._work, take.context, context.evidence.result.steps):
            self._fail(failures, take, setup_lives_on)
        for each in context.processes.living():
            if each.role is not Role.APP:  # or it could tidy up after the app
                each.child.halt()
        if context.processes.pids(Role.APP):
            try:
                perform([self._crash], context, [])
            except Ended:
                if context.sandbox.has_real_home or any(
                    each.asked for each in context.processes.live if each.role is Role.APP
                ):
                    raise  # else the app ended by itself just now
        work = take.end()
        context.coverage.unjudged_crash = self._crash.node.place
        context.snapshots.listings.pop("crash", None)
        self._swept.outside = work.remarks[trace.OUTSIDE][:_MOST_OUTSIDE]
        self._swept.untried += work.untried()
        return markers.with_logs_in_order(work, context, next(self._journals))

    def _fail(self, failures: list[Failure], take: Ongoing, setup_lives_on: bool) -> NoReturn:
        """End the sweep because the work failed. That is the app's fault only if no refused write caused it."""
        if self._request.source:  # With no scenario, nothing says how the command should behave.
            self._context.evidence.doubts.append(Doubt(FailureCause.COULD_NOT_START))
        try:
            self._refusals.require_no_complaint(last_lines(self._context))
            if self._refusals.confinement.has_refused:
                failures[:0] = deaths_so_far(self._context)
                made = take.end()
                self._rerun(made, setup_lives_on).require_harmless_refusals(made, failures)
        except Unknown as refusal:
            self._context.evidence.doubts.append(Doubt(FailureCause.REFUSED_WRITE))
            failures.insert(0, failure(refusal, None))
        raise Ended(failures)

    def _plan(self, work: Recording, rerun: Rerun) -> list[Trial]:
        settings, context = self._settings, self._context
        since = self._since(work)
        most_alike = settings.limit and max(settings.limit, _KEPT_FOR_A_SAMPLE)
        found, states = survey(
            work.history, settings.faults, self._counts, since, self._seed, self._most_extras, most_alike
        )
        self._swept.left_out += found.thinned_out
        if missed := self._recorder.verify(work, found, self._counts):
            context.evidence.result.notes.append(
                f"The states may not hold these as a crash would: {some(list(map(show, missed)))}"
            )
        rerun.require_harmless_refusals(work, [])
        if not found.changes:
            what = "nothing that only and ignore let count" if work.history.operations else "nothing in the sandbox"
            outside = f"; it wrote outside, to {some(self._swept.outside, 3)}" if self._swept.outside else ""
            refused = f"; it was refused a change to {some(self._swept.refused, 3)}" if self._swept.refused else ""
            why = f"there is no crash point: the work changed {what}{outside}{refused}"
            if self._command:
                raise self._command.nothing_to_judge(work, found.end, why)
            raise Unknown(why, cause=FailureCause.NO_CRASH_POINT)
        for fault in self._faults:
            if not fault.is_modelled and all(state.fault != fault.name for state in states):
                raise Unknown(f"there is no crash point for {fault.name}: {fault.why_no_state}")
        operations = work.history.operations
        self._swept.points = len(found.points)
        trials = [Trial(work, found, state) for state in states]
        trials.sort(key=lambda trial: trial.state.point < len(operations) or trial.state.has_losses)
        if not self._real:
            return self._choose(trials)
        context.evidence.progress.step_started(f"running the work on {settings.fs}")
        chosen = self._choose(trials + self._real.plan(rerun, self._since))
        trials = self._real.finish(chosen)
        self._total -= len(chosen) - len(trials)
        self._swept.remarks.append(self._real.remark)
        return trials

    def _workers(self, recovery: Recovery, jobs: int | None, advance: Callable[[Trial], None]) -> Workers:
        is_traced = self._context.mode.traced
        return Workers(recovery, self._recorder, jobs if is_traced else 1, advance, self._budget)

    def _share(self, trials: list[Trial]) -> tuple[list[Trial], list[Trial]]:
        """As `sharding.take`."""
        if not (part := self._part):
            return trials, []
        settings, self._swept.part = self._settings, part
        part.is_sample = bool(settings.limit or settings.budget or self._real or not self._context.mode.traced)
        part.left_out_by_all, part.points_of_all = self._swept.left_out, self._swept.points
        own, others = sharding.take(trials, part, self._seed)
        self._total = len(own)
        return own, others

    def _since(self, work: Recording) -> int:
        marker = self._settings.from_
        return markers.position_of(marker, work.past, self._context) if marker else 0

    def _choose(self, trials: list[Trial]) -> list[Trial]:
        if limit := self._settings.limit:
            chosen = sample(trials, limit, self._context.random)
        else:  # a fault's extras are sampled, and never a reason to refuse
            extras = [trial for trial in trials if trial.state.is_extra]
            self._refuse_too_many(len(trials) - len(extras))
            spare = set(self._context.random.sample(extras, max(self._extras + len(extras) - MOST_EXTRAS, 0)))
            self._extras += len(extras) - len(spare)
            chosen = [trial for trial in trials if trial not in spare]
        self._swept.left_out += len(trials) - len(chosen)
        self._total += len(chosen)
        return chosen

    def _refuse_too_many(self, more: int) -> None:
        shards = self._part.count if self._part and not self._swept.part else 1  # until it has taken its share
        if (wanted := self._total - self._extras + more) > MOST_STATES * shards and not self._settings.budget:
            self._swept.left_out += more
            raise Unknown(
                f"{plural(wanted, 'state')} are more than the {MOST_STATES * shards:,} that a sweep tries unasked; "
                "give it a limit to sample them, or a budget, or narrow it with from, only or ignore"
            )

    def _in_order(self, trials: list[Trial]) -> list[Trial]:
        """With no budget, neighbours follow each other, and little has to be put back between them."""
        return by_promise(trials, self._context.random) if self._settings.budget else trials

    def _try(self, trials: list[Trial], workers: Workers) -> list[Trial]:
        """Returns those that the budget had time for."""
        workers.try_all(self._in_order(trials))
        tried = [trial for trial in trials if trial.outcome]
        self._leave_unreached(len(trials) - len(tried))
        return tried

    def _leave_unreached(self, count: int) -> None:
        self._unreached += count
        self._swept.left_out += count

    def _advance(self, trial: Trial) -> None:
        assert trial.outcome
        context = self._context
        context.coverage.add(trial.outcome.coverage)
        self._swept.states += 1
        context.evidence.progress.advanced("crash states", self._swept.states, self._total)
        if trial.verdict is Verdict.FAIL and not self._has_failed:
            self._has_failed = True
            if self._settings.budget or self._total - self._swept.states > _LONG_WAIT:
                news = f"a state has failed [{trial.state.fault}, {trial.moment}]; the findings follow at the end"
                context.evidence.progress.warned(context.evidence.masker().text(news))

    def _rerun(self, work: Recording, setup_lives_on: bool) -> Rerun:
        return Rerun(
            parent=self._context,
            first=work,
            setup=self._scenario.setup if setup_lives_on else [],
            work=self._work,
            restorer=self._restorer,
            recorder=self._recorder,
            counts=self._counts,
            journals=self._journals,
            budget=self._budget,
            refusals=self._refusals,
        )

    def _produce(self, trials: list[Trial], rerun: Rerun) -> list[Trial]:
        """Have each fault finish its states. Those that repeat another, or come too late, are dropped."""
        dropped: set[Trial] = set()
        for number, fault in enumerate(self._faults):
            own = [trial for trial in trials if trial.state.fault == fault.name]
            own = own if fault.is_modelled else self._in_order(own)
            part = self._budget.part(len(self._faults) - number + 1)  # one part is kept for the recoveries
            answers = fault.produce([trial.state for trial in own], replace(rerun, budget=part))
            for done, (trial, answer) in enumerate(zip(own, answers, strict=True), 1):
                if answer is None or isinstance(answer, Unreached):
                    dropped.add(trial)
                    self._leave_unreached(answer is not None)
                elif isinstance(answer, Problem):
                    trial.outcome = Outcome([failure(answer, None)])
                    self._advance(trial)
                else:
                    trial.state, trial.rerun = answer
                if not fault.is_modelled:
                    self._context.evidence.progress.advanced(f"runs under {fault.name}", done, len(own))
        self._total -= len(dropped)
        return [trial for trial in trials if trial not in dropped]

    def _interrupt_recoveries(self, trials: list[Trial], recovery: Recovery) -> Iterator[Trial]:
        """Tries each state under the tracer, and gives the states that its recovery could leave."""
        faults = [fault.name for fault in self._faults if fault.is_modelled] or [Kill.name]
        known = {(trial.state.image.key, trial.state.seen) for trial in trials}
        waiting, half = self._in_order([trial for trial in trials if not trial.outcome]), self._budget.part(2)
        for done, trial in enumerate(waiting):
            if done and half.is_spent:
                self._swept.untried.append(f"a crash during the recovery of {plural(len(waiting) - done, 'state')}")
                return
            state = trial.state
            trial.outcome, made = recovery.record(
                state.image, trial.source.past, state.seen, self._recorder, next(self._journals)
            )
            found, states = survey(made.history, faults, self._counts, 0, self._seed, self._most_extras)
            if not trial.outcome.failures:
                try:
                    self._recorder.verify(made, found, self._counts)
                except Problem as problem:
                    trial.outcome = Outcome([failure(problem, recovery.crash)])
            self._advance(trial)
            if trial.outcome.failures or not found.changes:
                continue
            self._swept.points += len(found.points)
            quiet_until = markers.first_output(made.past, state.seen, self._context)
            for inner in states:
                identity = inner.image.key, state.seen
                if inner.seen > quiet_until or identity not in known:
                    known.add(identity)
                    yield Trial(made, found, inner._replace(is_extra=inner.is_extra or state.is_extra), after=trial)


def _filter(wanted: list[Glob], unwanted: list[Glob], context: RunContext) -> Callable[[str], bool]:
    root, data = context.sandbox.root, context.sandbox.data
    only, ignore = ([glob.covering(data) for glob in globs] for globs in (wanted, unwanted))

    @cache
    def counts(path: str) -> bool:
        real = f"{root}/{path}"
        if f"{path}/".startswith(_BUS_FOLDERS):
            return False
        return (not only or any(glob.match(real) for glob in only)) and not any(glob.match(real) for glob in ignore)

    return counts
