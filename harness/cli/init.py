"""Defines the command `crash-harness init`."""

import shlex
from pathlib import Path

import click

from harness.cli.onboarding import init
from harness.process import interrupts
from harness.units import parse_duration


@click.command("init", context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --")
@click.argument("argv", metavar="CMD...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The scenario file to write. Default: scenarios/NAME.yaml.",
)
@click.option(
    "--timeout",
    type=parse_duration,
    default="10s",
    show_default=True,
    metavar="DURATION",
    help="How long to watch an app that neither ends nor settles.",
)
def command(argv: tuple[str, ...], output: Path | None, timeout: float) -> int:
    """Watch one healthy launch, and propose a scenario.

    CMD runs in a temporary folder, on copies of the data files that it names. Project tools such as npm
    and cargo run in the current folder instead. CMD may contain '$data' and '$port'.
    """

    interrupts.install()
    path = output or init.free_path(init.app_name(argv))
    click.echo(init.write_scenario(argv, path, timeout, lambda line: click.echo(line, err=True)))
    click.echo(
        f"Wrote {path}. Read its comments, and then run it with: {shlex.join(['crash-harness', 'run', str(path)])}",
        err=True,
    )
    return 0
