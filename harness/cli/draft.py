"""Defines the command `crash-harness draft`."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.onboarding.draft import DraftRequest, describe_app, scenario_text, try_clean_quit
from harness.cli.onboarding.proposal import DEFAULT_TEXT
from harness.cli.options import OutputOptions, allow_write_option, baseline_option, output_options
from harness.cli.running import stored_run
from harness.cli.stale_outputs import StoringCommand, given_baseline
from harness.process import interrupts
from harness.runner.loading.builder import build
from harness.suite.execution import Plan, execute
from harness.units import parse_duration


@click.command(
    "draft", cls=StoringCommand, context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --"
)
@click.argument("argv", metavar="CMD...", nargs=-1, required=True)
@click.option("--into", metavar="SELECTOR", help="The field of a page. Default: the largest one of several lines.")
@click.option("--text", default=DEFAULT_TEXT, show_default=True, help="The sentence to type.")
@click.option(
    "--within", type=parse_duration, default="10s", metavar="DURATION", help="How long the app may take to save (10s)."
)
@click.option(
    "--timeout",
    type=parse_duration,
    default="30s",
    metavar="DURATION",
    help="How long a start may take (30s).",
)
@click.option(
    "--answer", default="Enter", metavar="CAPTION", help="The button that restores the draft. Default: Enter."
)
@click.option("--print-scenario", is_flag=True, help="Print the scenario, for `run`, and type nothing.")
@click.option("--keep", is_flag=True, help="Keep the sandbox.")
@allow_write_option
@baseline_option
@output_options
def command(print_scenario: bool, keep: bool, **given: Any) -> int:
    """Type a sentence, kill the app, launch it again, and look for the sentence.

    CMD runs on a virtual display with an empty home folder, and on copies of the files that it names. It cannot
    change any other file.
    """
    interrupts.install()
    request, output = DraftRequest.take(given), OutputOptions.take(given)
    request.validate()
    start = describe_app(request, lambda line: click.echo(line, err=True))
    if print_scenario:
        click.echo(scenario_text(request.keys(start)), nl=False)
        return 0
    plan = Plan(
        scenarios=[build(request.keys(start), Path("draft"))],
        keep=keep,
        allow_write=request.allow_write,
        baseline=given_baseline(),
        invocation=shlex.join(["crash-harness", *sys.argv[1:]]),
        follow_up=lambda _scenario, settings, result: try_clean_quit(request, start, settings, result),
    )
    return stored_run(output, None, lambda store, terminal: execute(plan, store, terminal)).exit_code
