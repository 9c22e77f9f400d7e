"""Selects, runs and reports scenarios, for all the commands that do so."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import click

from harness.cli.options import OutputOptions, SuiteOptions
from harness.cli.publishing import publish, record_refusal, write_junit
from harness.cli.stale_outputs import given_baseline
from harness.errors import Problem
from harness.process import interrupts
from harness.record import store as stored
from harness.record.masking import Masker
from harness.record.run import Run
from harness.report.inert import inert
from harness.report.terminal import TerminalProgress
from harness.runner.loading.scenario import Scenario
from harness.runner.proof import require_provable
from harness.suite import selection, shards
from harness.suite.execution import Plan, execute, storing


def choose(paths: Sequence[Path], options: SuiteOptions) -> list[Scenario]:
    scenarios = selection.select(paths or [Path("scenarios")], options.overrides, options.keyword)
    for warning in selection.unused_overrides(scenarios, options.overrides):
        click.echo(f"warning: {warning}", err=True)
    return scenarios


def run_scenarios(
    scenarios: Sequence[Scenario], options: SuiteOptions, output: OutputOptions, invocation: str | None = None
) -> int:
    for scenario in scenarios if options.prove else []:
        require_provable(scenario)
    if baseline := given_baseline():
        baseline.current_files.update(each.file for each in scenarios)
    shard = None
    if options.shard:
        scenarios, shard = shards.take(scenarios, *options.shard, how=[options.repeat, options.prove])
    if options.list_only:
        _list(scenarios, output)
        return 0
    selection.require_programs(scenarios)
    plan = Plan(
        scenarios=scenarios,
        repeat=options.repeat,
        stop_at_failure=options.stop_at_failure,
        keep=options.keep,
        prove=options.prove,
        allow_write=options.allow_write,
        jobs=options.jobs,
        shard=shard,
        baseline=baseline,
        invocation=invocation,
    )
    # Shards that split a sweep must draw the same sample of its states.
    seed = int(shard.selection, 16) % stored.SEEDS if shard and shard.split and options.seed is None else options.seed
    return stored_run(output, seed, lambda store, terminal: execute(plan, store, terminal)).exit_code


def _list(scenarios: Sequence[Scenario], output: OutputOptions) -> None:
    names = [{"name": Masker(each.secrets).text(each.name), "file": each.file} for each in scenarios]
    if output.as_json:
        click.echo(json.dumps({"scenarios": names}))
    elif names:
        click.echo("\n".join(inert(f"{each['file']}: {each['name']}") for each in names))


def stored_run(
    output: OutputOptions, seed: int | None, work: Callable[[stored.RunStore, TerminalProgress], object]
) -> Run:
    """Call `work` with a new stored run, then write the run's reports, even if the work was interrupted."""
    interrupts.install()
    with ExitStack() as shield:
        # Once the run has a folder, an interrupt must wait until `storing` can record it.
        shield.enter_context(interrupts.shielded())
        store = stored.RunStore(output.out, seed)
        terminal = TerminalProgress(sys.stderr if output.as_json else sys.stdout, verbose=output.verbose)
        try:
            with closing(terminal), storing(store, given_baseline()):
                shield.close()
                write_junit(store.run, store.folder, output, is_draft=True)
                work(store, terminal)
        except Problem as problem:
            with interrupts.shielded():
                record_refusal(store, problem, output)
            raise
    with interrupts.shielded():
        publish(store.run, store.folder, output, terminal)
    return store.run
