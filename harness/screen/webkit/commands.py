"""Carries out the Chrome DevTools commands that `screen.pages` sends, with the commands of WebKit's inspector."""

import re
from dataclasses import dataclass, field

from harness.screen.pages.protocol import Json
from harness.screen.pages.tasks import CallRefused, Questions, answer
from harness.screen.webkit.target import PageTarget

_ALIKE = ("Runtime.releaseObject", "Runtime.releaseObjectGroup", "Network.enable", "Network.disable")
"""The commands that both protocols have."""
_PATH_OF_FRAME = """(function path(view) {
  const index = Array.from({ length: view.parent.length }, (_, at) => view.parent[at]).indexOf(view);
  return view === view.parent ? "top" : `${path(view.parent)}/${index}`;
})"""
"""A function that gives a frame's place in the tree of frames, whether it runs in that frame or in its parent."""
_AWAIT_AS_A_NAME = re.compile(r"\bawait\s*[\n(\[`+/-]")
"""Outside an async function, code such as `await (x)` is valid too, and takes `await` for the name of a variable."""


@dataclass
class Commands:
    """Translates the commands for one page. `window_id` stands for its main frame, as it does in Chromium."""

    target: PageTarget
    window_id: str
    main_frame: str = ""
    contexts: dict[str, int] = field(default_factory=dict)
    """The JavaScript context of each frame in the page, except the main frame."""
    nodes: list[Json] | None = None
    """Collects the nodes that WebKit sends while a search for closed shadow roots is under way."""
    unreachable: str | None = None
    """The URL whose failure to load brought up the current document, which is then WebKit's error page."""

    def perform(self, method: str, params: Json) -> Questions[Json]:
        """Return Chromium's result for the command, or raise `CallRefused`."""
        send = self.target.send
        frame = self.main_frame if params.get("frameId") == self.window_id else params.get("frameId", "")
        match method:
            case _ if method in _ALIKE:
                return (yield from answer(send(method, **params)))
            case "Runtime.evaluate" if params.get("replMode"):
                return (yield from self._run_script(params))
            case "Runtime.evaluate" | "Runtime.callFunctionOn":
                return (yield from self._run(method, params))
            case "Page.createIsolatedWorld" if frame == self.main_frame or frame in self.contexts:
                return {"executionContextId": self.contexts.get(frame)}
            case "Page.captureScreenshot":
                width, height = yield from self._value_of("[innerWidth || 1, innerHeight || 1]")
                shot = send("Page.snapshotRect", x=0, y=0, width=width, height=height, coordinateSystem="Viewport")
                return {"data": (yield from answer(shot))["dataURL"].partition(",")[2]}
            case "Page.getFrameTree":
                return {"frameTree": {"frame": {"id": self.window_id, "unreachableUrl": self.unreachable}}}
            case "Page.getResourceContent":
                return (yield from answer(send(method, frameId=frame, url=params["url"])))
            case "Network.loadNetworkResource":
                # WebKit gives the content at once, so the content itself serves as the handle of Chromium's stream.
                found = yield from answer(send("Network.loadResource", frameId=frame, url=params["url"]))
                return {
                    "resource": {
                        "httpStatusCode": found["status"],
                        "stream": found["status"] < 400 and found["content"],
                    }
                }
            case "IO.read":
                return {"data": params["handle"], "eof": True}
            case "DOM.describeNode" if "depth" in params:
                return {"node": {"children": (yield from self._all_nodes())}}
            case "DOM.describeNode":
                return {"node": {"frameId": (yield from self._frame_in(params["objectId"]))}}
            case "DOM.resolveNode":
                return (
                    yield from answer(send(method, nodeId=params["backendNodeId"], objectGroup=params["objectGroup"]))
                )
            case "Runtime.queryObjects":
                return {"objects": (yield from self._instances_of(params["prototypeObjectId"], params["objectGroup"]))}
            case "Input.setInterceptDrags":  # The real mouse drags, so there is nothing to intercept.
                return {}
        raise CallRefused(f"WebKit's inspector has nothing like Chromium's {method}")

    def _value_of(self, expression: str, context: int | None = None) -> Questions[list[object]]:
        found = yield from self._run(
            "Runtime.evaluate", {"expression": expression, "contextId": context, "returnByValue": True}
        )
        if not isinstance(value := found["result"].get("value"), list):
            raise CallRefused("the page's context is gone")
        return value

    def _all_nodes(self) -> Questions[list[Json]]:
        """Return the page's tree of nodes in pieces, as WebKit sends it. Closed shadow roots are among them."""
        self.nodes = nodes = [(yield from answer(self.target.send("DOM.getDocument")))["root"]]
        yield self.target.send("DOM.requestChildNodes", nodeId=nodes[0]["nodeId"], depth=-1)
        self.nodes = None
        return nodes

    def _instances_of(self, prototype: str | None, group: str) -> Questions[Json]:
        """Return a reference to an array of the objects that have this prototype, using a function of the console."""
        asking = {"expression": "queryInstances", "includeCommandLineAPI": True, "objectGroup": group}
        query = (yield from self._run("Runtime.evaluate", asking))["result"].get("objectId")
        function = "function (query) { return query(this) }"
        asking = {"objectId": prototype, "functionDeclaration": function, "arguments": [{"objectId": query}]}
        found: Json = (yield from self._run("Runtime.callFunctionOn", asking))["result"]
        return found

    def _frame_in(self, element: str) -> Questions[str | None]:
        """Return the ID of the frame that an <iframe> shows."""
        function = f"function () {{ return this.contentWindow && {_PATH_OF_FRAME}(this.contentWindow) }}"
        found = yield from self._run("Runtime.callFunctionOn", {"objectId": element, "functionDeclaration": function})
        for frame, context in self.contexts.copy().items():
            if (yield from self._value_of(f"[{_PATH_OF_FRAME}(window)]", context)) == [found["result"].get("value")]:
                return frame
        return None

    def _run(self, method: str, params: Json) -> Questions[Json]:
        """Run JavaScript. WebKit awaits a promise only with a second command."""
        given = {name: value for name, value in params.items() if value is not None}
        given["emulateUserGesture"] = given.pop("userGesture", False)
        if not given.pop("awaitPromise", False):
            return _with_chromium_result((yield from answer(self.target.send(method, **given))))
        if "expression" in given:
            given["expression"] = f"(async () => ({given['expression']}))()"
        by_value = given.pop("returnByValue", False)
        found = yield from answer(self.target.send(method, **given))
        if found["result"].get("className") == "Promise":
            promise = found["result"]["objectId"]
            awaiting = self.target.send("Runtime.awaitPromise", promiseObjectId=promise, returnByValue=by_value)
            found = yield from answer(awaiting)
            self.target.send("Runtime.releaseObject", objectId=promise)
        return _with_chromium_result(found)

    def _run_script(self, params: Json) -> Questions[Json]:
        """Run a script that may use `await` at its top level, which WebKit allows only in a function.

        The function must return the script's last value. So `return` is tried before each statement, and WebKit's own
        parser says where that gives a valid function.
        """
        source = params["expression"]
        parsed = yield from answer(self.target.send("Runtime.parse", source=source))
        if parsed["result"] == "none" and not _AWAIT_AS_A_NAME.search(source):
            return (yield from self._run("Runtime.evaluate", params))
        functions = [f"(async () => {each})()" for each in (*_with_return(source), source)]
        for function, parsing in [(each, self.target.send("Runtime.parse", source=each)) for each in functions]:
            if (parsed := (yield from answer(parsing)))["result"] == "none":
                return (
                    yield from self._run("Runtime.evaluate", params | {"expression": function, "awaitPromise": True})
                )
        return {
            "exceptionDetails": {"text": "Uncaught", "exception": {"value": f"SyntaxError: {parsed.get('message')}"}}
        }


def _with_return(block: str) -> list[str]:
    """Return the JavaScript block with `return (` put in at each place where its last statement might begin."""
    end = block.rindex("\n")  # `Driver.evaluate` closes the block on a line of its own.
    body = re.sub(r";\s*(//.*\s*)*\Z", "", block[:end])
    starts = [each.end() for each in re.finditer(r"[;}\n]", body)]
    return [f"{body[:start]} return ({body[start:]}\n){block[end:]}" for start in starts]


def _with_chromium_result(found: Json) -> Json:
    value = found["result"]
    if value.get("className") == "Promise":
        value["subtype"] = "promise"
    elif value["type"] in ("number", "bigint") and value.get("value") is None:
        value.pop("value", None)
        value["unserializableValue"] = value["description"]
    thrown = {"text": "Uncaught", "exception": value, "stackTrace": None}
    return {"result": value, **({"exceptionDetails": thrown} if found.get("wasThrown") else {})}
