"""Describes a command, and lets the harness start and control it together with every process that it starts."""

import os
import shlex
import shutil
import signal
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import Misuse, Unknown
from harness.process import messages, pool
from harness.process.confinement import Confinement
from harness.process.doorbell import Doorbell
from harness.process.host import host
from harness.process.interrupts import shielded
from harness.process.ledger import Ledger
from harness.process.messages import StartOrders, TraceOrders
from harness.process.table import session_members
from harness.process.users import User
from harness.wording import some


@dataclass(frozen=True)
class Command:
    """A program to run, and the conditions to run it under."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    terminal: tuple[int, int] | None = None
    """The columns and rows of the command's terminal, or None to connect the command to pipes."""
    echo: bool = False
    """Whether the terminal starts with echo switched on."""
    interactive: bool = False
    """Whether to keep stdin open and send stderr to stdout, so that their order is kept. Applies only to pipes."""
    traced: bool = False
    """Whether to run the command under the tracer, so that its changes to files can be recorded."""
    in_step: bool = False
    """Whether the tracer pauses the command after each print, until `Child.release` is called."""
    recording: TraceOrders | None = None
    load_list: Path | None = None
    """A file in which to list the files that the command executes, maps and reads, if tracing is possible."""
    is_watched_closely: bool = False
    """Whether `load_list` also lists the paths that each process looks up, its programs, output and exit status."""
    user: User | None = None
    confinement: Confinement | None = None

    def __str__(self) -> str:
        return shlex.join(self.argv)

    def locate(self) -> str:
        """Return the path of the program. Raise Misuse if it is not on PATH, or if the working folder is missing."""
        name = self.argv[0]
        if not self.cwd.is_dir():
            raise Misuse(f"cannot start {name!r}: there is no folder {self.cwd}")
        if os.path.dirname(name):
            return str(self.cwd / name)
        found = shutil.which(name, path=self.env.get("PATH", os.defpath))
        if not found:
            raise missing_program(name)
        return os.path.abspath(found)


def missing_program(name: str) -> Misuse:
    return Misuse(f"missing program: {name!r} is not on PATH; install it, or give its path")


def _untraceable(why: str) -> Unknown:
    return Unknown(
        f"exact markers must trace the app, and cannot here: {why}. "
        "In their place, use `run --repeat N` with a random `sleep` before the crash",
        actual=why,
    )


@dataclass(frozen=True)
class Sink:
    """Says where a command's output is stored: in the file `journal`, as frames that are labelled with `source`.

    Further output is discarded once the file holds `limit` bytes.
    """

    journal: Path
    source: int
    limit: int


