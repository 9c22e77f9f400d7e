"""Guesses which step, check or key a user meant by a name that does not exist. The guess is used only in hints."""

from collections.abc import Collection

from harness.syntax.nodes import closest

_ALSO_CALLED = {
    "crash": ("kill", "sigkill", "abort"),
    "quit": ("stop", "terminate", "sigterm", "close", "shutdown"),
    "launch": ("relaunch", "restart", "open", "spawn"),
    "run": ("exec", "execute", "cmd"),
    "shell": ("sh", "bash", "script"),
    "sleep": ("delay",),
    "freeze": ("pause", "hang", "sigstop"),
    "thaw": ("resume", "continue", "unfreeze", "sigcont"),
    "expect": ("assert", "check", "verify"),
    "wait": ("wait_for", "await", "until"),
    "repeat": ("loop", "times"),
    "damage": ("corrupt", "truncate", "delete", "remove"),
    "eval": ("evaluate", "javascript"),
    "type": ("fill", "input"),
    "press": ("key", "keys"),
    "file": ("exists", "path"),
    "output": ("stdout", "stderr", "log"),
    "element": ("selector", "visible"),
    "usage": ("memory", "cpu"),
    "media": ("video", "audio"),
    "sqlite": ("sql", "database", "db"),
    "exit": ("exit_code", "status"),
    "status": ("exit", "exit_code", "code"),
    "command": ("cmd", "exec", "run"),
    "prints": ("stdout", "output", "contains"),
    "text": ("content", "contents"),
    "contains": ("content", "contents", "includes"),
    "matching": ("regex", "pattern"),
    "env": ("environment",),
    "cwd": ("dir", "directory", "workdir"),
    "vars": ("variables",),
    "setup": ("before", "prepare"),
    "extends": ("include", "import", "base"),
}
"""Holds, for some of our names, the words that other tools use for the same thing. We chose the words."""


def likely_meant(word: str, known: Collection[str]) -> str | None:
    """Return the known name that means the same as the word, or else the one that is spelt most like it, or None."""
    return next((name for name in known if word.lower() in _ALSO_CALLED.get(name, ())), None) or closest(word, known)
