"""Lets a Python test talk to the app's terminal with pexpect's methods.

pexpect's own `spawn` would own the terminal, and would signal and reap the app. Here the supervisor still does those
jobs. The output is read from the run's journal, and keys are sent in the same way as by the `send` step.
"""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import pexpect
from pexpect.spawnbase import SpawnBase

from harness.errors import Unknown
from harness.process import wire
from harness.runtime.context import RunContext
from harness.runtime.observers.terminals import Terminals, terminal_frames
from harness.runtime.processes import Started
from harness.wording import clip

__tracebackhide__ = True

_MOST_READ = 1 << 16
"""The most characters that are read before each search. With pexpect's default of 2,000, a long output is slow."""
_TIME_TO_LOOK = 1.0
"""The most seconds spent on emulating the screen to explain a timeout. We chose the value."""
_IS_ON_THE_SCREEN = (
    "The screen does show this text. `terminal.expect` searches only the raw output since its last match, where escape "
    "sequences can split a text. To search the screen, call the session's wait(on_terminal=…)."
)


class AppTerminal(SpawnBase):  # type: ignore[misc]
    """The terminal of one launch, with pexpect's interface for text. Reading starts at the launch's first output."""

    def __init__(
        self,
        context: RunContext,
        launch: Started,
        acting: Callable[[], AbstractContextManager[RunContext]],
        checking: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        super().__init__(context.blueprint.timeout, _MOST_READ, encoding="utf-8", codec_errors="replace")
        self.launch, self._acting, self._checking = launch, acting, checking
        self._position, self._unread = launch.start, ""
        self.closed = False

    def __str__(self) -> str:
        return f"the terminal ends with {clip(repr(self._before.getvalue()[-100:]), 300)}"

    def read_nonblocking(self, size: int = 1, timeout: float | None = -1) -> str:
        """Return up to `size` characters as soon as there are any. Raise pexpect's `TIMEOUT` or `EOF` if none come."""
        timeout = self.timeout if timeout == -1 else timeout
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with self._acting() as context:
            while not self._unread:
                is_last = self.launch.child.gone or time.monotonic() >= deadline
                self._fetch(context)
                context.monitor.keep_watch()
                if is_last:
                    break
                if not self._unread:
                    context.monitor.pause(deadline, output=True)
        if not self._unread:
            self.flag_eof = self.launch.child.gone
            raise pexpect.EOF("the app has ended") if self.flag_eof else pexpect.TIMEOUT("timed out")
        text, self._unread = self._unread[:size], self._unread[size:]
        self._log(text, "read")
        return text

    def _fetch(self, context: RunContext) -> None:
        self.launch.child.refresh()
        end = context.output.end([self.launch])
        for frame in terminal_frames(context, self.launch, self._position, end):
            if frame.stream in (wire.STDOUT, wire.ECHOED):
                self._unread += self._decoder.decode(frame.data)
            if len(self._unread) >= _MOST_READ:
                end = frame.end
                break
        self._position = end

    def expect_list(self, pattern_list: Any, *arguments: Any, **options: Any) -> Any:
        with self._explaining_timeout(pattern_list):
            return self._counted(super().expect_list(pattern_list, *arguments, **options))

    def expect_exact(self, pattern_list: Any, *arguments: Any, **options: Any) -> Any:
        texts = [pattern_list] if isinstance(pattern_list, str | bytes | type) else list(pattern_list)
        with self._explaining_timeout([re.compile(re.escape(each)) for each in texts if isinstance(each, str)]):
            return self._counted(super().expect_exact(texts, *arguments, **options))

    @contextmanager
    def _explaining_timeout(self, patterns: list[Any]) -> Iterator[None]:
        """If the block times out although the screen shows one of the patterns, say so in the exception's text."""
        try:
            yield
        except pexpect.TIMEOUT as timeout:
            with self._acting() as context, suppress(Unknown):
                screen = context.observers.of(Terminals).screen(self.launch)
                rows = screen.view().rows if screen.follow(time.monotonic() + _TIME_TO_LOOK) else []
                if any(each.search(row) for each in patterns if isinstance(each, re.Pattern) for row in rows):
                    timeout.value = f"{timeout.value}\n{_IS_ON_THE_SCREEN}"
            raise

    def _counted(self, index: int) -> int:
        """Record pexpect's latest match as a check that passed, and return `index` unchanged.

        Nothing is recorded if no text was matched, or if a step has already ended this launch.
        """
        if isinstance(self.after, str) and self.after and not self.launch.asked:
            with self._checking(f"terminal: {clip(repr(self.after), 80)}"), self._acting() as context:
                if self.launch is context.processes.latest_launch:
                    context.coverage.note_relaunch(awaited=True)
        return index

    def send(self, text: str | bytes) -> int:
        """Send the text as it is, and return the number of bytes."""
        keys = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
        with self._acting() as context:
            context.observers.of(Terminals).send(self.launch, keys)
        self._log(keys.decode(errors="replace"), "send")
        return len(keys)

    def sendline(self, text: str | bytes = "") -> int:
        return self.send(text + b"\n" if isinstance(text, bytes) else text + "\n")

    def sendcontrol(self, letter: str) -> int:
        """Send a control character, such as Ctrl-C for `c`. The terminal and the app decide what effect it has."""
        if len(letter) != 1 or not "?" <= letter.upper() <= "_":
            raise ValueError(f"there is no control character for {letter!r}")
        return self.send(chr(ord(letter.upper()) ^ 0x40))

    def sendeof(self) -> None:
        self.sendcontrol("d")

    def isalive(self) -> bool:
        self.launch.child.refresh()
        return not self.launch.child.gone

    def close(self) -> None:
        """Do nothing. Only the session ends the app."""
