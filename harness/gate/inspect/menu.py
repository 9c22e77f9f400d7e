"""Reads a package's menu entries, which are .desktop files, and implements the gate `desktop`."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.errors import Failed
from harness.gate.inspect import depends
from harness.gate.inspect.env_command import Command, look_through_env
from harness.gate.inspect.installing import once_installed
from harness.gate.unpack.package import Package
from harness.process import interpreters
from harness.runtime.sandbox.search_paths import SYSTEM_PATH
from harness.wording import some

# This matches a simple shell command that starts one program by its absolute path.
_PLAIN_COMMAND = re.compile(r"""\s*(?:exec\s+)?(?:["'](/[^"'$`]+)["']|(/[\w./+-]+))(?:\s[^|;]*)?$""")
_USUAL_PATH = f"{SYSTEM_PATH}:/usr/local/bin:/usr/games"


class MenuEntry(NamedTuple):
    """Says what a click on a menu entry starts. `program` is a path in the private copy of the package."""

    program: Path
    arguments: tuple[str, ...]
    command: Command
    """Gives the folder and the environment in which the program starts."""


def own_entries(root: Path) -> Iterator[MenuEntry]:
    """Yield the entries that a user sees in the menu, and that start a program of the package itself."""
    for file, text in _desktop_files(root):
        main = text.partition("\n[Desktop Action")[0]
        is_shown = file.parent.name != "autostart" and not re.search(r"(?m)^(NoDisplay|Hidden) *= *true", main)
        for line in re.findall(r"(?m)^Exec *= *(.*)", main) if is_shown else []:
            command = _split(line, text)
            program, *words = command.words
            arguments = tuple(filter(None, (_expand(word, file, main) for word in words)))
            own = (
                root / os.path.normpath(path).lstrip("/")
                for path in _paths_of(program, command.search_path(_USUAL_PATH))
            )
            if found := next(filter(os.path.isfile, own), None):
                yield MenuEntry(found, arguments, command)


def _expand(word: str, file: Path, entry: str) -> str:
    """Replace the placeholders in one word of an Exec line. Most, such as %U for the files to open, become nothing."""
    name = re.search(r"(?m)^Name *= *(.+)", entry)
    values = {"%%": "%", "%c": name[1] if name else file.stem, "%k": str(file)}
    return re.sub("%.", lambda code: values.get(code[0], ""), word)


def _desktop_files(root: Path) -> Iterator[tuple[Path, str]]:
    for folder in ("usr/share/applications", "usr/local/share/applications", "etc/xdg/autostart"):
        for file in sorted(path for path in (root / folder).rglob("*.desktop") if path.is_file()):
            yield file, file.read_text(errors="replace")


def _split(line: str, entry: str) -> Command:
    """Return the command of one of the entry's Exec lines. The command has at least one word."""
    folder = re.search(r"(?m)^Path *= *(.*)", entry)
    command = look_through_env(_words(line.replace("\\s", " ")), _words, _plain_path(folder[1]) if folder else "")
    return command._replace(words=command.words or [""])


def _plain_path(value: str) -> str:
    """Read the value of a key that holds one path, whose spaces need no quotes."""
    return value.replace("\\s", " ").strip().strip('"')


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return [text]


def _paths_of(program: str, search_path: str) -> list[str]:
    return [program] if program.startswith("/") else [f"{folder}/{program}" for folder in search_path.split(":")]


def _started_programs(root: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each .desktop file's name, each program that it starts, and the PATH in which that program is looked for.

    A program that is started through a simple `sh -c COMMAND` counts too.
    """
    for file, text in _desktop_files(root):
        for path in re.findall(r"(?m)^TryExec *= *(.*)", text):
            yield file.name, _plain_path(path), _USUAL_PATH
        for line in re.findall(r"(?m)^Exec *= *(.*)", text):
            words = (command := _split(line, text)).words
            yield file.name, words[0], command.search_path(_USUAL_PATH)
            is_shell = words[2:] and interpreters.is_shell(words[0]) and words[1] == "-c"
            if is_shell and (inner := _PLAIN_COMMAND.match(words[2])):
                yield file.name, inner[1] or inner[2], _USUAL_PATH


def judge_desktop_entries(package: Package, root: Path) -> str | None:
    """Fail if a .desktop file starts a program that will be missing, or not executable, after installation."""
    commands = list(dict.fromkeys(_started_programs(root)))
    for entry, program, search_path in commands:
        paths = _paths_of(program, search_path)
        found = [] if "\0" in program else list(filter(None, (once_installed(path, root) for path in paths)))
        if any(os.path.isfile(path) and os.access(path, os.X_OK) for path in found):
            continue
        if found:
            raise Failed(f"{entry} starts {program or 'nothing'}, which may not be executed")
        if not any(map(package.install_script_mentions, paths)):
            message = f"{entry} starts {program}, which neither the package nor the system has"
            raise Failed(message) if program.startswith("/opt/") else depends.unless_brought(package, message)
    return some(list(dict.fromkeys(f"{entry} starts {program}" for entry, program, _ in commands)), 3) or None
