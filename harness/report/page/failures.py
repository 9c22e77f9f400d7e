"""Renders a scenario's failures, and a sweep's findings with the operations around each crash."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from harness.record.run import Failure, ScenarioResult
from harness.record.sweep import Finding, replay_command
from harness.record.verdict import Verdict
from harness.report.page.markup import Content, block, command, folded, more, tag
from harness.wording import clip, plural

MOST = 30
"""The most failures or findings that the page lists for one scenario. run.json has them all."""
_MOST_OPERATIONS = 20


def listed(failures: Sequence[Failure], file: str) -> Content:
    return [(_failure(each, file) for each in failures[:MOST]), more(len(failures) - MOST, "failure")]


def expected(failures: Sequence[Failure]) -> Iterator[Element]:
    for each in failures[:MOST]:
        why = "Known from the baseline" if each.is_only_known else "Failed as expected"
        yield tag("div.problem.expected", tag("b.aside", why), block(each.message, ".message"))


def note(text: str, classes: str = "") -> Element:
    """Render a note. If the note ends with a framed terminal screen, its lines are not wrapped."""
    return block(text, ".terminal" if text.endswith("─┘") else classes)


def _failure(failure: Failure, file: str) -> Element:
    first, _, rest = failure.message.partition("\n")
    return tag(
        f"div.problem.{failure.verdict}",
        tag("h4", clip(first, 2000)),
        block(rest, ".message") if rest else None,
        _particulars(failure, file),
        _replay(failure.case, []),
    )


def _particulars(failure: Failure, file: str) -> Content:
    compared = {"expected": failure.expected, "actual": failure.actual}
    compared |= {"id": failure.id} if failure.id and failure.verdict is Verdict.FAIL else {}
    pairs = [[tag("dt", name), tag("dd", block(value))] for name, value in compared.items() if value is not None]
    return [
        tag("dl.compared", pairs) if pairs else None,
        tag("span.label.place", f"{failure.file or file}:{failure.line}") if failure.line else None,
        block(failure.source.strip()) if failure.source else None,
    ]


def _replay(case: str | None, allow_write: list[str]) -> Element | None:
    return command("Replay this state", replay_command(case, allow_write)) if case else None


def findings(found: Sequence[Finding], result: ScenarioResult, anchor: str) -> Iterator[Content]:
    """Render a sweep's findings, each together with the failure that names the same saved state."""
    failures = {each.case: each for each in result.failures + result.expected_failures if each.case}
    for number, finding in enumerate(found[:MOST], 1):
        failure = failures.get(finding.case or "")
        is_expected = failure in result.expected_failures
        why = ", known from the baseline" if failure and failure.is_only_known else ", as xfail expects"
        scope = f"{finding.fault}, {plural(finding.states, 'state')}{why if is_expected else ''}"
        output = "\n".join(finding.last_lines)
        yield tag(
            f"div.problem.{'expected' if is_expected else failure.verdict if failure else 'fail'}",
            tag("h4", f"#{number} {finding.title} ", tag("span.aside", scope)),
            block(failure.message if failure else finding.message, ".message"),
            _particulars(failure, result.file) if failure else None,
            _operations(finding),
            (note(each, ".message") for each in finding.notes),
            [tag("span.label", "Likely fix"), tag("p", finding.fix)] if finding.fix else None,
            _replay(finding.case, result.allow_write),
            folded("Last lines in this state", block(output, ".unwrapped")) if output else None,
            id=f"{anchor}-finding-{number}",
        )
    yield more(len(found) - MOST, "finding")


def _operations(finding: Finding) -> Iterator[Content]:
    def items(lines: Sequence[str], kind: str) -> Iterator[Element]:
        return (tag(f"li.{kind}", tag("code", clip(line))) for line in lines)

    if finding.before or finding.after:
        yield tag("span.label", "Operations around the crash")
        yield tag(
            "ol.operations",
            items(finding.before[-_MOST_OPERATIONS:], "done"),
            tag("li.cut", tag("b", f"✗ {finding.fault}")),
            items(finding.after[:_MOST_OPERATIONS], "undone"),
        )
    if finding.lost:
        yield tag("span.label", "Lost in the crash")
        yield tag("ul.operations", items(finding.lost[:_MOST_OPERATIONS], "lost"))
        yield more(len(finding.lost) - _MOST_OPERATIONS, "write")
