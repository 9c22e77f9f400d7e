"""Holds the settings that only `sweep -- CMD` has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class OneCommand:
    """Describes the command that `sweep -- CMD` was asked to sweep."""

    argv: Sequence[str]
    """The command's words are kept as the user typed them, and so are the sweep's `options`."""
    options: Sequence[str] = ()
    again: bool = False
    home: bool = False
    letter: bool = False
    """Whether the command may be run for its version, and to try the line of strace in a finding's letter."""
    lent: Sequence[Path] = ()
    """Lists the folders of dependencies that are too large to copy. The copy has symlinks to them instead."""
