"""Holds the settings that only `sweep -- CMD` has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class OneCommand:
    """Describes the command that `sweep -- CMD` was asked to sweep."""

    argv: Sequence[str]
    """The command's words, as the user typed them. `options` holds the sweep's own options in the same way."""
    options: Sequence[str] = ()
    again: bool = False
    home: bool = False
    letter: bool = False
    """Whether `--letter` was given. A "letter" is the bug report that a finding drafts for the program's maintainer.

    With this option, the command may be run again to learn its version, and to try the strace command in the letter.
    """
    lent: Sequence[Path] = ()
    """Lists the folders of dependencies that are too large to copy. The sandbox has symlinks to them instead."""
