"""Defines the command `crash-harness clean`."""

from pathlib import Path

import click

from harness.cli.options import out_option
from harness.errors import Unknown
from harness.report.inert import inert
from harness.suite.cleaning import Cleaner
from harness.units import parse_duration


def _duration(_context: click.Context, _option: click.Parameter, given: str | None) -> float | None:

    # A bare number would mean seconds, so a user who meant days would lose every run.
    if given and given[-1].isdigit():
        raise click.BadParameter(f"give it a unit, as in {given}d or {given}h")
    try:
        return None if given is None else parse_duration(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("clean")
@out_option
@click.option("--keep-last", type=click.IntRange(0), metavar="N", help="Also delete all but the newest N runs.")
@click.option(
    "--older-than", metavar="DURATION", callback=_duration, help="Also delete stored runs older than this, such as 7d."
)
@click.option("-n", "--dry-run", is_flag=True, help="Say what would be done, and do nothing.")
def command(out: Path, keep_last: int | None, older_than: float | None, dry_run: bool) -> int:
    """Remove what finished or killed runs left behind; prune old reports.

    This ends the processes and removes the sandboxes that each run listed as its own, even those kept
    by --keep, and what a killed probe or init left in TMPDIR. A run in progress is left alone.
    Stored runs stay, unless an option says otherwise.
    """

    cleaner = Cleaner(
        tell=lambda line: click.echo(inert(line)), dry_run=dry_run, keep_last=keep_last, older_than=older_than
    )
    cleaner.clean(out)
    if cleaner.problems:
        raise Unknown("\n".join(cleaner.problems))
    if not cleaner.actions:
        cleaner.tell(f"nothing to clean in {out}")
    return 0
