"""Defines the command `crash-harness report`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from harness.cli.options import OutputOptions, baseline_option, output_options
from harness.cli.publishing import publish
from harness.cli.stale_outputs import ReportingCommand, given_baseline
from harness.errors import Misuse
from harness.record.store import LATEST, RECORD, encode, forget_latest, write_whole
from harness.report import merging
from harness.report.page.frame import would_replace_foreign_page
from harness.report.terminal import TerminalProgress


@click.command("report", cls=ReportingCommand)
@click.argument("runs", nargs=-1, type=click.Path(path_type=Path), metavar="[RUN]...")
@baseline_option
@output_options
@click.pass_context
def command(context: click.Context, /, runs: tuple[Path, ...], **given: Any) -> int:
    """Write a stored run's reports again, or merge shards.

    RUN is a run's folder, its run.json, or a folder with runs under it (default: the latest in --out).
    Several runs are merged into a new run in --out, and --baseline makes a new run too.
    The exit code follows the verdict.
    """

    output = OutputOptions.take(given)
    if not runs and not (output.out / LATEST).exists():
        raise Misuse(
            f"there is no stored run in {output.out}; give a run's folder, or name the right folder with --out"
        )
    names_outputs = output.junit or context.get_parameter_source("out") is not ParameterSource.DEFAULT
    try:
        parts = merging.find(runs or [output.out / LATEST])
    except Misuse:
        # No shard was found. Remove `latest`, or an earlier merge would be taken for this one.
        if runs and names_outputs:
            forget_latest(output.out)
        raise
    stored, baseline = parts[0], given_baseline()
    wanted_elsewhere = (
        context.get_parameter_source("out") is not ParameterSource.DEFAULT
        and output.out.resolve() != stored.folder.resolve().parent
    )
    # A single shard is merged too, because merging notices that the other shards are missing.
    if len(parts) > 1 or stored.run.shard or wanted_elsewhere or baseline or would_replace_foreign_page(stored.folder):
        stored = merging.merge(parts, output.out)
    if baseline:
        baseline.apply_to(stored.run)
        stored.run.judge()
        write_whole(stored.folder / RECORD, encode(stored.run))
    with closing(TerminalProgress(sys.stderr if output.as_json else sys.stdout, verbose=output.verbose)) as terminal:
        for result in stored.run.scenarios:
            terminal.retell(result)
    publish(stored.run, stored.folder, output, terminal)
    return stored.run.verdict_code
