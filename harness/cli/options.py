"""Defines the options that several commands share."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

import click

from harness.process.fence import EVERYWHERE
from harness.syntax.variables import BUILT_IN, NAME

F = TypeVar("F", bound=Callable[..., Any])


def _all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


@dataclass(frozen=True)
class Options:
    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """Build the options from the keyword arguments that click passes to a command."""
        return cls(**{each.name: given[each.name] for each in fields(cls)})


@dataclass(frozen=True)
class OutputOptions(Options):
    out: Path = Path("reports")
    as_json: bool = False
    verbose: bool = False
    junit: Path | None = None


out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reports",
    show_default=True,
    help="The folder in which runs are stored.",
)


def output_options(function: F) -> F:
    return _all_of(
        out_option,
        click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML to this file."),
        click.option("--json", "as_json", is_flag=True, help="Print only run.json on standard output."),
        click.option("--bisect", is_flag=True, help="For git bisect run: UNKNOWN exits 125, bad usage 128."),
        click.option("-v", "--verbose", is_flag=True, help="Also show the details of steps that passed."),
    )(function)


baseline_option = click.option(
    "--baseline",
    metavar="RUN",
    # `ReportingCommand` loads this run itself, before removing the link `latest`, through which the user may name it.
    expose_value=False,
    help="Compare with this stored run: findings are new, known or fixed, and only a new one fails.",
)


def _variables(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:

    values = {}
    for each in given:
        name, equals, values[name] = each.partition("=")
        if not equals or not NAME.fullmatch(name):
            raise click.BadParameter(f"{each!r} is not NAME=VALUE")
        if name in BUILT_IN:
            raise click.BadParameter(f"${name} is built in, and cannot be set")
    return values


variable_option = click.option(
    "--var", "overrides", metavar="NAME=VALUE", multiple=True, callback=_variables, help="Set a variable."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**53), metavar="N", help="The seed for random sleeps, damage and samples."
)


def _folders(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each if each == EVERYWHERE else os.path.abspath(each) for each in given)


allow_write_option = click.option(
    "--allow-write",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, readable=False),
    callback=_folders,
    help="Let the app change this real folder, although a kill may then damage its files.",
)


def _shard(_context: click.Context, _option: click.Parameter, given: str | None) -> tuple[int, int] | None:
    if given is None:
        return None
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", given)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{given!r} is not I/N with I from 1 to N and N under 10000, such as 1/4")
    return int(found[1]), int(found[2])


@dataclass(frozen=True)
class SuiteOptions(Options):
    overrides: dict[str, str]
    keyword: str | None
    stop_at_failure: bool
    list_only: bool
    repeat: int
    seed: int | None
    keep: bool
    jobs: int | None = None
    shard: tuple[int, int] | None = None
    prove: bool = False
    allow_write: tuple[str, ...] = ()


def suite_options(function: F) -> F:
    return _all_of(
        variable_option,
        click.option("-k", "keyword", metavar="TEXT", help="Run only scenarios whose name or file name contains TEXT."),
        click.option("-x", "stop_at_failure", is_flag=True, help="Stop at the first scenario that does not pass."),
        click.option("--list", "list_only", is_flag=True, help="Validate and list the scenarios; run nothing."),
        click.option(
            "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each scenario N times; all must pass."
        ),
        seed_option,
        click.option(
            "-j", "--jobs", type=click.IntRange(1, 256), metavar="N", help="Run N scenarios or crash states at a time."
        ),
        click.option(
            "--shard",
            metavar="I/N",
            callback=_shard,
            help="Split the files or crash states into N parts, and run part I.",
        ),
        click.option(
            "--prove", is_flag=True, help="Also require that a scenario fails if its data is destroyed at the crash."
        ),
        click.option("--keep", is_flag=True, help="Keep the sandbox."),
        allow_write_option,
        baseline_option,
    )(function)
