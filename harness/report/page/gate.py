"""Renders the release gate's part of the page: which build was tested, and a row for each gate."""

from collections.abc import Sequence
from pathlib import PurePath
from xml.etree.ElementTree import Element

from harness.record.gate import Comparison, GateResult, GateRow
from harness.record.run import Attachment, ScenarioResult
from harness.record.verdict import Verdict
from harness.report.page.embedding import Embedder
from harness.report.page.markup import Content, badge, folded, table, tag
from harness.wording import plural


def card(gate: GateResult, results: Sequence[ScenarioResult], embedder: Embedder) -> Element:
    shown_below = {each.path for result in results for each in result.attachments}
    # The failed gates that count come first. The rest stay in the order in which they were judged.
    ordered = sorted(gate.gates, key=lambda row: row.is_excused or row.verdict is not Verdict.FAIL)
    pictures = next((row.files for row in gate.gates if row.name == "same-window"), []) if gate.previous else []
    rows = [
        _row(row, [each for each in row.files if each not in {*shown_below, *pictures}], embedder) for row in ordered
    ]
    facts = {"build": gate.build, "executable": gate.executable, "SHA-256": gate.sha256, "kept in": gate.kept}
    listed = ([tag("dt", name), tag("dd", tag("code", value))] for name, value in facts.items() if value)
    fuses: list[list[Content]] = [[tag("code", name), state] for name, state in gate.fuses.items()]
    return tag(
        "div.card.gate",
        table(["Verdict", "Gate", "Evidence"], rows),
        _side_by_side(gate.previous, pictures, embedder) if gate.previous else None,
        tag("dl.compared", listed),
        folded(plural(len(fuses), "fuse"), table(["Fuse", "State"], fuses)) if fuses else None,
    )


def _side_by_side(previous: Comparison, pictures: Sequence[str], embedder: Embedder) -> Content:
    rows: list[Sequence[Content]] = [row for row in previous.rows if row[0] != "screenshot"]
    if len(pictures) == 2:
        shots = (Attachment(kind="screenshot", title=PurePath(path).name, path=path) for path in pictures)
        rows.append(["screenshot", *([embedder.picture(shot), embedder.link(shot)] for shot in shots)])
    return [
        table(["", f"Previous: {PurePath(previous.build).name}", "This build"], rows),
        folded("Files that have gone", tag("pre", "\n".join(previous.gone))) if previous.gone else None,
    ]


def _row(row: GateRow, files: Sequence[str], embedder: Embedder) -> list[Content]:
    aside = " not counted" if row.advisory else " known" if row.known else ""
    return [
        tag("b.badge.skipped", row.verdict.name) if row.is_excused else badge(row.verdict),
        [tag("b", row.name), tag("span.aside", aside) if aside else None],
        [tag("span.lines", row.evidence), (_file(path, embedder) for path in files)],
    ]


def _file(path: str, embedder: Embedder) -> Element:
    is_picture = path.endswith((".png", ".jpg"))
    attachment = Attachment(kind="screenshot" if is_picture else "log", title=PurePath(path).name, path=path)
    content = embedder.picture(attachment) if is_picture else embedder.text(attachment, failed=False)
    return folded(attachment.title, content, tag("p.aside", embedder.link(attachment)), open=is_picture)