class Child:
    """A command that was started, with all its descendants, which are called its members.

    Attributes such as `status`, `gone` and `lost` are updated by each request to the supervisor. Call `refresh` to
    update them without doing anything else.
    """

    def __init__(self, command: Command, sink: Sink | None, ledger: Ledger | None = None) -> None:
        """Start the command. If `sink` is None, start nothing, and behave like a command that has already ended."""
        self.command = command
        self.status: int | None = None
        """The exit status of the first process, or None while it runs. A negative status is a signal's number."""
        self.gone = False
        """Whether every process has ended, and all the output is in the journal."""
        self.began_at = time.monotonic()
        self.gone_at: float | None = None
        """The monotonic time at which the harness noticed that every process had ended."""
        self.lost: str | None = None
        """The reason why some of the output or of the trace was not stored, or None if all of it was."""
        self.peak_memory = 0
        """The highest memory use in bytes of any process that has ended, or 0 if that is not known."""
        self.queries = 0
        """A count that rises whenever the command sends its terminal a query, such as for the cursor's position."""
        self.changed_modes = 0
        """The terminal modes that the command has changed, as flags from `wire`."""
        self.unread = False
        """Whether new output has arrived since the last `refresh`."""
        self.pid = 0
        self.unwatched: str | None = None
        """The reason why the command's loaded files cannot be listed in `load_list`, or None if they can."""
        self._lock = threading.RLock()
        self._connection: pool.SupervisorLink | None = None
        if not sink:
            self.gone, self.gone_at = True, self.began_at
            return
        program = command.locate()
        if host.is_portable():
            self.unwatched = "only Linux has the tracer"
            if command.traced:
                raise _untraceable(self.unwatched)
        confinement = command.confinement
        guard = confinement.guard_orders(is_traced=command.traced) if confinement else None
        self._connection = pool.take(confinement.orders if confinement else None)
        if ledger and self._connection.pid:
            ledger.note_supervisor(self._connection.pid)
        orders = StartOrders(
            program=program,
            argv=list(command.argv),
            cwd=str(command.cwd),
            env={**command.env, "PWD": str(command.cwd)},
            terminal=command.terminal,
            echo=command.echo,
            interactive=command.interactive,
            user=command.user,
            journal=str(sink.journal),
            source=sink.source,
            limit=sink.limit,
            traced=command.traced,
            in_step=command.traced and command.in_step,
            recording=command.recording if command.traced else None,
            load_list=str(command.load_list) if command.load_list and not self.unwatched else None,
            guard=guard,
            is_watched_closely=command.is_watched_closely,
        )
        answer, detail = self._ask("start", orders)
        if answer == messages.CANNOT_TRACE and not (command.traced or guard):
            # Only the list of loaded files needed the tracer, and the command can run without that list.
            self.unwatched = detail
            answer, detail = self._ask("start", orders._replace(load_list=None))
        if answer != messages.STARTED:
            self.close()
            if answer == messages.CANNOT_TRACE:
                raise _untraceable(detail)
            as_user = f" as {command.user.name}" if command.user else ""
            raise Misuse(f"cannot start {command.argv[0]!r}{as_user}: {detail}")
        self.pid = detail

    def _ask(self, name: str, *arguments: object) -> Any:
        with self._lock:
            if self._connection is None:
                return None
            try:
                result, *state = self._connection.ask(name, *arguments)
                self.status, self.gone, self.lost, self.peak_memory, self.queries, self.changed_modes = state
            except Unknown:
                self._lose_supervisor(self._connection)
                raise
            finally:
                if self.gone and self.gone_at is None:
                    self.gone_at = time.monotonic()
            return result

    def _lose_supervisor(self, connection: pool.SupervisorLink) -> None:
        """Kill a supervisor that no longer answers, and every process in its session."""
        self._connection, self.gone, self.lost = None, True, "the supervisor stopped answering"
        # We have not reaped the supervisor, so its pid cannot have been reused as the id of another session.
        for pid in [*session_members(connection.pid), connection.pid]:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        connection.close()

    def refresh(self) -> None:
        self.unread = False
        self._ask("refresh")

    def members(self) -> list[int]:
        """Return the pids of the command's living processes, parents first."""
        return [] if self.gone else self._ask("members") or []

    def orphan_status(self, pid: int) -> int | None:
        """Return the exit status of a process that outlived its parent, or None if that is not known."""
        status: int | None = self._ask("orphan_status", pid)
        return status

    def record(self, recording: TraceOrders) -> None:
        """Begin to record the command's changes to files. The command must have been started with `traced`."""
        self._ask("record", recording)

    def release(self, *, in_step: bool, read_until: float) -> float:
        """Resume the thread that was paused after it printed output, if it printed before the time `read_until`.

        `in_step` says whether to go on pausing the command each time that it prints. Return the time of the last output
        after which the command was allowed to continue, or infinity if no thread is paused or printing.
        """
        free_until: float | None = self._ask("release", in_step, read_until)
        return float("inf") if free_until is None else free_until

    def send(self, data: bytes, *, typed: bool = True) -> None:
        """Write to the command's input. Pass `typed=False` for a terminal's answer, which is not a key press."""
        self._ask("send", data, typed)

    def resize(self, columns: int, rows: int) -> None:
        self._ask("resize", columns, rows)

    def signal(self, number: int, pids: list[int] | None = None) -> list[int]:
        """Send a signal to the given members, or to all of them. Return the pids of those that were alive."""
        return self._ask("signal", pids, int(number)) or []

    def halt(self, pids: list[int] | None = None) -> list[int]:
        """Stop the given members, or all of them, and wait until they have stopped. Return those that were alive."""
        return self._ask("halt", pids) or []

    def kill(self, pids: list[int] | None = None) -> None:
        """Kill the given members, or all of them, so that none can clean up. Raise Unknown if one survives."""
        if survivors := self._ask("kill", pids):
            raise Unknown(f"SIGKILL did not end pid {some([str(pid) for pid in survivors])} of {self.command}")

    def close(self) -> None:
        """Kill the remaining processes, and return the supervisor to the pool."""
        with shielded(), self._lock:
            try:
                if not self.gone:
                    self.kill()
            finally:
                connection, self._connection = self._connection, None
                if connection and self.gone:
                    pool.give_back(connection)
                elif connection:
                    connection.abandon()

    @property
    def bell(self) -> int | None:
        """The file descriptor that becomes readable when the command prints output or its state changes."""
        return self._connection.bell if self._connection else None

    def hear_bell(self) -> None:
        """Read the supervisor's notifications. Set `unread` if they only announce output; otherwise call `refresh`."""
        rings = self._connection.hear_bell() if self._connection else b""
        if rings and messages.RING_EXIT not in rings:
            self.unread = True
        else:
            self.refresh()


def why_untraceable() -> str | None:
    """Return the reason why commands cannot be traced on this machine, or None if they can."""
    return "only Linux has the tracer" if host.is_portable() else _try_tracing()


@cache
def _try_tracing() -> str | None:
    command = Command(["/bin/sh", "-c", ":"], Path("/"), {}, traced=True)
    try:
        Child(command, Sink(Path(os.devnull), 1, 0)).close()
    except Unknown as refusal:
        return refusal.actual or refusal.message
    return None


def await_news(children: Iterable[Child], seconds: float, *, output: bool, also: Doorbell | None = None) -> None:
    """Wait for at most `seconds`, until a command prints or changes its state, or another thread rings `also`.

    With `output`, also return at once if there is unread output, and mark that output as read.
    """
    bells = {child.bell: child for child in children if child.bell is not None}
    if not (output and any(child.unread for child in bells.values())):
        for descriptor in host.await_readable([*bells, also.descriptor] if also else [*bells], max(seconds, 0)):
            if descriptor in bells:
                bells[descriptor].hear_bell()
            elif also:
                also.hear()
    for child in bells.values():
        if output and child.unread:
            child.refresh()
