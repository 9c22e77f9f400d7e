"""Defines the command `crash-harness doctor`."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

import click

from harness import __version__
from harness.cli.onboarding.doctor import Diagnostic, examine
from harness.process import interrupts
from harness.process.host import host
from harness.report.inert import inert
from harness.report.terminal import TerminalProgress

_FORMAT = 1
"""The version of the format that `--json` prints."""


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(as_json: bool) -> int:
    """Test which features work on this machine, and say how to get the others.

    Exits with 0 if scenarios can run here at all, and otherwise with 3.
    """

    interrupts.install()
    findings = []
    with closing(TerminalProgress(sys.stderr if as_json else sys.stdout)) as terminal:
        system = host.describe()
        terminal.write([f"crash-harness {__version__}, Python {sys.version.split()[0]}, {system}", ""])
        for finding in examine():
            findings.append(finding)
            terminal.write(_lines(finding))
    if as_json:
        click.echo(json.dumps({"format": _FORMAT, "findings": [asdict(each) for each in findings]}))
    return 0 if all(each.works for each in findings if each.essential) else 3


def _lines(finding: Diagnostic) -> Iterator[str]:

    mark = click.style("✓", fg="green") if finding.works else click.style("✗", fg="red")
    yield f"{mark} {inert(finding.name):<13} {inert(finding.detail)}"
    if finding.remedy:
        yield f"{'':16}needed for: {finding.needed_for}"
        yield f"{'':16}to get it: {finding.remedy}"
