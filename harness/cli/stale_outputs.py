"""Takes away an earlier run's verdict before anything can go wrong, so that CI never reads it as this run's."""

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
    try:
        if isinstance(junit, str):
            from harness.report.junit import forget  # noqa: PLC0415

            forget(Path(junit))
    finally:
        if command.name in _STORE_RUNS:
            forget_latest(Path(out if isinstance(out, str) else "reports"))
