"""Puts a report's content into a page that stands alone, with its styles inside it and with no script."""

from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from harness.report.page.markup import tag

NAME = "report.html"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_TITLE_END = " · crash-harness"


def would_replace_foreign_page(folder: Path) -> bool:
    """Return whether the folder has a report.html that another tool wrote."""
    page = folder / NAME
    return page.is_file() and f"{_TITLE_END}</title>".encode() not in page.read_bytes()


def whole_page(title: str, *body: Element) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title + _TITLE_END),
        tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    page = tag("html", head, tag("body", body), lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"
