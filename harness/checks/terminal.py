"""Defines the checks that test what a terminal shows, and the state in which the app leaves it."""

import math
import re
import time
from collections.abc import Callable

from harness.checks.base import Check
from harness.errors import Failed, Inconclusive, SawNothing, Unknown
from harness.process import table, wire
from harness.runtime.context import Context
from harness.runtime.observers.terminals import AT_REST, TERMINAL_SCREEN, Terminals, TerminalScreen
from harness.runtime.processes import Started
from harness.screen.terminal.view import TerminalView
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, FLAG, NAME, REGEX
from harness.syntax.variables import Variables
from harness.units import AT_LEAST_ONE
from harness.wording import clip, plural

_REPAINT_LIMIT = 0.5
"""A screen that keeps changing is judged after this many seconds, once `_FEW_WRITES` writes have been seen."""
_FEW_WRITES = 8
_CHANGED_MODE_MESSAGES = {
    wire.LINE_MODE: "line mode is off",
    wire.ECHO: "echo is off",
    wire.SIGNAL_KEYS: "Ctrl-C is off",
}


class TerminalCheck(Check):
    needs = (TERMINAL_SCREEN,)

    from_ = option(NAME, "Uses the terminal of this companion, instead of the latest launch's.")

    def rehearse(self, variables: Variables) -> None:
        variables.require_name(self.from_)

    def owner(self, context: Context) -> Started:
        return context.processes.named(self.from_) if self.from_ else context.processes.latest()


class OnTerminal(TerminalCheck):
    """Passes if a row of the terminal's screen matches now. Named groups become variables.

    Each row is searched without the spaces at its end, and a wide character is one character. A screen that keeps
    changing is judged after each write, for about half a second, before text counts as absent.

    Output that moves the cursor is followed at roughly a megabyte a second. If the step's time runs out first, the
    check is UNKNOWN. In a sweep, a recovery sees only the screens of its own launches.
    """

    on_terminal = argument(REGEX)
    count = option(COUNTS, "How many rows must match. Default: `1..`.", AT_LEAST_ONE)

    def rehearse(self, variables: Variables) -> None:
        super().rehearse(variables)
        variables.declare_groups(self.on_terminal)

    def judge(self, context: Context) -> str:
        """Judge the screen. If the matching rows do not decide the verdict yet, first let the app finish redrawing."""
        owner, read_at = self.owner(context), time.monotonic()
        screen = context.observers.of(Terminals).look(owner)
        limit, writes, is_current = time.monotonic() + _REPAINT_LIMIT, 0, True
        while not self._is_decisive(screen.view()):
            rests_at, last = screen.painted_at + AT_REST, screen.painted_at
            if (is_current and (owner.child.gone or read_at >= rests_at)) or (read_at > limit and writes > _FEW_WRITES):
                break
            if is_current:
                context.processes.await_news(rests_at - time.monotonic(), output=True)
            read_at = time.monotonic()
            owner.child.refresh()
            context.observers.of(Terminals).tick()
            # Look after every write. Looks at fixed intervals might all come just after the app cleared the screen.
            is_current = screen.follow(math.inf, one_write=True)
            writes += screen.painted_at > last
        screen.looked_at = time.monotonic()
        return self._verdict(screen, context)

    def _is_decisive(self, view: TerminalView) -> bool:
        """Return whether the matching rows already decide the verdict, so that no redraw needs to be awaited."""
        found = len(self._matches(view))
        return found > self.count.high or 0 < self.count.low <= found

    def follow(self, context: Context) -> Callable[[], str]:
        if self.count.low < 1:
            return super().follow(context)
        return lambda: self._verdict(context.observers.of(Terminals).look(self.owner(context)), context)

    def _matches(self, view: TerminalView) -> list[re.Match[str]]:
        return list(filter(None, map(self.on_terminal.search, view.rows)))

    def _verdict(self, screen: TerminalScreen, context: Context) -> str:
        if not screen.painted_at:
            kind = SawNothing if self.count.low < 1 else Inconclusive
            raise kind(f"{self.owner(context).label} has written nothing to its terminal")
        view = screen.view()
        matches = self._matches(view)
        if len(matches) not in self.count:
            shows = f"shows {plural(len(matches), 'row')} matching" if matches else "does not show"
            raise Failed(
                f"the terminal of {self.owner(context).label} {shows} /{clip(self.on_terminal.pattern, 120)}/",
                expected=f"{self.count} matching",
                actual=f"{len(matches)}" if matches else "none; it is blank" if view.is_blank else "none",
            )
        if matches:
            context.variables.define(matches[-1].groupdict(""))
        return clip(matches[0].string.strip(), 80) if len(matches) == 1 else plural(len(matches), "row")


class TerminalRestored(TerminalCheck):
    """Passes if line mode, echo, Ctrl-C, the main screen, the cursor and mouse reporting are as the app found them.

    It can pass only once the app has ended or is suspended. Use it after `quit`, or after an error that the app should
    handle. No app can clean up after SIGKILL.
    """

    terminal_restored = argument(FLAG, True)

    def validate(self) -> None:
        if not self.terminal_restored:
            raise ValueError("this check takes only true; for the opposite, write `not: terminal_restored`")

    def judge(self, context: Context) -> str:
        owner = self.owner(context)
        owner.child.refresh()
        # Read the process's state before the screen. Then, if the app has ended, we are sure to see its final screen.
        is_over = owner.main_ended or table.is_stopped(owner.main_pid)
        view = context.observers.of(Terminals).look(owner).view()
        changed, echo = owner.child.changed_modes, owner.child.command.echo
        left = [
            words for mode, words in _CHANGED_MODE_MESSAGES.items() if changed & mode and (mode != wire.ECHO or echo)
        ]
        left += ["it is on the alternate screen"] * view.is_alternate
        left += ["the cursor is hidden"] * view.hides_cursor
        left += ["the mouse is reported"] * view.reports_mouse
        if left:
            message = f"{owner.label} has not restored its terminal: {', '.join(left)}"
            raise Failed(message, expected="as it was found", final=owner.child.gone)
        if changed & wire.MODES_UNREADABLE:
            raise Unknown("the terminal was hung up, so its modes cannot be read")
        if not echo:
            raise Unknown(
                "cannot tell whether the app restores echo, because it was off from the start; put `echo: true` under "
                '`app`, or in Python give the app as {"command": …, "echo": True}'
            )
        if not is_over:
            raise SawNothing(f"{owner.label} still runs; put this check after it has ended or is suspended")
        return "as it was found"
