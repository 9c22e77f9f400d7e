"""Plain data about the text fields that an app has on screen, in pages or in native windows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Field:
    name: str
    text: str
    area: int
    is_multi_line: bool
    type: Callable[[Iterable[str]], None] = field(compare=False)
    """Gives the field the keyboard focus, and presses the key for each character as the iterable yields it."""


@dataclass(frozen=True)
class OpenDialog:
    text: str
    confirm: Callable[[], None] = field(compare=False)
    """Chooses the dialog's default answer, as the Enter key does."""


@dataclass
class FieldsSeen:
    fields: list[Field] = field(default_factory=list)
    buttons: dict[str, Callable[[], None]] = field(default_factory=dict)
    """Maps the caption of each button, tab and link to a function that clicks it."""
    text: str = ""
    """The text of the windows, in fields or not."""
    dialog: OpenDialog | None = None
    gap: str | None = None
    """The reason why there may be more fields than those listed."""
