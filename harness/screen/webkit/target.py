"""The connection to one page of WebKit's inspector.

Each page has a WebSocket of its own. The app's main process answers on it, and passes messages to and from the page's
"target" in the web process. A page gets a new target when it moves to a new web process.
"""

import itertools
import json
from collections.abc import Callable

from harness.screen.pages.cdp import Connection
from harness.screen.pages.protocol import Endpoint, Json, Reply


class PageTarget:
    """Sends WebKit's own commands to a page. The callbacks run on the connection's thread."""

    def __init__(
        self,
        endpoint: Endpoint,
        path: str,
        on_target: Callable[[str], None],
        on_event: Callable[[str, Json], None],
        on_news: Callable[[], None],
    ) -> None:
        self.connection = Connection(endpoint, lambda: None, self._hear, on_news, path)
        self._on_target, self._on_event = on_target, on_event
        self._id = ""
        self._serials = itertools.count(1)
        self._pending: dict[int, tuple[str, Reply]] = {}

    def send(self, method: str, then: Callable[[Json], object] | None = None, **params: object) -> Reply:
        reply, serial = Reply(then), next(self._serials)
        self._pending[serial] = method, reply
        message = json.dumps({"id": serial, "method": method, "params": params})
        self.connection.call("Target.sendMessageToTarget", {"targetId": self._id, "message": message})
        return reply

    def abandon(self, only: str | None = None) -> None:
        """Fail the pending commands, or those of one method, because the document that would answer them is gone."""
        for serial, (method, reply) in self._pending.copy().items():
            if only in (None, method):
                del self._pending[serial]
                reply.settle({}, "the page navigated or closed")

    def _hear(self, _session: str | None, method: str, event: Json) -> None:
        match method:
            case "Target.targetCreated" if event["targetInfo"]["type"] == "page":
                if not event["targetInfo"].get("isProvisional"):
                    self._switch_to(event["targetInfo"]["targetId"])
            case "Target.didCommitProvisionalTarget":
                self._switch_to(event["newTargetId"])
            case "Target.dispatchMessageFromTarget" if event["targetId"] == self._id:
                message = json.loads(event["message"])
                if "method" in message:
                    self._on_event(message["method"], message.get("params", {}))
                elif pending := self._pending.pop(message.get("id"), None):
                    pending[1].settle(message.get("result", {}), message.get("error", {}).get("message"))

    def _switch_to(self, target: str) -> None:
        self._id = target
        self.abandon()
        self._on_target(target)
