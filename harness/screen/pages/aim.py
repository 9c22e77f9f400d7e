"""Describes the element or the point that a mouse or keyboard step acts on. `aim.js` finds it in the page."""

from typing import NamedTuple

Point = tuple[float, float]


class Aim(NamedTuple):
    selector: str | None
    text: str | None = None
    at: Point | None = None
    """The offset in pixels from the element's top left corner. None means the middle of the element."""

    def __str__(self) -> str:
        text = f"the text {self.text!r}" if self.text else f"the point {self.at}"
        return f"{self.selector} with {text}" if self.selector and self.text else self.selector or text
