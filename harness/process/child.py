"""The harness's handle on one command and on every process that it led to."""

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
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    terminal: tuple[int, int] | None = None
    """Columns and rows; None for pipes."""
    echo: bool = False
    """The terminal begins with echo on."""
    interactive: bool = False
    """On pipes: keep stdin open, and join stderr to stdout so that their order holds."""
    traced: bool = False
    in_step: bool = False
    """Traced: a thread that prints is held there until `release`."""
    recording: TraceOrders | None = None
    load_list: Path | None = None
    """Where to list the files that it runs, maps and reads, if it can be traced."""
    user: User | None = None
    confinement: Confinement | None = None

    def __str__(self) -> str:
        return shlex.join(self.argv)

    def locate(self) -> str:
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
    """Where output goes: frames labelled `source`, in a file of at most `limit` bytes."""

    journal: Path
    source: int
    limit: int


class Child:
    """`status`, `gone` and `lost` are as of the last call; `refresh` is the call that only asks."""

    def __init__(self, command: Command, sink: Sink | None, ledger: Ledger | None = None) -> None:
        """With no sink it stands for a command that has ended, and starts nothing."""
        self.command = command
        self.status: int | None = None
        """Of the process launched; negative for a signal."""
        self.gone = False
        """No process is left, and all the output is in the journal."""
        self.began_at = time.monotonic()
        self.gone_at: float | None = None
        """When that was noticed."""
        self.lost: str | None = None
        self.peak_memory = 0
        """The most that any one process held, of those that have ended; 0 where that is not known."""
        self.queries = 0
        """Goes up when it asks its terminal something."""
        self.changed_modes = 0
        """Which of its terminal's modes are not as it found them."""
        self.unread = False
        """Output came since the last `refresh`."""
        self.pid = 0
        self.unwatched: str | None = None
        """Why nothing comes into its `load_list`."""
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
        self._connection, self.gone, self.lost = None, True, "the supervisor stopped answering"
        # Not yet reaped, so its pid still names our session and no other.
        for pid in [*session_members(connection.pid), connection.pid]:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        connection.close()

    def refresh(self) -> None:
        self.unread = False
        self._ask("refresh")

    def members(self) -> list[int]:
        """The living processes, parents first."""
        return [] if self.gone else self._ask("members") or []

    def orphan_status(self, pid: int) -> int | None:
        """How a process ended that had lost its parent."""
        status: int | None = self._ask("orphan_status", pid)
        return status

    def record(self, recording: TraceOrders) -> None:
        """From now on. It must have been started traced."""
        self._ask("record", recording)

    def release(self, *, in_step: bool, read_until: float) -> float:
        """Let a held thread go on, if it printed before that moment.

        Returns the moment since which nothing that printed has gone on; infinity if nothing is held.
        """
        free_until: float | None = self._ask("release", in_step, read_until)
        return float("inf") if free_until is None else free_until

    def send(self, data: bytes, *, typed: bool = True) -> None:
        """Keys; or, if not `typed`, the terminal's own answers."""
        self._ask("send", data, typed)

    def resize(self, columns: int, rows: int) -> None:
        self._ask("resize", columns, rows)

    def signal(self, number: int, pids: list[int] | None = None) -> list[int]:
        """Signal these members, or all. Returns the ones that were alive."""
        return self._ask("signal", pids, int(number)) or []

    def halt(self, pids: list[int] | None = None) -> list[int]:
        """Stop these members, or all, and wait until they are still. Returns the ones that were alive."""
        return self._ask("halt", pids) or []

    def kill(self, pids: list[int] | None = None) -> None:
        if survivors := self._ask("kill", pids):
            raise Unknown(f"SIGKILL did not end pid {some([str(pid) for pid in survivors])} of {self.command}")

    def close(self) -> None:
        """Kill what is left, and hand the supervisor on."""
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
        return self._connection.bell if self._connection else None

    def hear_bell(self) -> None:
        rings = self._connection.hear_bell() if self._connection else b""
        if rings and messages.RING_EXIT not in rings:
            self.unread = True
        else:
            self.refresh()


def why_untraceable() -> str | None:
    """None where commands can be traced."""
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
    """Sleep for at most that long: until an exit, a ring of `also`, or, if wanted, any output."""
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
