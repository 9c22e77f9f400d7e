"""Takes away an earlier run's verdict before anything can go wrong, so that CI never reads it as this run's."""

import os
from contextlib import suppress

import click

_STORE_RUNS = ("run", "sweep", "gate", "replay", "demo")
_ONLY_PRINT = ("help", "list_only", "print_scenario")


def forget_earlier_run(command: click.Command, arguments: list[str]) -> None:
    """The arguments are read leniently, since a mistake in them is one of the ways in which a run is refused."""
    if command.name not in (*_STORE_RUNS, "report"):
        return
    from pathlib import Path  # noqa: PLC0415

    from harness.record.store import forget_latest  # noqa: PLC0415 (the probe has no need of it)

    lenient = click.Context(
        command, resilient_parsing=True, ignore_unknown_options=True, help_option_names=["-h", "--help"]
    )
    given, _, _ = command.make_parser(lenient).parse_args(list(arguments))
    if any(given.get(name) is True for name in _ONLY_PRINT):
        return
    junit, out = given.get("junit"), given.get("out")
    if isinstance(junit, str):
        _forget_junit(os.path.realpath(junit))
    if command.name in _STORE_RUNS:
        forget_latest(Path(out if isinstance(out, str) else "reports"))


def _forget_junit(path: str) -> None:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        is_junit = b"<testsuite" in file.read(4096)
    if is_junit and os.access(os.path.dirname(path), os.W_OK):
        with suppress(FileNotFoundError):
            os.unlink(path)
    elif is_junit:
        os.truncate(path, 0)
