"""Formats a sweep's findings as lines of text."""

from collections.abc import Iterator

from click import style

from harness.record.run import ScenarioResult
from harness.record.sweep import Finding, replay_command
from harness.report.inert import inert
from harness.report.styles import block, dim, failure_lines
from harness.wording import plural, some

_LAST_LINES = 6


def sweep_lines(result: ScenarioResult) -> Iterator[str]:
    """Yield the lines for each failure of a sweep, with the operations around the crash if it is a finding."""
    assert result.sweep
    findings = {finding.case: finding for finding in result.sweep.findings}
    for failure in result.failures:
        yield ""
        if finding := findings.get(failure.case):
            title = style(inert(finding.title), bold=True)
            fault = f"power on {result.sweep.fs}" if result.sweep.fs and finding.fault == "power" else finding.fault
            yield f"  {title}  {dim(fault + ', ' + plural(finding.states, 'state'))}"
        yield from failure_lines(failure, result.file)
        if finding:
            yield from _finding_lines(finding, result.allow_write)
    if not result.sweep.fs and any(finding.lost for finding in result.sweep.findings):
        yield from ("", dim("  POSIX allows these losses. To try them on a real disk, sweep as root with --fs ext4."))
    if not result.failures and (result.sweep.states or result.sweep.part):
        yield from block(result.sweep.scope, "  ")
    if result.failures and result.sweep.refused:
        yield from (
            "",
            *block(f"Changes to {some(result.sweep.refused)} were refused, which made no difference.", "  "),
        )
    if result.sweep.outside:
        yield from (
            "",
            *block(f"The work also wrote outside the sandbox (not tested): {some(result.sweep.outside)}", "  "),
        )


def _finding_lines(finding: Finding, allow_write: list[str]) -> Iterator[str]:
    yield ""
    yield from (f"      {inert(operation)}" for operation in finding.before)
    yield style(f"    ✗ {finding.fault}", fg="red")
    yield from (dim(f"      {inert(operation)}") for operation in finding.after)
    yield ""
    if finding.lost:
        yield from block("\n".join(finding.lost), "    lost:   ")
    if finding.last_lines:
        yield from block("\n".join(finding.last_lines[-_LAST_LINES:]), "    output: ")
    for note in finding.notes:
        yield from block(note, "    note:   ")
    if finding.fix:
        yield from block(finding.fix, "    fix:    ")
    if finding.case:
        yield from block(replay_command(finding.case, allow_write), "    replay: ")
    if finding.report:
        yield from block(finding.report, "    send:   ")
