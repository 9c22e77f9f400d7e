"""crash-harness replay"""

import shlex
from pathlib import Path
from typing import Any

import click

from harness.cli.options import OutputOptions, output_options, variable_option
from harness.cli.running import stored_run
from harness.suite.execution import Plan, execute
from harness.sweep.replaying import Replay


@click.command("replay")
@click.argument("case", type=click.Path(exists=True, path_type=Path))
@variable_option
@click.option("--keep", is_flag=True, help="Keep the sandbox as the recovery left it.")
@output_options
def command(case: Path, overrides: dict[str, str], keep: bool, **given: Any) -> int:
    """Run the recovery again on one crash state that a sweep saved."""

    replay = Replay(case.resolve(), overrides)
    options = [word for name, value in overrides.items() for word in ("--var", f"{name}={value}")]
    invocation = shlex.join(["crash-harness", "replay", str(case), *options])
    plan = Plan(scenarios=[replay.scenario], keep=keep, invocation=invocation, test=replay.test)
    output = OutputOptions.take(given)
    return stored_run(output, replay.case.seed, lambda store, terminal: execute(plan, store, terminal)).exit_code
