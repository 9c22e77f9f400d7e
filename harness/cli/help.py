"""Defines the command `crash-harness help`."""

import textwrap
from collections.abc import Iterator, Mapping

import click

from harness.checks.base import CHECKS
from harness.errors import Misuse
from harness.runner.loading import reference
from harness.runner.loading.examples import example
from harness.steps.base import STEPS, Step
from harness.syntax.forms import REQUIRED, Field, Form
from harness.syntax.kinds import Kind
from harness.syntax.suggestions import likely_meant

_INTRODUCTION = """\
A scenario is a YAML file that starts an app, kills it, starts it again and says what must be true then. Run one \
with `crash-harness run FILE`."""
_GRAMMAR = """\
One key of a step or a check names it, and its other keys are options. Checks go in `expect` (now), `wait` (until \
they pass) and `watch` (all along). The app starts in `$data`, a new folder, and `$here` is the scenario's folder."""


@click.command("help")
@click.argument("name", required=False)
@click.pass_context
def command(context: click.Context, name: str | None) -> int:
    """Explain the scenario format, or one step, check or key."""
    text = click.HelpFormatter()
    if name is None:
        _write_overview(text)
    else:
        _write_topic(text, name, context.find_root())
    click.echo(text.getvalue().rstrip())
    return 0


def _write_overview(text: click.HelpFormatter) -> None:
    _write(text, _INTRODUCTION)
    _write_example(text, "crash")
    _write(text, _GRAMMAR)
    text.write_paragraph()
    names = {
        "Keys": list(reference.SECTIONS["scenario"].fields),
        "Steps": sorted(STEPS.kinds),
        "Checks": sorted({*CHECKS.kinds, *CHECKS.extensions.names}),
    }
    text.write_dl([(title, ", ".join(each)) for title, each in names.items()])
    _write(text, "`crash-harness help NAME` explains each of these. `crash-harness --help` lists the commands.")


def _write_topic(text: click.HelpFormatter, name: str, root: click.Context) -> None:
    """Explain the step, check, section or command with this name. If there is none, explain each key with the name."""
    assert isinstance(root.command, click.Group)
    if name in CHECKS.extensions.names:
        CHECKS.extensions.load(name, CHECKS.kinds)
    forms: dict[str, type[Form]] = {**reference.SECTIONS, "step": Step, **STEPS.kinds, **CHECKS.kinds}
    keys = {(owner, key): field for owner, form in forms.items() for key, field in reference.options(form).items()}
    owners = {f"{owner}.{key}": field for (owner, key), field in keys.items() if name in (key, f"{owner}.{key}")}
    commands = root.command.list_commands(root)
    if name in forms:
        _write_form(text, name, forms[name])
        if name in commands:
            _write(text, f"For the command of this name, see `crash-harness {name} --help`.")
        _write_example(text, name)
    elif found := root.command.get_command(root, name):
        found.format_help(click.Context(found, root, name), text)
    elif owners:
        _write_keys(text, f"Keys called {name}", owners)
    else:
        known = [*forms, *CHECKS.extensions.names, *commands, *(key for _, key in keys)]
        close = likely_meant(name, list(map(".".join, keys)) if "." in name else known)
        hint = f"did you mean {close!r}?" if close else "`crash-harness help` lists the names"
        raise Misuse(f"there is no step, check, key or command called {name!r}; {hint}")


def _write_form(text: click.HelpFormatter, name: str, form: type[Form]) -> None:
    if issubclass(form, Kind) and form.kind:
        argument = form.fields[name][1]
        takes = reference.label(argument) + ("" if argument.default is REQUIRED else ", or nothing")
        noun = "step" if issubclass(form, Step) else "check"
        _write(text, f"The {noun} `{name}` takes {takes}.")
    if form is not Step:
        _write(text, *reference.paragraphs(form))
    _write_keys(text, "Keys", reference.options(form))
    if issubclass(form, Step) and form is not Step:
        _write(text, "For the keys that all steps share, see `crash-harness help step`.")


def _write(text: click.HelpFormatter, *paragraphs: str) -> None:
    for paragraph in paragraphs:
        text.write_paragraph()
        text.write_text(paragraph)


def _write_keys(text: click.HelpFormatter, title: str, fields: Mapping[str, Field]) -> None:
    if fields:
        with text.section(title):
            text.write_dl(list(_rows(fields)))


def _rows(fields: Mapping[str, Field]) -> Iterator[tuple[str, str]]:
    for key, field in fields.items():
        required = "Required. " if field.default is REQUIRED else ""
        yield key, f"({reference.label(field)}) {required}{field.doc}"


def _write_example(text: click.HelpFormatter, name: str) -> None:
    if scenario := example(name):
        with text.section("Example"):
            text.write(textwrap.indent(scenario, "  ") + "\n")
