"""Defines the command `crash-harness replay`."""

import shlex
from pathlib import Path
from typing import Any

import click

from harness.cli.options import OutputOptions, allow_write_option, output_options, variable_option
from harness.cli.running import stored_run
from harness.cli.stale_outputs import StoringCommand
from harness.gate.upgrade.data_steps import with_data_steps
from harness.suite.execution import Plan, execute
from harness.sweep.replaying import Replay
from harness.wording import repeated_option


@click.command("replay", cls=StoringCommand)
@click.argument("case", type=click.Path(exists=True, path_type=Path))
@variable_option
@click.option("--keep", is_flag=True, help="Keep the sandbox as the recovery left it.")
@allow_write_option
@output_options
def command(case: Path, overrides: dict[str, str], keep: bool, allow_write: tuple[str, ...], **given: Any) -> int:
    """Run the recovery again on one crash state that a sweep saved."""

    replay = Replay(case.resolve(), overrides)
    options = repeated_option("--var", map("=".join, overrides.items())) + repeated_option("--allow-write", allow_write)
    invocation = shlex.join(["crash-harness", "replay", str(case), *options])
    plan = Plan(
        scenarios=[with_data_steps(replay.scenario)],
        keep=keep,
        allow_write=allow_write,
        invocation=invocation,
        test=replay.test,
    )
    output = OutputOptions.take(given)
    return stored_run(output, replay.case.seed, lambda store, terminal: execute(plan, store, terminal)).exit_code
