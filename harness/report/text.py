"""Formats the record of a run as lines of text. Text from an app or a scenario is escaped."""

from collections.abc import Iterator

from click import style

from harness.record.run import Compared, Run, ScenarioResult, StepResult, Table
from harness.record.verdict import Verdict
from harness.report.gate_text import gate_lines
from harness.report.inert import inert
from harness.report.styles import COLOURS, MARKS, badge, block, dim, failure_lines
from harness.report.sweep_text import sweep_lines
from harness.units import show_duration
from harness.wording import clip, plural


def heading(result: ScenarioResult) -> str:
    return f"{style(inert(result.label), bold=True)}  {dim(inert(result.file))}"


def step_lines(step: StepResult, *, verbose: bool, depth: int = 1) -> Iterator[str]:
    """Yield a step's line, followed by the lines of its inner steps if it did not pass or `verbose` is set."""
    mark = dim("-") if step.skipped else style(MARKS[step.verdict], fg=COLOURS[step.verdict])
    title, detail = step.title, "skipped" if step.skipped else step.detail
    unfold = verbose or step.verdict is not Verdict.PASS
    if title == "expect" and not unfold and step.steps:
        title = "expect " + (step.steps[0].title if len(step.steps) == 1 else plural(len(step.steps), "check"))
        detail = (
            step.steps[0].detail if len(step.steps) == 1 else ", ".join(e.title.partition(":")[0] for e in step.steps)
        )
    aside = "  ".join(filter(None, [inert(detail), "" if step.skipped else show_duration(step.seconds)]))
    yield f"{'  ' * depth}{mark} {dim('setup ') if step.setup and depth == 1 else ''}{inert(title)}  {dim(aside)}"
    for inner in step.steps if unfold else []:
        yield from step_lines(inner, verbose=verbose, depth=depth + 1)


def table_lines(table: Table) -> Iterator[str]:
    rows = [[inert(cell) for cell in row] for row in [table.columns, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"  {style(inert(table.title), bold=True)}"
    for number, row in enumerate(filter(None, rows)):
        line = "    " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        yield line if number else dim(line)
    for note in filter(None, [*table.notes, table.finding]):
        yield from block(note, "    ")


def outcome_lines(result: ScenarioResult) -> Iterator[str]:
    """Yield the lines that follow a scenario's steps: its tables, failures, notes and verdict."""
    for table in result.tables:
        yield from table_lines(table)
    for expected in result.expected_failures:
        yield from map(
            dim, block(expected.message, "  known: " if expected.is_only_known else "  failed as expected: ")
        )
    if result.not_run:
        yield f"  {result.not_run}"
    if result.proof_not_run and not result.failures:
        yield "  --prove: not tried, because the scenario fails even when its data is not destroyed"
    if result.sweep:
        yield from sweep_lines(result)
    else:
        for failure in result.failures:
            yield ""
            yield from failure_lines(failure, result.file)
    if result.failures or not result.expected_failures:
        for note in result.notes:
            yield from ("", *block(note, "  "))
    if result.failures and result.last_lines and not (result.sweep and result.sweep.findings):
        yield from ("", dim("  last lines:"), *(f"    {dim('│')} {inert(line)}" for line in result.last_lines))
    yield from _again(result)
    if result.sandbox:
        yield f"  {dim('sandbox kept in')} {inert(result.sandbox)}"
    yield f"  {badge(result.verdict)} {dim('in ' + show_duration(result.seconds))}"


def _again(result: ScenarioResult) -> Iterator[str]:
    if result.failures and result.reproduce:
        yield from ("", f"  {dim('run it again:')} {inert(result.reproduce)}")


def summary_lines(run: Run) -> Iterator[str]:
    for table in run.tables:
        yield from (*table_lines(table), "")
    for result in run.scenarios:  # Failures from comparing matrix rows came too late to be shown earlier.
        if late := [each for each in result.failures if each.across_rows]:
            yield heading(result)
            yield from (line for each in late for line in failure_lines(each, result.file))
            yield from (*_again(result), "")
    for failure in run.failures:
        yield from (*failure_lines(failure, ""), "")
    if run.gate:
        yield from gate_lines(run.gate)
    elif len(run.scenarios) > 1:
        yield from (f"{badge(each.verdict)} {inert(each.label)}" for each in run.scenarios if each.failures)
    if run.baseline:
        yield from (*table_lines(comparison(run.baseline)), "")
    yield verdict_line(run)


def comparison(compared: Compared) -> Table:
    """Return the table of new, known and fixed findings, which every kind of report shows."""
    counts = ", ".join(f"{count:,} {status}" for status, count in compared.counts().items())
    return Table(
        title=f"Compared with the baseline {compared.id}: {counts}",
        columns=["status", "id", "test", "finding"] if compared.findings else [],
        rows=[[each.status, each.id, clip(each.test, 60), clip(each.title, 160)] for each in compared.findings],
    )


def tally(run: Run) -> str:
    """Return the counts of verdicts as text, such as "3 passed, 1 failed"."""
    words = {Verdict.PASS: "passed", Verdict.FAIL: "failed", Verdict.UNKNOWN: "unknown"}
    verdicts = run.gate.verdicts() if run.gate else [each.verdict for each in run.scenarios]
    counts = ", ".join(f"{verdicts.count(verdict)} {word}" for verdict, word in words.items() if verdict in verdicts)
    state = "interrupted; " if run.interrupted else "" if run.finished else "unfinished; "
    return f"{state}{counts or 'nothing ran'}"


def verdict_line(run: Run) -> str:
    shard = f"shard {run.shard.index}/{run.shard.count}, " if run.shard else ""
    return f"{badge(run.verdict)}: {tally(run)} in {show_duration(run.seconds)} ({shard}seed {run.seed})"
