"""Draws the status line at the bottom of a terminal, with a spinner and the step that is running."""

import time
from contextlib import suppress
from typing import TextIO

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text


class LiveLine:
    def __init__(self, stream: TextIO, *, colour: bool) -> None:
        self._console = Console(file=stream, force_terminal=True, color_system="standard" if colour else None)
        self._spinner = Spinner("dots", style="cyan")
        self._state: tuple[str, float, int, int, str] | None = None
        self._live = Live(
            console=self._console,
            get_renderable=self._draw,
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self, title: str, done: int = 0, total: int = 0, detail: str = "") -> None:
        began = self._state[1] if self._state and total and self._state[0] == title else time.monotonic()
        self._state = title, began, done, total, detail
        self._live.start()

    def hide(self) -> None:
        self._state = None

    def write_above(self, content: str) -> None:
        self._console.print(Text.from_ansi(content.removesuffix("\n")), soft_wrap=True)

    def close(self) -> None:
        with suppress(OSError):
            self._live.stop()

    def _draw(self) -> RenderableType:
        line = Table.grid(padding=(0, 1))
        if state := self._state:
            title, began, done, total, detail = state
            bar: list[RenderableType] = [ProgressBar(total, done, width=20), f"{done:,}/{total:,}"] if total else []
            elapsed = Text(f"{time.monotonic() - began:.0f}s {detail}".rstrip(), style="dim", no_wrap=True)
            line.add_row(" ", self._spinner, Text(title, no_wrap=True, overflow="ellipsis"), *bar, elapsed)
        return line
