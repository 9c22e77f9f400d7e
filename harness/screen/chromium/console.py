"""What a page has logged, in words."""

import json
import re
import time
from collections import deque

from harness.screen.chromium.protocol import Json
from harness.wording import clip

SCRIPT_URL = re.compile(r"\.([cm]?[jt]sx?|vue|svelte|wasm)($|[?#])")
_FORMAT = re.compile(r"%[sdifoOc%]")
_FAILED_PRELOAD = re.compile(r"Unable to load preload script: (.+)")
_HTTP_STATUS = re.compile(r"the server responded with a status of (\d+)")
_MOST_OF_A_KIND = 10
_MOST_COUNTED = 10_000


class PageErrorLog:
    """The first few of each kind in one document, since later ones tend to follow from those."""

    def __init__(self, history: deque[tuple[float, str]] | None = None) -> None:
        self.exceptions: tuple[str, ...] = ()
        self.console_errors: tuple[str, ...] = ()
        self.failed_loads: tuple[tuple[str, str], ...] = ()
        """Each one's words and URL."""
        self.unloaded: deque[str] = deque(maxlen=_MOST_COUNTED)
        """The URLs that did not load, beyond the first few too. Another thread appends, so copy it to go through it."""
        self.statuses: dict[str, int] = {}
        """The HTTP status of each of `failed_loads` that has one, by URL."""
        self.failed_preloads: tuple[str, ...] = ()
        """The paths of Electron's preload scripts that were missing or threw."""
        self.history = history or deque(maxlen=_MOST_COUNTED)
        """When each exception and failed load was heard of, in earlier documents too."""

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
        text = clip(f"{entry['text']} ({url})" if url else entry["text"], 500) + _top_of(entry.get("stackTrace"))
        self.history.append((time.monotonic(), text))
        loads = dict.fromkeys([*self.failed_loads, (text, url)])
        # Scripts are a kind of their own, or missing icons would crowd out the load that matters.
        scripts = [each for each in loads if SCRIPT_URL.search(each[1])]
        others = [each for each in loads if each not in scripts]
        self.failed_loads = (*scripts[:_MOST_OF_A_KIND], *others[:_MOST_OF_A_KIND])
        if (status := _HTTP_STATUS.search(entry["text"])) and (text, url) in self.failed_loads:
            self.statuses = self.statuses | {url.partition("#")[0]: int(status[1])}
        # What a running script was refused, such as a WebSocket, is logged under the URL of that script.
        if all(frame["url"] != url for frame in entry.get("stackTrace", {}).get("callFrames", ())):
            self.unloaded.append(url)


def _top_of(stack: Json | None) -> str:
    top = next((each for each in (stack or {}).get("callFrames", ()) if each["url"]), None)
    return f"\n    at {clip(top['url'], 300)}:{top['lineNumber'] + 1}:{top['columnNumber'] + 1}" if top else ""


def describe_exception(details: Json) -> str:
    thrown = describe_value(details["exception"]) if "exception" in details else ""
    text: str = details["text"]
    text = text if thrown.partition("\n")[0] in text else f"{text} {thrown}"
    if "\n    at " in text:
        return text
    # A syntax error has no stack, nor has a thrown string.
    return text + _top_of(details.get("stackTrace") or {"callFrames": [{"url": "", **details}]})


def describe_value(value: Json) -> str:
    """Much as a console shows it."""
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
    words = list(map(describe_value, arguments))
    if len(words) < 2 or arguments[0]["type"] != "string":
        return " ".join(words)

    def fill(found: re.Match[str]) -> str:
        if found[0] == "%%" or not words:
            return found[0].replace("%%", "%")
        word = words.pop(0)
        return "" if found[0] == "%c" else word

    return " ".join([_FORMAT.sub(fill, words.pop(0)), *words])
