"""Defines the command `crash-harness sweep`."""

import re
import subprocess
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from harness.cli.options import OutputOptions, SuiteOptions, output_options, suite_options
from harness.cli.running import choose, run_scenarios
from harness.cli.stale_outputs import StoringCommand
from harness.errors import Misuse
from harness.process.child import missing_program
from harness.runner.loading.builder import swept
from harness.runner.loading.sweep_settings import FAULTS, FILE_SYSTEMS, Request
from harness.sweep.command.building import DEFAULT_MAX_COPY, CommandOptions, scenario_for
from harness.syntax.nodes import Collector
from harness.units import parse_duration, parse_size

_AFTER_DASHES = "sweep.command"


class _SweepCommand(StoringCommand):
    """Keeps the words after `--` apart. Click would drop the `--`, and mix the command with the scenario paths."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.meta[_AFTER_DASHES] = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)


@click.command("sweep", cls=_SweepCommand)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="PATH... | -- CMD...")
@click.option(
    "--fault",
    "faults",
    multiple=True,
    type=click.Choice(FAULTS),
    help="The fault to simulate; may be repeated. Default: the scenario's, or kill.",
)
@click.option("--fs", type=click.Choice(FILE_SYSTEMS), help="Cut the power of this real file system. Needs root.")
@click.option("--check", metavar="CMD", help="A shell script, each line of which must succeed in each state's folder.")
@click.option("--only", multiple=True, metavar="GLOB", help="Crash only at changes to these files.")
@click.option("--ignore", multiple=True, metavar="GLOB", help="Do not crash at changes to these files.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Sample this many states.")
@click.option("--budget", type=parse_duration, metavar="DURATION", help="Sample states for this long.")
@click.option("--no-skip", is_flag=True, help="Try every state, however long that takes.")
@click.option(
    "--depth", type=click.IntRange(1, 2), help="With 2, crash each recovery too. With CMD, that includes --again."
)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="With CMD: the folder to run it in a copy of. Default: this one.",
)
@click.option("--again", is_flag=True, help="With CMD: run it once more in each state. It must end as clean runs do.")
@click.option("--home", is_flag=True, help="With CMD: the copy is also its HOME.")
@click.option(
    "--letter", is_flag=True, help="With CMD: run it for its version, and try the strace line in each finding's letter."
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="With CMD: leave these out of the copy.")
@click.option("--max-copy", type=parse_size, metavar="SIZE", help=f"With CMD: the most to copy ({DEFAULT_MAX_COPY}).")
@click.option(
    "--timeout",
    type=parse_duration,
    metavar="DURATION",
    help="With CMD: the time limit for it and for each check (30s).",
)
@suite_options
@output_options
def command(paths: tuple[Path, ...], **given: Any) -> int:
    """Simulate a crash at every point, and run the recovery from each.

    With scenarios, the points lie in the steps before the first crash. With -- CMD, they lie in that command, which
    runs in a copy of a folder, and no crash may lose or half-write a file that was copied in.
    """

    options, output = SuiteOptions.take(given), OutputOptions.take(given)
    names = ("faults", "only", "ignore", "limit", "budget", "depth", "fs", "no_skip", "check")
    request = Request(**{name: given[name] for name in names})
    for_command = CommandOptions(**{each.name: given[each.name] for each in fields(CommandOptions)})
    argv = click.get_current_context().meta.get(_AFTER_DASHES)
    if request.budget == 0:
        raise click.UsageError("a --budget of 0 would try no crash state")
    if request.check is not None:
        _require_command(request.check)
    if argv is not None:
        if paths or not argv:
            raise click.UsageError("give either scenarios, or -- and a command")
        scenario, invocation = scenario_for(argv, request, for_command, output.out, options.allow_write)
        return run_scenarios([scenario], options, output, invocation)
    if not paths:
        raise click.UsageError("give scenario files or folders, or -- and a command")
    if for_command.words():
        raise click.UsageError(
            "--from, --again, --home, --letter, --exclude, --max-copy and --timeout "
            "apply only to a command given after --"
        )
    scenarios, collector = [], Collector()
    for scenario in choose(paths, options):
        with collector.catching():
            scenarios.append(swept(scenario, request))
    collector.finish()
    return run_scenarios(scenarios, options, output)


def _require_command(script: str) -> None:
    """Reject a `--check` that has bad syntax or a missing program, because its failure would look like damaged data."""

    if not script.strip():
        raise Misuse("--check needs a command")
    syntax = subprocess.run(["sh", "-nc", script], capture_output=True, text=True)
    if syntax.returncode:
        raise Misuse(f"--check is not a shell command: {syntax.stderr.strip()}")
    first = re.match(r"\s*([\w.+-]+)(?:\s|$)", script)
    if first and subprocess.run(["sh", "-c", 'command -v "$0"', first[1]], capture_output=True).returncode:
        raise missing_program(first[1])
