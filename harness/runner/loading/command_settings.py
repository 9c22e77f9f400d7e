"""What `sweep -- CMD` was asked for, beyond what any sweep is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class OneCommand:
    argv: Sequence[str]
    """As it was typed, like `options`."""
    options: Sequence[str] = ()
    again: bool = False
    home: bool = False
    lent: Sequence[Path] = ()
    """Folders of dependencies that are too large to copy. The copy has links to them."""
