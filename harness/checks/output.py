"""The `output` check looks for text that was printed."""

import math
import re
import time
from collections.abc import Callable

from harness.checks.base import Check
from harness.errors import Failed, Unknown
from harness.runtime.context import Context
from harness.runtime.processes import Started
from harness.signals import show_status
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, NAME, REGEX
from harness.syntax.variables import Variables
from harness.units import AT_LEAST_ONE
from harness.wording import clip, plural

_SEARCH_SLICE = 0.1
"""One attempt of `wait` searches the output for at most this many seconds."""
_BACKLOG_GRACE = 2.0
"""At the deadline, the search gets this many more seconds to read the output that has already arrived."""


class Output(Check):
    """Passes if the latest launch printed a matching line on its terminal, in its `logs` or on a page's console.

    Named groups become variables. `wait` searches on from the match of the previous `wait`; other steps search all of
    the launch's output.
    """

    reads_output = True

    output = argument(REGEX)
    from_ = option(NAME, "Reads the output of the command or companion with this name instead.")
    count = option(COUNTS, "How many lines must match. Default: `1..`.", AT_LEAST_ONE)

    def rehearse(self, variables: Variables) -> None:
        variables.declare_groups(self.output)
        variables.require_name(self.from_)

    @property
    def holds_of_an_idle_app(self) -> bool:
        return 0 in self.count

    def _source(self, context: Context) -> Started:
        return context.processes.named(self.from_) if self.from_ else context.processes.latest()

    def judge(self, context: Context) -> str:
        source, count, last = self._source(context), 0, None
        for printed in context.output.printed(source, unfinished=True):
            for last in filter(None, map(self.output.search, printed.lines)):  # noqa: B007
                count += 1
        # Unread output could only raise the count, so it matters only if more matches could change the verdict.
        if count < self.count.low or count <= self.count.high < math.inf:
            context.output.require_all_read([source], self.output.pattern)
        if count not in self.count:
            raise self._failure(source, count, last)
        if last:
            context.variables.define(last.groupdict(""))
        return clip(last.string, 80) if last and count == 1 else plural(count, "line")

    def follow(self, context: Context) -> Callable[[], str]:
        if self.count.low < 1:
            return super().follow(context)
        source, count = self._source(context), 0
        last: re.Match[str] | None = None

        def look_on(may_linger: bool = True) -> str:
            nonlocal count, last
            ended, end, now = source.child.gone, context.output.end(), time.monotonic()
            # Search in short slices, so that `wait` stays responsive under a flood of output. The search at the
            # deadline gets more time, because it must read everything.
            is_last = now >= context.clock.deadline
            until = now + (_BACKLOG_GRACE if is_last else _SEARCH_SLICE)
            while count < self.count.low:
                found = source.cursor.find(self.output, end, until, ended=ended, whole_line=self.count.low > 1)
                if not found:
                    break
                count, last = count + 1, found
            if last and count >= self.count.low:
                context.variables.define(last.groupdict(""))
                context.evidence.event("marker", clip(last.string, 120), source.cursor.matched_at)
                return ""
            if source.cursor.position < end:
                context.processes.wake()
                raise Unknown(f"{source.label} printed faster than its output could be searched", final=is_last)
            # An unfinished line arrived before the deadline, so wait to see whether more of it comes.
            if is_last and may_linger and source.cursor.settles_at > now:
                time.sleep(max(source.cursor.settles_at - time.monotonic(), 0))
                source.child.refresh()
                return look_on(may_linger=False)
            context.output.end([source])
            if ended or is_last:
                context.output.require_all_read([source], self.output.pattern)
            raise self._failure(source, count, last, final=ended)

        return look_on

    def _failure(self, source: Started, count: int, last: re.Match[str] | None, *, final: bool = False) -> Failed:
        pattern = clip(self.output.pattern, 120)
        status = source.main_status
        ending = f" (it {show_status(status)})" if final and status is not None else ""
        what = f"printed {plural(count, 'line')} matching" if count else "did not print"
        return Failed(
            f"{source.label} {what} /{pattern}/{ending}",
            expected=f"{self.count} matching",
            actual=f"{count}, the last: {clip(last.string)}" if last else "none",
            final=final or count > self.count.high,
        )
