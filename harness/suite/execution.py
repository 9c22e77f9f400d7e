"""Runs the selected scenarios, and collects their results in one stored run."""

import re
import shlex
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from harness.process import interrupts
from harness.process.host import host
from harness.process.workers import WorkerPool
from harness.record.baseline import Baseline
from harness.record.masking import Masker
from harness.record.progress import Progress
from harness.record.run import Failure, ScenarioResult, Shard
from harness.record.store import RunStore
from harness.record.sweep import SweepPart
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import Settings
from harness.runner.proof import prove
from harness.runner.running import Proof, Test, new_result, perform_steps, run_scenario
from harness.runner.verdict import settle
from harness.runtime.evidence import EvidenceFolder
from harness.suite.scales import judge_matrices
from harness.wording import repeated_option, with_options


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Says which scenarios to run, and with which options."""

    scenarios: Sequence[Scenario] = ()
    repeat: int = 1
    stop_at_failure: bool = False
    keep: bool = False
    prove: bool = False
    allow_write: Sequence[str] = ()
    jobs: int | None = None
    """The number of scenarios or sweep workers that may run at once. Sweeps that run side by side share this number."""
    shard: Shard | None = None
    baseline: Baseline | None = None
    invocation: str | None = None
    """The command line that repeats the run, for a run that does not come from a scenario file."""
    test: Test | None = None
    """A function to call instead of performing the scenario's steps."""
    follow_up: Proof | None = None
    """A function to call after each run, before its verdict is settled."""


def choose_test(scenario: Scenario, plan: Plan) -> Test:
    if plan.test or not scenario.sweep:
        return plan.test or perform_steps
    from harness.sweep.exploring import sweep

    shard = plan.shard if plan.shard and scenario.file in plan.shard.split else None
    part = SweepPart(index=shard.index, count=shard.count) if shard else None
    return partial(sweep, jobs=plan.jobs, prove=plan.prove, part=part)


def run_as_planned(scenario: Scenario, settings: Settings, result: ScenarioResult, plan: Plan) -> None:
    # A sweep does `--prove` by itself, on its final state.
    proof = prove if plan.prove and not scenario.sweep else None
    run_scenario(scenario, settings, result, choose_test(scenario, plan), proof or plan.follow_up)


def reproduce(scenario: Scenario, seed: int, plan: Plan) -> str:
    """Return the command line that runs this scenario again, with the same variables and seed."""
    if plan.invocation:
        return with_options(plan.invocation, "--prove") if plan.prove else plan.invocation
    values = {**scenario.overrides, **scenario.row}
    options = repeated_option("--var", map("=".join, values.items()))
    options += scenario.sweep.options() if scenario.sweep else []
    options += repeated_option("--allow-write", plan.allow_write)
    options += ["--prove"] if plan.prove else []
    return shlex.join(
        ["crash-harness", "sweep" if scenario.sweep else "run", scenario.file, *options, "--seed", str(seed)]
    )


@contextmanager
def storing(store: RunStore, baseline: Baseline | None = None) -> Iterator[None]:
    """Save the run when the block ends. The run is marked as finished only if the block completes."""
    store.ledger.open(store.folder)
    try:
        yield
        judge_matrices(store.run)
        store.run.finished = True
    except KeyboardInterrupt as interrupt:
        store.run.interrupted = interrupts.number_of(interrupt)
    finally:
        with interrupts.shielded():
            store.ledger.close()
            if baseline:
                baseline.apply_to(store.run)
            store.save()


def _begin(
    scenario: Scenario, attempt: int, number: int, plan: Plan, store: RunStore, progress: Progress
) -> tuple[Settings, ScenarioResult]:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", Masker(scenario.secrets).text(scenario.name)).strip("-").lower()[:40]
    # Each attempt has its own seed, so that it can be repeated without the earlier attempts.
    seed = store.run.seed + attempt - 1
    folder = EvidenceFolder(store.folder, f"{number:03}-{slug}")
    settings = Settings(
        folder, seed, attempt, plan.keep, progress, store.ledger, plan.allow_write, baseline=plan.baseline
    )
    result = new_result(scenario, settings)
    result.reproduce = Masker(scenario.secrets).text(reproduce(scenario, seed, plan))
    result.reproduce_all_rows = Masker(scenario.secrets).text(reproduce(replace(scenario, row={}), seed, plan))
    return settings, result


def run_one(scenario: Scenario, attempt: int, plan: Plan, store: RunStore, progress: Progress) -> ScenarioResult:
    settings, result = _begin(scenario, attempt, len(store.run.scenarios) + 1, plan, store, progress)
    store.run.scenarios.append(result)
    try:
        run_as_planned(scenario, settings, result, plan)
    finally:
        progress.scenario_finished(result)
    return result


def execute(plan: Plan, store: RunStore, progress: Progress) -> None:
    """Run the plan's scenarios, and add their results to the store. Call this inside `storing`."""
    if plan.shard:
        store.run.shard = plan.shard
        store.save()
    tasks = [(scenario, attempt) for scenario in plan.scenarios for attempt in range(1, plan.repeat + 1)]
    if host.can_fork and min(plan.jobs or 1, len(tasks)) > 1:
        _side_by_side(tasks, plan, store, progress)
    else:
        _in_turn(tasks, plan, store, progress)


def _in_turn(tasks: Sequence[tuple[Scenario, int]], plan: Plan, store: RunStore, progress: Progress) -> None:
    for scenario, attempt in tasks:
        result = run_one(scenario, attempt, plan, store, progress)
        if plan.stop_at_failure and result.verdict is not Verdict.PASS:
            return
        store.save_now_and_then()


def _side_by_side(tasks: Sequence[tuple[Scenario, int]], plan: Plan, store: RunStore, progress: Progress) -> None:
    """Run the tasks in parallel workers. Each result is shown when it is complete, and stored in the plan's order."""
    jobs = plan.jobs or 1
    count = min(jobs, len(tasks))
    share = replace(plan, jobs=jobs // count)
    earlier = len(store.run.scenarios)
    done: list[int] = []

    def begin(task: int) -> tuple[Settings, ScenarioResult]:
        return _begin(*tasks[task], earlier + task + 1, share, store, Progress())

    def perform(task: int, deliver: Callable[[ScenarioResult], None]) -> None:
        scenario = tasks[task][0]
        settings, result = begin(task)
        try:
            run_as_planned(scenario, settings, result, share)
        finally:
            deliver(result)

    def finished(task: int, result: ScenarioResult) -> None:
        insort(done, task)
        store.run.scenarios.insert(earlier + bisect_left(done, task), result)
        progress.retell(result)
        progress.advanced("scenarios", len(done), len(tasks))
        if plan.stop_at_failure and result.verdict is not Verdict.PASS:
            workers.start_no_more()
        store.save_now_and_then()

    def lost(task: int, why: str) -> None:
        _, result = begin(task)
        result.failures.append(Failure(message=why, verdict=Verdict.UNKNOWN))
        settle(result)
        finished(task, result)

    workers = WorkerPool(perform, finished, lost, store.ledger)
    progress.advanced("scenarios", 0, len(tasks))
    workers.run(len(tasks), count)
