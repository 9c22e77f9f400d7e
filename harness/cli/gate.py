"""The command `crash-harness gate`, which judges a packaged build before it is released."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from harness.cli.options import (
    OutputOptions,
    allow_write_option,
    baseline_option,
    output_options,
    seed_option,
    variable_option,
)
from harness.cli.probe import not_empty
from harness.cli.running import stored_run
from harness.cli.stale_outputs import StoringCommand
from harness.gate import gating
from harness.gate.build import GateRequest, open_build
from harness.gate.run.app import describe_app
from harness.gate.run.printing import scenario_text
from harness.gate.run.session import GateSession
from harness.process import interrupts
from harness.process.ledger import unstored_run
from harness.record.store import RunStore
from harness.report.inert import inert
from harness.report.terminal import TerminalProgress
from harness.syntax.readers import read_regex
from harness.syntax.variables import Variables
from harness.units import parse_size

_SKIPPABLE = [name for name in gating.NAMES if name not in ("executable", "starts", "upgrade")]
_PATH = click.Path(path_type=Path)


def _regex(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        if text is not None and not read_regex(text, Variables({})).pattern:
            raise ValueError("it is empty, so it would match anything")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text


@click.command("gate", cls=StoringCommand)
@click.argument("build", type=_PATH)
@click.argument("arguments", nargs=-1, metavar="[-- ARGS...]")
@click.option("--previous", type=_PATH, metavar="BUILD", help="Test the upgrade from this earlier build, and back.")
@click.option("--ready", metavar="REGEX", callback=_regex, help="The app has started when it prints this.")
@click.option(
    "--ready-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="The app has started when it listens on this port.",
)
@click.option("--window", metavar="REGEX", callback=_regex, help="Judge only the windows whose URL or title matches.")
@click.option("--shows", metavar="SELECTOR", callback=not_empty, help="The app is up when this element is on screen.")
@click.option("--text", metavar="TEXT", callback=not_empty, help="The app is up when this text is on screen.")
@click.option("--exe", "executable", type=_PATH, help="The executable, where the build has several.")
@click.option("--scenario", "scenarios", type=_PATH, multiple=True, help="Also run these scenarios on the build.")
@click.option("--print-scenario", is_flag=True, help="Print the gate's own scenario; start nothing.")
@click.option("--strict", is_flag=True, help="Count the gates that are otherwise only reported.")
@click.option("--inspect-only", is_flag=True, help="Judge only the build's files; start nothing.")
@click.option(
    "--skip",
    "skipped",
    type=click.Choice(_SKIPPABLE),
    multiple=True,
    metavar="GATE",
    help=f"Leave out one of: {', '.join(_SKIPPABLE)}.",
)
@click.option(
    "--allow",
    "allowed",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    multiple=True,
    help="Let the app load code from this folder or file, because users have it too.",
)
@click.option("--settings", multiple=True, metavar="GLOB", help="The files that the gate empty-settings empties.")
@click.option("--not-data", multiple=True, metavar="GLOB", help="Files or tables that an upgrade need not keep.")
@click.option(
    "--max-size",
    "most_bytes",
    type=parse_size,
    default="8GiB",
    show_default=True,
    metavar="SIZE",
    help="Refuse a build that is larger than this when unpacked.",
)
@allow_write_option
@variable_option
@seed_option
@click.option("--keep", is_flag=True, help="Keep the sandbox and the unpacked copy.")
@baseline_option
@output_options
def command(print_scenario: bool, seed: int | None, **given: Any) -> int:
    """Release gate: inspect a packaged build, and run it with ARGS.

    BUILD is a folder, a .app, an AppImage, a .deb, an .rpm, a .zip, a .tar.* or an executable.
    Time limits are variables: --print-scenario shows them, and --var changes them.
    """

    if given["arguments"] and "--" not in sys.argv:
        raise click.UsageError(f"give one build; arguments for it, such as {given['arguments'][0]!r}, go after --")
    if "build" in given["overrides"]:
        raise click.UsageError("$build is the gate's own copy of BUILD, and cannot be set")
    if given["inspect_only"] and given["scenarios"]:
        raise click.UsageError("--inspect-only starts nothing, so it cannot run a --scenario")
    output = OutputOptions.take(given)
    given["invocation"] = shlex.join(["crash-harness", *sys.argv[1:]])
    request = GateRequest(**{name: given[name] for name in GateRequest.__dataclass_fields__})
    if print_scenario:
        interrupts.install()
        with unstored_run() as (ledger, _), open_build(request, ledger) as build:
            click.echo(scenario_text(request, describe_app(request, build)), nl=False)
        return 0

    def judge(store: RunStore, terminal: TerminalProgress) -> None:
        terminal.step_started(f"unpacking {request.build}")
        with (
            open_build(request, store.ledger) as build,
            open_build(request, store.ledger, build) if request.previous else nullcontext() as previous,
        ):
            gating.judge(GateSession(request, store, terminal, build, previous), _warn)

    return stored_run(output, seed, judge).exit_code


def _warn(warning: str) -> None:
    click.echo(inert(f"warning: {warning}"), err=True)
