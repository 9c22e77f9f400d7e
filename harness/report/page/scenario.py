"""Renders one scenario's part of the page: first what went wrong, and then the evidence."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from harness.record.run import MOST_CHANGES, Change, ScenarioResult, StepResult
from harness.record.verdict import Verdict
from harness.report.page import failures, figures, sweep, timeline
from harness.report.page.embedding import Embedder
from harness.report.page.markup import Content, badge, block, command, folded, section, table, tag
from harness.report.styles import MARKS
from harness.units import show_duration, show_size
from harness.wording import clip, plural

_MOST_NOTES = 30
_MOST_PASSED_STEPS = 40
_PICTURES = {"screenshot": "Screenshots", "filmstrip": "Video"}
_TEXTS = ("log", "diagnosis")


def heading(result: ScenarioResult) -> Element:
    facts = tag("span.aside", f" {result.file} · {show_duration(result.seconds)}")
    return tag("summary", tag("h2", badge(result.verdict), result.label), facts)


def outcome(result: ScenarioResult, anchor: str) -> Content:
    swept = result.sweep
    explained = {finding.case for finding in swept.findings if finding.case} if swept else set()
    return [
        failures.listed([each for each in result.failures if each.case not in explained], result.file),
        failures.expected([each for each in result.expected_failures if each.case not in explained]),
        tag("p", result.not_run) if result.not_run else None,
        [sweep.crash_points(swept, anchor), failures.findings(swept.findings, result, anchor)] if swept else None,
        command("Run it again", result.reproduce) if result.reproduce else None,
        command("The sandbox was kept in", result.sandbox) if result.sandbox else None,
    ]


def evidence(result: ScenarioResult, embedder: Embedder) -> Content:
    axis = timeline.time_axis(result)
    pictures, texts, others = _attachments(result, embedder)
    return [
        pictures,
        section("Notes", map(failures.note, result.notes[:_MOST_NOTES])),
        section("Last lines", block("\n".join(result.last_lines), ".unwrapped") if result.last_lines else None),
        section("Timeline", timeline.timeline(result, axis)),
        section("Memory", timeline.memory(result, axis)),
        figures.of_scenario(result, axis),
        section("Steps", _steps(result.steps)),
        section("On disk, from the last crash to the end", _changes(result.changes)),
        section("Logs", texts),
        section("Files that are not in this page", others),
    ]


def _attachments(result: ScenarioResult, embedder: Embedder) -> tuple[Content, Content, Content]:
    """Return the embedded pictures, the embedded texts, and a table of links to the other attachments."""
    failed = result.verdict is not Verdict.PASS
    pictures: dict[str, list[Element]] = {}
    texts, others = [], []
    for each in result.attachments:
        if each.kind in _PICTURES and (image := embedder.picture(each)) is not None:
            pictures.setdefault(each.kind, []).append(tag(f"figure.{each.kind}", image, tag("figcaption", each.title)))
        elif each.kind in _TEXTS and (text := embedder.text(each, failed=failed)) is not None:
            texts.append(
                folded(each.title, text, tag("p.aside", embedder.link(each)), open=failed and each.kind == "log")
            )
        else:
            caution = tag("span.aside", " may hold user data") if each.private else None
            others.append([[each.title, caution], embedder.link(each)])
    galleries = [section(_PICTURES[kind], tag("div.gallery", shown)) for kind, shown in pictures.items()]
    return galleries, texts, table(["What", "In the run's folder"], others)


def _steps(steps: Sequence[StepResult]) -> Element | None:
    span = max([0.001, *(step.at + step.seconds for step in steps)])
    room = 10 * _MOST_PASSED_STEPS

    def items(siblings: Sequence[StepResult], most: int) -> Iterator[Element]:
        """Yield the list items for these steps. Passed steps in the middle of a long list are only counted."""
        nonlocal room
        left_out = 0
        for number, step in enumerate(siblings):
            passed = step.verdict is Verdict.PASS
            if passed and (room <= 0 or most // 2 <= number < len(siblings) - most // 2):
                left_out += 1
                continue
            if left_out:
                yield tag("li.aside", f"{plural(left_out, 'step')} passed")
            left_out, room = 0, room - 1
            line = _step(step, span)
            inner = tag("ol", items(step.steps, _MOST_PASSED_STEPS))
            yield tag("li", folded(line, inner, open=not passed or step.title == "expect") if step.steps else line)
        if left_out:
            yield tag("li.aside", f"{plural(left_out, 'step')} passed")

    return tag("ol.steps", items(steps, room)) if steps else None


def _step(step: StepResult, span: float) -> Element:
    start, length = (100 * min(max(each / span, 0), 1) for each in (step.at, step.seconds))
    bar = tag("i", style=f"margin-left:{min(start, 99):.1f}%;width:{length:.1f}%")
    return tag(
        f"span.step.{'skipped' if step.skipped else step.verdict}",
        tag("b", "- " if step.skipped else f"{MARKS[step.verdict]} "),
        tag(
            "span.what",
            tag("span.chip", "setup ") if step.setup else None,
            tag("code", clip(step.title)),
            tag("span.aside", " ", "skipped" if step.skipped else clip(step.detail)),
        ),
        tag("span.aside.number", " ", None if step.skipped else show_duration(step.seconds)),
        tag("span.bar", None if step.skipped else bar),
    )


def _changes(changes: Sequence[Change]) -> Element | None:
    def row(change: Change) -> list[Content]:
        how = "added" if change.before is None else "removed" if change.after is None else "changed"
        sizes = ("" if size is None else show_size(size) for size in (change.before, change.after))
        return [tag(f"span.{how}", how), tag("code", change.path), *sizes]

    listing = table(["", "File", "At the crash", "At the end"], [row(each) for each in changes], numbers=[2, 3])
    first = "the first " if len(changes) >= MOST_CHANGES else ""
    return folded(first + plural(len(changes), "file"), listing) if len(changes) > 20 else listing
