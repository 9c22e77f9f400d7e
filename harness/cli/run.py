"""Defines the command `crash-harness run`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import OutputOptions, SuiteOptions, output_options, suite_options
from harness.cli.running import choose, run_scenarios
from harness.cli.stale_outputs import StoringCommand


@click.command("run", cls=StoringCommand)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@suite_options
@output_options
def command(paths: tuple[Path, ...], **given: Any) -> int:
    """Run scenario files or folders (default: scenarios/)."""

    options = SuiteOptions.take(given)
    return run_scenarios(choose(paths, options), options, OutputOptions.take(given))
