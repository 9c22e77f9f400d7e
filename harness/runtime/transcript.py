"""Prepares the run's output for people: the last lines before a failure, and a log file of limited size."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import count, islice

from harness.process import wire
from harness.record import secrets
from harness.runtime.context import Context
from harness.runtime.journal.file import LineReader, Printed
from harness.runtime.processes import Role
from harness.wording import clip

LAST_LINES = 15
"""The number of lines shown with a failure, chosen so that they fit on one screen with the message."""
_LOG_HALF = 1 << 20
_LOG_HALF_LINES = 20_000
"""The log keeps at most this many lines, and `_LOG_HALF` bytes, from each end of the output."""
_LAST_LINES_WINDOW = 1 << 16
"""The number of bytes at the end of the journal that are searched for the last lines."""
_NOT_WORTH_A_LINE = re.compile(
    r"\s+at .*\bnode:(internal|electron)/|"
    r"\s*$|\[[\d:/.]+:ERROR:(dbus/)?(bus|object_proxy)\.cc\b|Electron Security Warning"
)
"""Matches the lines that are left out of a failure's last lines, though the log keeps them.

They are Node's own stack frames, blank lines, Chromium's complaints that a CI machine has no D-Bus, and the security
advice that Electron prints for every app that is not packaged.
"""
_CHROMIUMS_OWN = re.compile(r"\[[\d:/.]+:(VERBOSE\d|INFO|WARNING|ERROR):|DevTools listening on |libva error:")
"""Matches the lines that Chromium and its video library log for a healthy app too. A FATAL line is not among them."""
_NAMES_AN_ERROR = re.compile(r"(?i)(error|exception)\b|\b(fatal|panic(ked)?|failed|cannot)\b")
"""Matches a line that is preferred as the last error. These words choose what is quoted, and never a verdict."""


def _between(context: Context, start: int, end: int, sources: Collection[int] | None = None) -> Iterator[Printed]:
    reader = LineReader(context.output.journal, start, sources)
    yield from reader.read(end)
    yield from reader.unfinished()


def _note_wrapped_secrets(context: Context, start: int, end: int) -> None:
    """Find the secrets that a process broke into lines in this part of the output, and make each piece a secret."""
    streams: dict[object, list[str]] = defaultdict(list)
    for printed in _between(context, start, end):
        streams[printed.source, printed.stream].extend(printed.lines)
    masker = context.evidence.masker()
    for lines in streams.values():
        context.variables.secrets.update(masker.pieces_in(lines))


def last_lines(context: Context, sources: Collection[int] | None = None, most: int = LAST_LINES) -> list[str]:
    """Return the last lines of output, with secrets masked.

    A line from a command or a companion is prefixed with its name, unless `sources` selects the processes.
    Companions get more than a third of the lines only if the other processes leave room.
    """
    journal = context.output.journal
    end = journal.now()
    start = journal.rewind(end, _LAST_LINES_WINDOW)
    _note_wrapped_secrets(context, start, end)
    masker = context.evidence.masker()
    own: deque[tuple[int, str]] = deque(maxlen=most)
    companions: deque[tuple[int, str]] = deque(maxlen=most)
    order = count()
    for printed in _between(context, start, end, sources):
        started = context.processes.all[printed.source - 1]
        prefix = "" if sources or started.role is Role.APP else f"[{started.name or started.role}] "
        worthy = [line for line in printed.lines if not _NOT_WORTH_A_LINE.match(line)]
        kept = companions if started.role is Role.COMPANION else own
        kept.extend((next(order), prefix + clip(masker.text(line))) for line in worthy[-most:])
    share = max(most // 3, most - len(own))
    return [line for _, line in sorted([*own, *islice(reversed(companions), share)])[-most:]]


def last_error(context: Context, sources: Collection[int] | None = None) -> str | None:
    """Return the line that best says what went wrong in the app or in a process that it started, with secrets masked.

    That is the last line that names an error, or else the last line on standard error. A launch has its two streams
    merged, so there any line counts that follows Chromium's start; the earlier ones are its launcher's. Indented lines,
    such as those of a stack, are passed over. So are Chromium's own log and the pages' consoles.
    """
    journal, lines, has_started = context.output.journal, [], False
    end = journal.now()
    for printed in _between(context, journal.rewind(end, _LAST_LINES_WINDOW), end, sources):
        for line in printed.lines if printed.stream != wire.CONSOLE else ():
            has_started |= line.startswith("DevTools listening on ")
            lines.append((line, has_started or printed.stream == wire.STDERR))
    return error_among(context, lines)


def error_among(context: Context, lines: Iterable[tuple[str, bool]]) -> str | None:
    """Return the last line that names an error. If none does, return the last line that is paired with True."""
    named = other = None
    for line, may_be_error in lines:
        if line[:1].strip() and not _CHROMIUMS_OWN.match(line):
            named = line if _NAMES_AN_ERROR.search(line) else named
            other = line if may_be_error else other
    return clip(context.evidence.masker().text(found)) if (found := named or other) else None


def _log_lines(context: Context, start: int, end: int) -> Iterator[str]:
    for printed in _between(context, start, end):
        started = context.processes.all[printed.source - 1]
        prefix = f"{context.clock.offset(printed.time):9.3f} {started.name or f'{started.role} {started.source}'} | "
        yield from (f"{prefix}{line}\n" for line in printed.lines)


def save_log(context: Context) -> None:
    """Attach the run's output as `output.log`. If the output is long, only its beginning and end are kept."""
    journal = context.output.journal
    end = journal.now()
    tail = journal.rewind(end, _LOG_HALF)
    head = next((frame.end for frame in journal.frames(0, tail) if frame.end > _LOG_HALF), tail)
    for start, stop in [(0, end)] if head == tail else [(0, head), (tail, end)]:
        _note_wrapped_secrets(context, start, stop)
    lines = _log_lines(context, 0, end if head == tail else head)
    first = list(islice(lines, _LOG_HALF_LINES))
    rest = lines if head == tail else _log_lines(context, tail, end)
    last = deque(rest, maxlen=_LOG_HALF_LINES)
    gap = ["[some output is left out here]\n"] if head != tail or len(last) == _LOG_HALF_LINES else []
    if first or last:
        text = "".join([*first, *gap, *last])
        context.variables.secrets.update(filter(secrets.is_distinctive, secrets.of_output(text)))
        path = context.evidence.attach("log", "Output", "output.log")
        path.write_text(context.evidence.masker().text(text), encoding="utf-8")
