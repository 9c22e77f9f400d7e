"""Builds HTML as a tree of elements, so that an app's text can never become markup.

No template engine is used, because loading one would take longer than a small run.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

from harness.record.verdict import Verdict
from harness.report.inert import visible
from harness.wording import clip, plural

Content: TypeAlias = "Element | str | Iterable[Content] | None"
_LONGEST_TEXT = 20_000
_MOST_ROWS = 500


def tag(name_and_classes: str, /, *content: Content, **attributes: str | float | bool | None) -> Element:
    """Make an element, as in `tag("p.note", "text", aria_label="…")`.

    Attributes that are None or False are left out.
    """
    name, *classes = name_and_classes.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        if value is not None and value is not False:
            words = "" if value is True else f"{value:.1f}" if isinstance(value, float) else str(value)
            element.set(key.replace("_", "-"), visible(words))
    _append(element, content)
    return element


def _append(element: Element, content: Content) -> None:
    if isinstance(content, str):
        words = visible(content, lines=True)
        if len(element):
            element[-1].tail = (element[-1].tail or "") + words
        else:
            element.text = (element.text or "") + words
    elif isinstance(content, Element):
        element.append(content)
    elif content is not None:
        for each in content:
            _append(element, each)


def badge(verdict: Verdict) -> Content:
    return [tag(f"b.badge.{verdict}", verdict.name), " "]


def block(words: str, classes: str = "") -> Element:
    return tag(f"pre{classes}", clip(words.strip("\n"), _LONGEST_TEXT))


def command(label: str, words: str) -> Element:
    return tag("div.command", tag("span.label", label), tag("pre", words))


def section(title: str, *content: Content) -> Element | None:
    """Return a section with a heading, or None if it would have no content."""
    element = tag("section", tag("h3", title), *content)
    return element if len(element) > 1 else None


def folded(summary: Content, *content: Content, open: bool = False) -> Element:
    return tag("details", tag("summary", summary), *content, open=open)


def table(columns: Sequence[str], rows: Sequence[Sequence[Content]], *, numbers: Iterable[int] = ()) -> Element | None:
    """Return a table, or None if there are no rows. `numbers` lists the columns to align to the right."""
    if not rows:
        return None
    right = set(numbers)

    def line(name: str, cells: Sequence[Content]) -> Element:
        return tag("tr", (tag(f"{name}.number" if at in right else name, cell) for at, cell in enumerate(cells)))

    body = tag("tbody", (line("td", row) for row in rows[:_MOST_ROWS]))
    return tag("div.scroll", tag("table", tag("thead", line("th", columns)), body), more(len(rows) - _MOST_ROWS, "row"))


def more(count: int, what: str) -> Element | None:
    """Return a note that `count` further items are only in run.json, or None if there are none."""
    return tag("p.aside", f"run.json has {plural(count, f'more {what}')}.") if count > 0 else None
