"""The basic types of the Chrome DevTools Protocol (CDP). They can be imported without loading the WebSocket client."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from harness.errors import Inconclusive

Json = dict[str, Any]


class PageInterrupted(Inconclusive):
    """The page navigated, closed or opened a dialog before it answered."""


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Reply:
    """The answer to one call, filled in when it arrives. `then` is called with the result if the call succeeds."""

    def __init__(self, then: Callable[[Json], object] | None = None) -> None:
        self.sent = time.monotonic()
        self.done = False
        self.result: Json = {}
        self.error: str | None = None
        self._then = then

    @property
    def ok(self) -> bool:
        return self.done and self.error is None

    @property
    def value(self) -> Any:
        """Return the JavaScript value, if this is the reply to a script evaluation."""
        return self.result.get("result", {}).get("value")

    @property
    def waited(self) -> float:
        return 0 if self.done else time.monotonic() - self.sent

    def settle(self, result: Json, error: str | None = None) -> None:
        self.result, self.error = result, error
        if self._then and error is None:
            self._then(result)
        self.done = True
