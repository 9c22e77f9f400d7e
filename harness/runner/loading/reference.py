"""Describes the keys, steps and checks from the classes that read them.

`crash-harness help` prints one description in full. The page `docs/reference.md` has all of them in short; run this
module in the project's folder to write that page.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.checks.base import CHECKS
from harness.runner.loading.scenario import ScenarioFile
from harness.runner.loading.sweep_settings import SweepSettings
from harness.runtime.app_settings import AppSettings
from harness.steps.base import STEPS, Step
from harness.syntax.forms import REQUIRED, Field, Form
from harness.syntax.kinds import Kind

PAGE = Path("docs/reference.md")
SECTIONS: dict[str, type[Form]] = {"scenario": ScenarioFile, "app": AppSettings, "sweep": SweepSettings}
_OPENING = """# Reference

This page lists every key, step and check of a [scenario](scenarios.md). `crash-harness help NAME` says more about each
step and check, and gives an example. `./dev reference` generates the page.

An entry opens with the type of its argument, in brackets. A key with no type takes text. A *flag* is true or false. A
*range* is one value, or two as in `1..3`. A *limit* is a highest value, or a range. A *list* may also be one value.
"""
_SHORT_LABELS = {
    r"^(a name|text)$": "",
    r"^true or false$": "flag",
    r"^a whole number$": "integer",
    r"^names and values$": "mapping",
    r"^a (\w+) at most, or a range$": r"\1 limit",
    r"^a (\w+) or a range$": r"\1 range",
    r"^(`.*`), or a list$": r"list of \1",
    r", or a list$": " list",
    r"\ban? ": "",
}
"""Holds the replacements that shorten a type's label, in their order. The page's opening explains the short forms."""


def paragraphs(form: type[Form]) -> list[str]:
    """Return the paragraphs of the class's docstring, each as one line."""
    return [" ".join(each.split()) for each in inspect.cleandoc(form.__doc__ or "").split("\n\n")]


def options(form: type[Form]) -> dict[str, Field]:
    """Return the keys of a form, without its argument and without the keys that every step has."""
    common = [field for _, field in Step.fields.values()] if form is not Step else []
    return {key: field for key, (_, field) in form.fields.items() if not field.is_argument and field not in common}


def label(field: Field) -> str:
    """Return the label of a field's type, with the words of a choice formatted as code."""
    words = field.reader.choices
    return field.reader.label.replace(" | ".join(words), ", ".join(f"`{word}`" for word in words))


def page() -> str:
    """Return the text of the reference page."""
    blocks = [_OPENING.rstrip()]
    for name, form in SECTIONS.items():
        blocks += ["## A scenario's keys" if form is ScenarioFile else f"## Keys of `{name}`", _list(options(form))]
    blocks += ["## Steps", "Every step takes these keys:", _list(options(Step)), *_entries(STEPS.kinds)]
    blocks += ["## Checks", *_entries(CHECKS.kinds)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _entries(kinds: Mapping[str, type[Kind]]) -> Iterator[str]:
    """Yield the blocks for the built-in steps or checks. A shared key is explained only where it first appears."""
    explained_in: dict[tuple[str, str, str], str] = {}
    for name, kind in sorted(kinds.items()):
        if not kind.__module__.startswith("harness."):
            continue
        keys_by_entry: dict[str, dict[str, Field]] = {}
        for key, field in options(kind).items():
            entry = explained_in.setdefault((key, field.reader.label, field.doc), name)
            keys_by_entry.setdefault(entry, {})[key] = field
        own = keys_by_entry.pop(name, {})
        shared = [
            f"For {', '.join(f'`{key}`' for key in keys)}, see [`{entry}`](#{entry})."
            for entry, keys in keys_by_entry.items()
        ]
        argument = kind.fields[name][1]
        takes = _short_label(argument) or "text"
        yield f"### `{name}`"
        yield f"({takes if argument.default is REQUIRED else f'optional {takes}'}) {paragraphs(kind)[0]}"
        yield _list(own)
        yield " ".join(shared)


def _short_label(field: Field) -> str:
    text = label(field)
    for pattern, replacement in _SHORT_LABELS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _list(fields: Mapping[str, Field]) -> str:
    lines = []
    for key, field in fields.items():
        notes = "; ".join(filter(None, [_short_label(field), "required" if field.default is REQUIRED else ""]))
        lines.append(f"- `{key}`{f' ({notes})' if notes else ''}: {field.doc}")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
