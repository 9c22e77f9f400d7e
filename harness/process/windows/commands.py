"""Builds command lines and scripts for Windows. This file makes no system calls, so its tests run on every system."""

import ntpath
import re
import shlex
import subprocess
from collections.abc import Sequence

_STOP_ON_FAILURE = "if %errorlevel% neq 0 exit /b %errorlevel%"


def split(text: str) -> list[str]:
    """Split a command into words as a POSIX shell does, except that a backslash is an ordinary character."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


def command_line(program: str, arguments: Sequence[str], interpreter: str) -> str:
    """Return the command line that starts the program.

    A .cmd or .bat file, such as npm's, is run by `interpreter`, which is cmd.exe and has its own rules for quoting.
    """
    if ntpath.splitext(program)[1].lower() not in (".cmd", ".bat"):
        return subprocess.list2cmdline([program, *arguments])
    for word in (program, *arguments):
        if found := re.search(r'["%\r\n]', word):
            raise ValueError(
                f"cmd.exe would interpret the {found[0]!r} in {word!r}; start the program itself, not its batch file"
            )
    words = " ".join(map(_quoted, [program, *arguments]))
    return f'"{interpreter}" /d /v:off /s /c "{words}"'


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@+./:\\-]+", word, re.ASCII):
        return word
    last_backslashes = len(word) - len(word.rstrip("\\"))
    # Double the final backslashes, or the last one would escape the closing quote.
    return '"' + word + "\\" * last_backslashes + '"'


def batch_file(script: str) -> str:
    """Return a batch file that runs the script until a command fails. A block in brackets counts as one command."""
    # chcp fails where there is no console, and that must not count as the script's failure.
    lines, depth = ["@echo off", 'chcp 65001 >nul & "%COMSPEC%" /d /c exit 0'], 0
    for line in script.splitlines():
        bare = re.sub(r'"[^"]*"|\^.', "", line)
        depth = max(depth + bare.count("(") - bare.count(")"), 0) if depth or bare.rstrip().endswith("(") else 0
        lines += [line] if depth or line.endswith("^") or not line.strip() else [line, _STOP_ON_FAILURE]
    return "\r\n".join([*lines, ""])
