"""Builds the scenario that is swept from the command line of `sweep -- CMD`."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import Misuse
from harness.process.fence import EVERYWHERE
from harness.runner.loading.builder import build, swept
from harness.runner.loading.command_settings import OneCommand
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import Request
from harness.sweep.command.copying import redirected, select, split_at_folder
from harness.syntax.variables import literal
from harness.units import parse_size
from harness.wording import repeated_option

DEFAULT_MAX_COPY = "200MiB"
_COPY = "copied_folder"
"""The shell variable that holds the copy's path in a `--check`, even after the script has changed its folder."""


@dataclass(frozen=True, kw_only=True)
class CommandOptions:
    """The options of `sweep` that apply only to a command, and not to a scenario file."""

    source: Path | None = None
    max_copy: int | None = None
    timeout: float | None = None
    again: bool = False
    home: bool = False
    letter: bool = False
    exclude: Sequence[str] = ()

    def words(self) -> list[str]:
        single = {"--from": self.source, "--max-copy": self.max_copy, "--timeout": self.timeout}
        valued = [*single.items(), *(("--exclude", glob) for glob in self.exclude)]
        flags = ["--again"] * self.again + ["--home"] * self.home + ["--letter"] * self.letter
        return [word for name, value in valued if value is not None for word in (name, str(value))] + flags


def scenario_for(
    argv: Sequence[str], request: Request, options: CommandOptions, out: Path, allow_write: Sequence[str]
) -> tuple[Scenario, str]:
    """Return the scenario for the command, and the command line that runs this sweep again."""
    typed = options.source or Path()
    source = typed.resolve()
    if source == out.resolve():
        raise Misuse("--out is the folder to be copied; store the run somewhere else")
    most = parse_size(DEFAULT_MAX_COPY) if options.max_copy is None else options.max_copy
    # A link into the original is safe only while the kernel refuses writes to it.
    may_lend = not any(each == EVERYWHERE or source.is_relative_to(os.path.realpath(each)) for each in allow_write)
    skipped, lent = select(source, out.resolve(), options.exclude, request.ignore, most, may_lend=may_lend)
    spellings = [str(source), os.path.abspath(typed)]
    words = [_program(argv[0], source, spellings, skipped), *(redirected(word, spellings) for word in argv[1:])]
    work: dict[str, object] = {"run": words, "status": "0..255", "name": literal(" ".join(argv))}
    document = {
        "name": literal(shlex.join(argv)),
        "steps": [work, "crash"],
        **({"timeout": options.timeout} if options.timeout else {}),
    }
    typed_options = [*request.options(), *options.words(), *repeated_option("--allow-write", allow_write)]
    request = replace(
        request,
        check=request.check and _script_for_the_copy(request.check, spellings),
        source=source,
        skipped=skipped,
        command=OneCommand(
            argv=argv,
            options=typed_options,
            again=options.again or request.depth == 2,
            home=options.home,
            letter=options.letter,
            lent=lent,
        ),
    )
    return swept(build(document, typed), request), shlex.join(["crash-harness", "sweep", *typed_options, "--", *argv])


def _script_for_the_copy(script: str, spellings: Sequence[str]) -> str:
    """Return the shell script with the copy's path in place of the user's folder. The script must start in the copy."""
    first, *others = split_at_folder(script, spellings)
    for part in others:
        first += _copy_as_quoted_after(first) + part
    return f"{_COPY}=$PWD; {first}" if others else script


def _copy_as_quoted_after(text: str) -> str:
    """Return a reference to the copy's path, quoted so that it works when it is appended to the shell code `text`.

    That code may end inside single or double quotes. The quote that makes it parse tells which.
    """
    for closing, expansion in ("", '"${%s}"'), ("'", "'\"${%s}\"'"), ('"', "${%s}"):
        with suppress(ValueError):
            shlex.split(text + closing, comments=True)
            return expansion % _COPY
    return f'"${{{_COPY}}}"'


def _program(typed: str, source: Path, spellings: Sequence[str], skipped: Sequence[Path]) -> str:
    """Return the program to run. If it is given as a path, use its copy in the sandbox, or else the original."""
    if "/" not in typed:
        return literal(typed)
    inside = Path(os.path.normpath(source / typed))
    path = inside if inside.is_relative_to(source) and inside.exists() else Path(os.path.abspath(typed))
    if any(map(path.is_relative_to, skipped)):
        return literal(str(path))
    return redirected(typed if path == inside else str(path), spellings)
