"""Translates the positions in error messages and stack traces to the original source, using source maps."""

import binascii
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urljoin, urlsplit
from weakref import WeakKeyDictionary

from harness.screen import source_maps
from harness.screen.diagnose.headlines import headline
from harness.screen.diagnose.observations import WindowSeen
from harness.screen.pages.tasks import CallRefused, Questions, Task, answer
from harness.screen.pages.window import Window

_PLACE = re.compile(r"(?P<url>[a-z][\w+.-]*://[^\s()]+):(?P<line>\d{1,9}):(?P<column>\d{1,9})\b")
# The numbers below are our own choices. No standard or other program fixes them.
_LARGEST = 1 << 26
"""The size, in bytes, of the largest script or source map that is loaded."""
_MOST_SCRIPTS = 8
_LONGEST_LINE = 200
"""A line of source with more characters is not quoted. It is minified code, which nobody edits."""
_KEPT: "WeakKeyDictionary[Window, tuple[object, SourceMapper]]" = WeakKeyDictionary()


def _texts(window: WindowSeen) -> list[str]:
    return [text for each in window.with_frames() for text in (*each.stack, *each.errors)]


def _place_of_exception(window: WindowSeen) -> re.Match[str] | None:
    return _PLACE.search(headline(window.exceptions[0])) if window.exceptions else None


class SourceMapper:
    """Loads the source maps of one document. The main process fetches them, so this works while a renderer hangs."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._maps: dict[str, Task[str]] = {}
        self._scripts: dict[str, str] = {}
        self._lines: dict[str, str] = {}
        """The text of the line of source at each position where an exception was thrown."""
        self._origins: dict[tuple[str, int, int], source_maps.Origin | None] = {}

    @classmethod
    def of(cls, window: Window, folder: str | None) -> "SourceMapper":
        """Return the instance for the window's current document.

        It is cached, so that a watch fetches each map only once.
        """
        key = window.generation, folder
        if window not in _KEPT or _KEPT[window][0] != key:
            _KEPT[window] = key, cls(folder)
        return _KEPT[window][1]

    def request(self, window: Window | None, seen: WindowSeen) -> bool:
        """Start to load the source maps that the window's errors need. Return True once all have loaded or failed."""
        for text in _texts(seen):
            for found in _PLACE.finditer(text):
                if found["url"] not in self._maps and len(self._maps) < _MOST_SCRIPTS:
                    self._maps[found["url"]] = Task(self._find_map(window, found["url"]))
        if is_done := all([each.advance() for each in self._maps.values()]):  # noqa: C419  # Advance every task.
            self._look_up(seen)
        return is_done

    def _look_up(self, seen: WindowSeen) -> None:
        new: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for text in _texts(seen):
            for found in _PLACE.finditer(text):
                if (key := (found["url"], int(found["line"]), int(found["column"]))) not in self._origins:
                    new[key[0]].add(key[1:])
        for url, places in new.items():
            source_map = self._maps[url].value if url in self._maps else None
            origins = source_maps.origins(source_map, places) if source_map else {}
            self._origins |= {(url, *place): origins.get(place) for place in places}
        for found in filter(None, map(_place_of_exception, seen.with_frames())):
            if found[0] not in self._lines:
                self._lines[found[0]] = self._line_at(found["url"], int(found["line"]), int(found["column"]))

    def _line_at(self, url: str, line: int, column: int) -> str:
        """Return the text of the original line at a position in a script, or an empty text if that is not at hand."""
        source = self._scripts.get(url, "")
        if origin := self._origins[url, line, column]:
            source, line = source_maps.source_text(self._maps[url].value or "", origin.source), origin.line
        text = "".join(source.split("\n")[line - 1 : line]).strip()
        return text if len(text) <= _LONGEST_LINE else ""

    def translate(self, seen: WindowSeen) -> WindowSeen:
        """Return the facts with each position replaced by its original one, where a loaded source map gives it."""

        def origin(found: re.Match[str]) -> str:
            return str(self._origins.get((found["url"], int(found["line"]), int(found["column"]))) or found[0])

        def each(texts: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(_PLACE.sub(origin, text) for text in texts)

        return replace(
            seen,
            stack=each(seen.stack),
            exceptions=each(seen.exceptions),
            thrown_at=self._lines.get(place[0], "") if (place := _place_of_exception(seen)) else "",
            console_errors=each(seen.console_errors),
            failed_loads=each(seen.failed_loads),
            frames=tuple(map(self.translate, seen.frames)),
        )

    def _find_map(self, window: Window | None, url: str) -> Questions[str]:
        try:
            path = PurePosixPath(unquote(urlsplit(url).path))
            if self._folder and (given := _map_in(Path(self._folder), path)):
                return _read(given)
            self._scripts[url] = yield from load_text(window, url)
            link = source_maps.link_in(self._scripts[url])
            if link and link.startswith("data:"):
                kind, _, data = link.partition(",")
                return binascii.a2b_base64(data).decode(errors="replace") if kind.endswith("base64") else unquote(data)
            # A map on another origin is not fetched, because a probe must not make the app contact a new server.
            if not link or urlsplit(linked := urljoin(url, link))[:2] != urlsplit(url)[:2]:
                raise CallRefused
            return (yield from load_text(window, linked))
        except (OSError, ValueError):
            raise CallRefused from None


def _map_in(folder: Path, script: PurePosixPath) -> Path | None:
    """Return the script's source map in the folder.

    Of several with its name, choose the one with the most similar path.
    """

    def agreement(path: Path) -> int:
        pairs = zip(reversed(path.parent.parts), reversed(script.parent.parts), strict=False)
        return next((count for count, (ours, theirs) in enumerate(pairs) if ours != theirs), len(script.parts))

    return max(
        (each for each in folder.rglob("*.map") if each.name == f"{script.name}.map"), key=agreement, default=None
    )


def _read(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _LARGEST:
        raise CallRefused
    return path.read_text(encoding="utf-8", errors="replace")


def load_text(window: Window | None, url: str, encoding: str = "utf-8") -> Questions[str]:
    """Request the URL as the page would, through the main process, and return its content."""
    if url.startswith("file:"):
        return _read(Path(unquote(urlsplit(url).path)))
    if not window:  # Node has no page through which to fetch.
        raise CallRefused
    options = {"disableCache": False, "includeCredentials": True}
    loading = window.call("Network.loadNetworkResource", frameId=window.id, url=url, options=options)
    if not (stream := (yield from answer(loading))["resource"].get("stream")):
        raise CallRefused
    try:
        content = b""
        while len(content) < _LARGEST:
            part = yield from answer(window.call("IO.read", handle=stream, size=1 << 24))
            content += binascii.a2b_base64(part["data"]) if part.get("base64Encoded") else part["data"].encode()
            if part["eof"]:
                return content.decode(encoding, errors="replace")
        raise CallRefused
    finally:
        window.call("IO.close", handle=stream)
