"""Generates the Markdown reference of keys, steps and checks. Run this module on a page to update that page."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harness.checks.base import CHECKS
from harness.runner.loading.scenario import ScenarioFile
from harness.runner.loading.sweep_settings import SweepSettings
from harness.runtime.app_settings import AppSettings
from harness.steps.base import STEPS, Step
from harness.syntax.forms import REQUIRED, Field, Form
from harness.syntax.kinds import Kind

MARK = "<!-- What follows is generated from the classes by `./dev reference`. -->"
_SECTIONS: dict[str, type[Form]] = {
    "A scenario's keys": ScenarioFile,
    "Keys of `app`": AppSettings,
    "Keys of `sweep`": SweepSettings,
}


def updated(page: str) -> str:
    """Return the page with a fresh reference after `MARK`. The text before the mark is kept."""
    return "\n".join([page.partition(MARK)[0] + MARK, "", *_reference()]).rstrip() + "\n"


def _reference() -> Iterator[str]:
    for title, form in _SECTIONS.items():
        yield from (f"## {title}", "", *_table(_fields(form)))
    yield from ("## Steps", "", *_index(_shipped(STEPS.kinds)), "Every step also takes:", "", *_table(_fields(Step)))
    for step in _shipped(STEPS.kinds):
        yield from _entry(step, leaving_out=Step.fields)
    yield from ("## Checks", "", *_index(_shipped(CHECKS.kinds)))
    for check in _shipped(CHECKS.kinds):
        yield from _entry(check, leaving_out=())


def _shipped(kinds: Mapping[str, type[Kind]]) -> list[type[Kind]]:
    """Return the built-in steps or checks, sorted by name."""
    return [kinds[name] for name in sorted(kinds) if kinds[name].__module__.startswith("harness.")]


def _fields(form: type[Form]) -> dict[str, Field]:
    return {key: field for key, (_, field) in form.fields.items()}


def _index(kinds: list[type[Kind]]) -> list[str]:
    return [" · ".join(f"[`{kind.kind}`](#{kind.kind})" for kind in kinds), ""]


def _entry(kind: type[Kind], leaving_out: Iterable[str]) -> Iterator[str]:
    options = {key: field for key, field in _fields(kind).items() if key not in leaving_out}
    argument = options.pop(kind.kind)
    bare = "" if argument.default is REQUIRED else "; or nothing"
    yield from (f"### `{kind.kind}`", "", inspect.cleandoc(kind.__doc__ or ""), "")
    yield from (f"Argument: {_label(argument)}{bare}.", "", *_table(options))


def _label(field: Field) -> str:
    """Return the label of a field's type, with the words of a choice formatted as code."""
    words = field.reader.choices
    return field.reader.label.replace(" | ".join(words), ", ".join(f"`{word}`" for word in words))


def _table(fields: Mapping[str, Field]) -> Iterator[str]:
    if not fields:
        return
    yield from ("| key | value | meaning |", "|---|---|---|")
    for key, field in fields.items():
        meaning = ("Required. " if field.default is REQUIRED else "") + field.doc.replace("|", r"\|")
        yield f"| `{key}` | {_label(field)} | {meaning} |"
    yield ""


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(updated(page.read_text(encoding="utf-8")), encoding="utf-8")
