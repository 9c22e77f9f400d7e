"""Reports to GitHub Actions: annotations on the lines of scenario files, and a summary on the job's page."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from click import unstyle

from harness.record.run import Failure, Run, Table
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.cases import JUnitCase, cases, worst_first
from harness.report.inert import inert
from harness.units import show_duration
from harness.wording import clip, plural

MOST_ANNOTATIONS = 10
"""GitHub shows at most this many annotations of one level for one step."""
SUMMARY_LIMIT = 1 << 20
"""GitHub discards a step's whole summary if it has more than this many bytes."""
_LONGEST_MESSAGE = 4000
_LONGEST_DETAILS = 20_000
_MOST_ROWS = 200
_SIGNS = {Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.UNKNOWN: "⚠️"}
_CUT = "\n_The rest does not fit here; see report.html._\n"


def annotations(run: Run) -> list[str]:
    """Return the workflow commands that annotate failures, with each test's first failure before any second one."""
    ranked = [(rank, case, each) for case in worst_first(cases(run)) for rank, each in enumerate(case.failures)]
    ranked.sort(key=lambda entry: (entry[1].advisory, entry[0]))
    lines = [_annotation(case, failure) for _, case, failure in ranked[:MOST_ANNOTATIONS]]
    if left_out := len(ranked) - len(lines):
        lines.append(f"::notice title=crash-harness::report.html has {plural(left_out, 'more failure')}")
    return lines


def _annotation(case: JUnitCase, failure: Failure) -> str:
    properties = {}
    if (file := failure.file or case.file) and os.path.isfile(file):
        properties["file"] = os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or ".")
        if failure.line:
            properties["line"] = str(failure.line)
    properties["title"] = clip(f"{failure.verdict.name}: {case.name}", 200)
    listed = ",".join(f"{name}={_escape(inert(value), '%:,')}" for name, value in properties.items())
    compared = {"expected": failure.expected, "actual": failure.actual}
    parts = [failure.message, *(f"{label}: {value}" for label, value in compared.items() if value is not None)]
    message = "\n".join(map(inert, clip("\n".join(parts), _LONGEST_MESSAGE).split("\n")))
    return f"::{'warning' if case.advisory else 'error'} {listed}::" + _escape(message, "%\n")


def _escape(value: str, special: str) -> str:
    return value.translate({ord(each): f"%{ord(each):02X}" for each in special})


def append_summary(run: Run, path: Path) -> None:
    """Append the run's summary to GitHub's summary file, leaving out the sections that would exceed its size limit."""
    with path.open("ab") as file:
        room = SUMMARY_LIMIT - os.fstat(file.fileno()).st_size - len(_CUT)
        content = b""
        for part in _summary_parts(run):
            encoded = f"\n{part}\n".encode()
            if len(content) + len(encoded) > room:
                content += _CUT.encode() if content else b""
                break
            content += encoded
        file.write(content)


def _summary_parts(run: Run) -> Iterator[str]:
    yield f"### {_SIGNS[run.verdict]} crash-harness {_literal(unstyle(text.verdict_line(run)))}"
    if run.baseline:
        yield _section(text.comparison(run.baseline))
    listed = worst_first(cases(run))
    if listed:
        yield _table(Table(title="", columns=["Verdict", "Test", "Time"], rows=[_row(case) for case in listed]))
    for case in listed:
        if case.failures:
            body = clip(unstyle("\n".join(case.lines())).strip("\n"), _LONGEST_DETAILS)
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
            yield f"#### {_SIGNS[case.verdict]} {_literal(case.name)}\n\n{fence}text\n{body}\n{fence}"
    yield from map(_section, run.tables)


def _section(table: Table) -> str:
    body = _table(table) if table.columns else ""
    words = [f"#### {_literal(table.title)}", _literal(table.finding), body, *map(_literal, table.notes)]
    return "\n\n".join(filter(None, words))


def _row(case: JUnitCase) -> list[str]:
    verdict = f"{_SIGNS[case.verdict]} {case.verdict.name}{' (advisory)' if case.advisory else ''}"
    verdict += f" ({len(case.known):,} known)" if case.known else ""
    return [verdict, case.name, show_duration(case.scenario.seconds) if case.scenario else ""]


def _table(table: Table) -> str:
    head, *rows = (" | ".join(map(_literal, row)) for row in [table.columns, *table.rows[:_MOST_ROWS]])
    if len(table.rows) > _MOST_ROWS:
        rows.append(f"and {len(table.rows) - _MOST_ROWS:,} more")
    return "\n".join(f"| {line} |" for line in [head, " | ".join("---" for _ in table.columns), *rows])


def _literal(words: str) -> str:
    """Escape the text so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_{}\[\]<>#|~&$!@:]", r"\\\g<0>", inert(clip(words)))
