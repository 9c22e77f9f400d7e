"""Rewrites a command that was typed in a shell, so that a scenario can run it in a sandbox."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from harness.errors import Misuse
from harness.record.masking import Masker
from harness.syntax.globs import walk
from harness.syntax.variables import NAME, literal
from harness.units import show_size

MOST_COPIED = 200 << 20
"""The most bytes to copy for one argument. We chose the limit because every run makes the copy again."""
_OTHER_DOLLAR = re.compile(r"\$(?!(?:data|home|tmp|port|cdp_port)\b)")
_OPTION_WITH_VALUE = re.compile(r"(--?[\w-]+=)(.+)", re.DOTALL)
_CODE_SUFFIXES = {".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua", ".sh", ".jar", ".dll", ".asar"}
_PROJECT_TOOLS = {"npm", "npx", "yarn", "pnpm", "bun", "cargo", "go", "make", "uv", "poetry", "bundle", "dotnet"}
_PROJECT_FILES = ("package.json", "__main__.py")


@dataclass
class Placed:
    """A command that has been rewritten for a scenario file, with the scenario's variables and escapes."""

    words: list[str] = field(default_factory=list)
    cwd: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    """Maps each of the user's files that the command names to the path of its copy in `$data`."""


def place(argv: Sequence[str], here: Path | None, *, may_run_code: bool = True) -> Placed:
    """Rewrite the command for a scenario that is stored in the folder `here`, or anywhere if `here` is None.

    Data files that the command names are listed in `copies`, and code is run from where it is. If `may_run_code` is
    false, every file counts as data.
    """
    placed, project = Placed(), _from(here, Path.cwd())
    if argv[0] in _PROJECT_TOOLS:
        placed.cwd = project
    if "-m" in argv[1:-1] and list(Path().glob(f"{_top_module(argv)}*")) and "python" in Path(argv[0]).name:
        placed.env["PYTHONPATH"] = project
    for index, word in enumerate(argv):
        option = _OPTION_WITH_VALUE.fullmatch(word)
        lead, value = (option[1], option[2]) if option else ("", word)
        if index == 0:
            is_path = "/" in word or os.sep in word
            value = "$python" if word == sys.executable else _from(here, Path(word)) if is_path else _text(word)
            placed.words.append(value)
        elif placed.cwd or argv[index - 1] == "-m" or not os.path.exists(value):
            placed.words.append(_text(word))
        else:
            placed.words.append(lead + _existing(Path(value), here, placed, may_run_code=may_run_code))
    return placed


def move_secrets_to_environment(placed: Placed) -> list[str]:
    """Replace each secret in the command with `$env.NAME`, as scenarios are shared. Return the variables' names.

    If no environment variable holds a secret yet, set one in this process, so that the scenario can be tried.
    """
    names: list[str] = []
    for secret in Masker().secrets:
        if any(_text(secret) in word for word in placed.words) and "$" not in _OTHER_DOLLAR.sub("", secret):
            holders = (name for name, value in os.environ.items() if value == secret and NAME.fullmatch(name))
            names.append(name := next(holders, f"APP_SECRET_{len(names) + 1}"))
            os.environ[name] = secret
            placed.words = [word.replace(_text(secret), f"${{env.{name}}}") for word in placed.words]
    return names


def _top_module(argv: Sequence[str]) -> str:
    return re.sub(r"\W.*", "", argv[argv.index("-m") + 1])


def _existing(path: Path, here: Path | None, placed: Placed, *, may_run_code: bool) -> str:
    """Return how the scenario should name this existing path. If it is data, also add it to `placed.copies`."""
    is_code = path.suffix in _CODE_SUFFIXES or any(os.path.exists(path / name) for name in _PROJECT_FILES)
    if may_run_code and (is_code or (path.is_file() and os.access(path, os.X_OK))):
        return _from(here, path)
    whole = Path(os.path.abspath(path))
    if whole == Path.cwd():
        return "."  # The argument means the folder in which the app starts. In the scenario, that folder is `$data`.
    if not (path.is_file() or path.is_dir()) or Path.cwd().is_relative_to(whole):
        return _text(str(whole))
    if _is_too_large(path):
        raise Misuse(f"{path} would be copied into the sandbox, but holds more than {show_size(MOST_COPIED)}")
    inside = whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else _free_place(whole.name, placed)
    name = placed.copies.setdefault(_from(here, path), literal(inside.as_posix()))
    return f"$data/{name}" if path.is_absolute() else name


def _free_place(name: str, placed: Placed) -> Path:
    """Return a path in `$data` for a file from outside the project. The file keeps its name, and replaces no other."""
    taken = {Path(each).parts[0] for each in placed.copies.values()} | set(map(literal, os.listdir()))
    choices = chain([Path(name)], (Path(f"outside-{number}", name) for number in count(1)))
    return next(each for each in choices if literal(each.parts[0]) not in taken)


def _is_too_large(path: Path) -> bool:
    total = path.stat().st_size
    for entry in walk(str(path)):
        if (total := total + entry.stat(follow_symlinks=False).st_size) > MOST_COPIED:
            break
    return total > MOST_COPIED


def _from(here: Path | None, path: Path) -> str:
    """Return the path relative to `$here` if it lies in this project, so the scenario works in other checkouts."""
    whole = Path(os.path.abspath(path))
    if not (here and whole.is_relative_to(Path.cwd()) and here.is_relative_to(Path.cwd())):
        return literal(str(whole))
    return f"$here/{literal(Path(os.path.relpath(whole, here)).as_posix())}".removesuffix("/.")


def _text(word: str) -> str:
    """Escape each `$` in the word, except in the built-in variables such as `$data` and `$port`."""
    return _OTHER_DOLLAR.sub("$$", word)
