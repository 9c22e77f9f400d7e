"""The usual names of programs that run other code: shells, interpreters and launchers.

A program's name is only a hint. It may decide what the harness shows or tries first, but must never decide a verdict.
"""

import os
import re

SHELL = r"(?:ba|da|z|k|fi)?sh|cmd\.exe"
INTERPRETER = rf"{SHELL}|node(?:js)?|bun|deno|java|php|(?:python|ruby|perl)[\d.]*"
LAUNCHER = (
    r"npm|npx|pnpm|yarn|volta-shim|mise|uvx?|cargo|dotnet|env|nice|nohup|setsid|stdbuf|taskset|time(?:out)?"
    r"|sudo|runuser|dbus-run-session|flatpak|snap|firejail|bwrap|open"
)


def is_shell(program: str) -> bool:
    return bool(re.fullmatch(SHELL, os.path.basename(program)))


def runs_other_code(program: str) -> bool:
    """Return whether the program is an interpreter or a launcher, which passes its arguments on to something else."""
    return bool(re.fullmatch(f"{INTERPRETER}|{LAUNCHER}", os.path.basename(program)))
