"""Collects the errors that a page logs, and formats exceptions and console values as text."""

import json
import re
import time
from collections import deque
from typing import NamedTuple

from harness.screen.pages.protocol import Json
from harness.wording import clip

SCRIPT_URL = re.compile(r"\.([cm]?[jt]sx?|vue|svelte|wasm)($|[?#])")
_FORMAT = re.compile(r"%[sdifoOc%]")
_FAILED_PRELOAD = re.compile(r"Unable to load preload script: (.+)")
_HTTP_STATUS = re.compile(r"the server responded with a status of (\d+)")
# The numbers below are our own choices. No standard or other program fixes them.
_MOST_OF_A_KIND = 10
_MOST_COUNTED = 10_000


class FailedLoad(NamedTuple):
    message: str
    url: str
    stack_line: str
    """A line break and the position of the code that made the request, or an empty string if that is not known."""

    @property
    def is_socket(self) -> bool:
        """Return whether a WebSocket failed. Chromium logs that under the URL of the script that opened the socket."""
        return self.message.startswith("WebSocket connection to")


class PageErrorLog:
    """The errors of one document. Only the first few of each kind are kept, since they often cause the rest."""

    def __init__(self, history: deque[tuple[float, str]] | None = None) -> None:
        self.exceptions: tuple[str, ...] = ()
        self.console_errors: tuple[str, ...] = ()
        self.failed_loads: tuple[FailedLoad, ...] = ()
        self.unloaded: deque[str] = deque(maxlen=_MOST_COUNTED)
        """The URL of every resource that failed to load. Another thread appends to it, so copy it before iterating."""
        self.statuses: dict[str, int] = {}
        """The HTTP status of each of `failed_loads` that has one, by URL."""
        self.failed_preloads: tuple[str, ...] = ()
        """The paths of Electron's preload scripts that were missing or threw."""
        self.history = history or deque(maxlen=_MOST_COUNTED)
        """The time and text of each exception and failed load, including those of the window's earlier documents."""

    def note_exception(self, text: str) -> None:
        self.history.append((time.monotonic(), text := clip(text, 1500)))
        self.exceptions = tuple(dict.fromkeys([*self.exceptions, text]))[:_MOST_OF_A_KIND]

    def note_console_error(self, event: Json) -> None:
        text = clip(console_line(event["args"]), 1500)
        if preload := _FAILED_PRELOAD.match(text):
            self.failed_preloads += (preload[1],)
            self.history.append((time.monotonic(), text))
        text += "" if "\n    at " in text else _top_of(event.get("stackTrace"))
        self.console_errors = tuple(dict.fromkeys([*self.console_errors, f"console.error: {text}"]))[:_MOST_OF_A_KIND]

    def note_failed_load(self, entry: Json) -> None:
        url = entry.get("url", "")
        message = clip(f"{entry['text']} ({url})" if url else entry["text"], 500)
        load = FailedLoad(message, url, _top_of(entry.get("stackTrace")))
        self.history.append((time.monotonic(), message + load.stack_line))
        loads = dict.fromkeys([*self.failed_loads, load])
        # Scripts have a limit of their own, so that many missing icons cannot push a missing script off the list.
        scripts = [each for each in loads if SCRIPT_URL.search(each.url)]
        others = [each for each in loads if each not in scripts]
        self.failed_loads = (*scripts[:_MOST_OF_A_KIND], *others[:_MOST_OF_A_KIND])
        if (status := _HTTP_STATUS.search(entry["text"])) and load in self.failed_loads:
            self.statuses = self.statuses | {url.partition("#")[0]: int(status[1])}
        # A failed WebSocket is logged under the URL of the script that opened it, although that script did load.
        if all(frame["url"] != url for frame in entry.get("stackTrace", {}).get("callFrames", ())):
            self.unloaded.append(url)


def _top_of(stack: Json | None) -> str:
    """Return a stack trace line for the first frame that has a URL, or an empty string if no frame has one."""
    top = next((each for each in (stack or {}).get("callFrames", ()) if each["url"]), None)
    return f"\n    at {clip(top['url'], 300)}:{top['lineNumber'] + 1}:{top['columnNumber'] + 1}" if top else ""


def describe_exception(details: Json) -> str:
    thrown = describe_value(details["exception"]) if "exception" in details else ""
    text: str = details["text"]
    text = text if thrown.partition("\n")[0] in text else f"{text} {thrown}"
    if "\n    at " in text:
        return text
    # A syntax error or a thrown string has no stack trace of its own, so add the position that DevTools gives.
    return text + _top_of(details.get("stackTrace") or {"callFrames": [{"url": "", **details}]})


def describe_value(value: Json) -> str:
    """Return a DevTools `RemoteObject` as text, much as the browser's console would show it."""
    if "value" in value:
        plain = value["value"]
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    preview, subtype = value.get("preview"), value.get("subtype")
    if preview and subtype == "array":
        return "[" + ", ".join(each.get("value", each["type"]) for each in preview["properties"]) + "]"
    if preview and not subtype:
        return "{" + ", ".join(f"{e['name']}: {e.get('value', e['type'])}" for e in preview["properties"]) + "}"
    return str(value.get("description", value["type"]))


def console_line(arguments: list[Json]) -> str:
    """Return the text that `console.log` prints for these arguments, with placeholders such as `%s` filled in."""
    words = list(map(describe_value, arguments))
    if len(words) < 2 or arguments[0]["type"] != "string":
        return " ".join(words)

    def fill(found: re.Match[str]) -> str:
        if found[0] == "%%" or not words:
            return found[0].replace("%%", "%")
        word = words.pop(0)
        return "" if found[0] == "%c" else word

    return " ".join([_FORMAT.sub(fill, words.pop(0)), *words])
