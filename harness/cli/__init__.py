"""The command line. Each command has its own module, which is imported only when that command is used."""

import importlib
import io
import json
import os
import sys
from contextlib import suppress
from typing import NoReturn

import click

from harness import __version__
from harness.errors import Misuse, Problem
from harness.process.host import host
from harness.record.masking import Masker
from harness.report.inert import inert

COMMANDS = (
    "run",
    "sweep",
    "probe",
    "draft",
    "gate",
    "replay",
    "report",
    "init",
    "demo",
    "doctor",
    "schema",
    "clean",
    "help",
)
_BISECT = {2: 128, 3: 125}
"""The exit codes that `--bisect` changes. `git bisect run` skips a commit on 125, and stops on 128."""
_CLOSED_OUTPUT = 141
"""The status that a shell gives to a command which SIGPIPE has ended."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(
    "crash-harness",
    cls=_Commands,
    # These placeholders never run. They let Click suggest a command when the user misspells a name.
    commands=[click.Command(name) for name in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="crash-harness")
def group() -> None:
    """If this app vanished right now, would its user get their work back? Is its window black, and why?

    Exit codes: 0 PASS or GREEN, 1 FAIL or RED, 2 bad usage, 3 UNKNOWN.
    """


def _complain(message: str) -> None:
    try:
        click.echo("\n".join(map(inert, Masker().text(message).split("\n"))), err=True)
    except OSError:
        return  # Standard error is closed. The exit code still reports the problem.


def _print_as_json(misuse: Misuse) -> None:
    with suppress(OSError):  # If standard output is closed, the exit code still reports the problem.
        click.echo(json.dumps({"mistakes": Masker().record(misuse.listed())}))


def _dispatch(arguments: list[str], *, as_json: bool) -> int:
    """Run the command and return its exit code. Any error is printed as a message, without a traceback."""
    try:
        return int(group.main(arguments, "crash-harness", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        _complain(usage.getvalue().rstrip())
        if as_json:
            _print_as_json(Misuse(error.format_message()))
        return 2
    except Misuse as misuse:
        _complain(f"error: {misuse.message}")
        if as_json:
            _print_as_json(misuse)
        return 2
    except Problem as problem:
        _complain(f"UNKNOWN: {problem.message}")
        return 3
    except click.Abort as abort:
        return 128 + int(getattr(abort.__cause__, "number", 2))
    except SystemExit as ending:
        # Click exits with 1 if the output's reader has gone, but that is our code for a failure of the app.
        if ending.code == 1:
            return _CLOSED_OUTPUT
        raise
    except OSError as error:
        _complain(f"UNKNOWN: {error}")
        return 3
    except Exception as error:
        # If this were not caught, Python would exit with 1, which is our code for a failure of the app.
        if os.environ.get("CRASH_HARNESS_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        _complain(f"UNKNOWN: the harness itself broke: {error!r}\nSet CRASH_HARNESS_DEBUG=1 to see where.")
        return 3


def main() -> NoReturn:
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            # Open /dev/null as the closed standard stream, or the next pipe that we open would take its number.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    sys.stdout, sys.stderr = (sys.stdout or open(os.devnull, "w")), (sys.stderr or open(os.devnull, "w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=host.output_encoding, errors="backslashreplace")
    arguments = sys.argv[1:]
    own_arguments = arguments[: arguments.index("--")] if "--" in arguments else arguments
    code = _dispatch(arguments, as_json="--json" in own_arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Discard the rest, or Python would try to flush again at exit and return 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(_BISECT.get(code, code) if "--bisect" in own_arguments else code)
