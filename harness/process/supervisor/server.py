"""The supervisor's main loop, which answers requests, copies output and reaps processes.

The supervisor notifies the harness by writing a byte to a pipe, which is called ringing the bell. The bell rings for
each exit and for each query to the terminal. For output it rings once, and not again until the harness has called
`refresh`.
"""

import marshal
import os
import pickle
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.process import fence, messages, wire
from harness.process.supervisor import killing
from harness.process.supervisor.draining import Drain
from harness.process.supervisor.family import Family
from harness.process.supervisor.spawning import Spawned, Untraceable, spawn

if TYPE_CHECKING:
    from harness.process.linux.tracing.tracer import Tracer

KILL_LIMIT = 10.0
"""The seconds to wait for killed processes to die. Only a process that is stuck in the kernel takes so long."""
_REMEMBERED_EXITS = 1000
"""How many exit statuses of orphans to keep, so that an app that forks without end cannot fill our memory."""
_MOST_UNREAD_ANSWERS = 1 << 16
"""If the app leaves this many bytes of input unread, further answers to its terminal queries are dropped."""
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1 << 10
"""The unit of `ru_maxrss`, which is bytes on macOS and kibibytes on Linux."""
_PEAK_SLACK = 2 << 20
"""A child's peak memory counts only if it is this many bytes above the supervisor's own."""


class Supervisor:
    def __init__(self, family: Family, requests: int, replies: int, bell: int) -> None:
        self._family = self._untraced_family = family
        self._tracer: Tracer | None = None
        self._fence = fence.Fence({fence.EVERYWHERE: fence.OPEN})
        self._requests, self._replies, self._bell = requests, replies, bell
        self._spawned = Spawned()
        self._drain: Drain | None = None
        self._status: int | None = None
        self._orphan_exits: dict[int, int] = {}
        self._peak_memory = 0
        self._gone = True
        self._rung = False
        """Whether the bell has rung for output since the last `refresh`."""
        self._unsent = b""
        self._next_survey = 0.0
        self._queries = self._changed_modes = 0
        self._signals, wakeup = os.pipe()
        for descriptor in (self._signals, wakeup, bell):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        try:
            while True:
                self._turn()
        except (EOFError, BrokenPipeError):
            pass  # The harness has closed its pipes, or has died.
        finally:
            self.kill(None)

    def _turn(self) -> None:
        """Wait for the next events, and handle them."""
        spawned = self._spawned
        writers = [spawned.input] if self._unsent and spawned.input is not None else []
        interval = None if self._gone else self._family.survey_interval
        ready, writable, _ = select.select([*spawned.outputs, self._signals, self._requests], writers, [], interval)
        for descriptor in ready:
            if self._drain and descriptor in spawned.outputs:
                was_lost = self._drain.lost
                if self._drain.read(descriptor):
                    self._ring_for_output()
                if self._drain.lost != was_lost:
                    self._ring(messages.RING_EXIT)
        if writable:
            self._feed(writable[0])
        if self._signals in ready:
            os.read(self._signals, 4096)
            self._reap()
        if interval and time.monotonic() > self._next_survey:
            self._family.members()
            self._reap()
            self._next_survey = time.monotonic() + interval
        if self._requests in ready:
            self._answer()
        if self._note_queries():
            self._ring(messages.RING_EXIT)

    def _note_queries(self) -> bool:
        """Update the count of the app's queries to its terminal, and return whether it has changed."""
        before, controls = self._queries, self._spawned.controls
        self._queries = controls.queries if controls else before
        return self._queries != before

    def _answer(self) -> None:
        serial, name, arguments = pickle.loads(messages.receive(self._requests))
        result = getattr(self, name)(*arguments)
        self._reap()
        if self._drain and not self._gone and self._drain.catch_up():
            self._ring_for_output()
        lost = self._drain.lost if self._drain else None
        if self._tracer and (why := self._tracer.lost or (self._tracer.loads and self._tracer.loads.lost)):
            lost = f"its trace could not be written: {why}"
        self._note_queries()
        self._note_modes()
        state = self._status, self._gone, lost, self._peak_memory, self._queries, self._changed_modes
        messages.send(self._replies, marshal.dumps((serial, result, *state)))

    def _note_modes(self) -> None:
        if self._spawned.controls:
            self._changed_modes = self._spawned.controls.changed_modes()

    def _ring(self, reason: bytes) -> None:
        try:
            os.write(self._bell, reason)
        except (BlockingIOError, BrokenPipeError):
            # If the pipe is full, the harness will wake anyway. If the harness has died, the final kill must go on.
            return

    def _ring_for_output(self) -> None:
        if not self._rung:
            self._rung = True
            self._ring(messages.RING_OUTPUT)

    def _feed(self, descriptor: int) -> None:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
        except BlockingIOError:
            return
        except OSError:
            self._unsent = b""  # The app has closed its input.

    def _reap(self) -> None:
        if self._gone:
            return
        before = self._status
        exits, has_children = self._tracer.run() if self._tracer else self._wait()
        for pid, status, peak in exits:
            self._note_exit(pid, os.waitstatus_to_exitcode(status))
            # Between fork and exec a child is a copy of the supervisor, and that memory counts towards its peak.
            if peak > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + _PEAK_SLACK // _PEAK_UNIT:
                self._peak_memory = max(self._peak_memory, peak * _PEAK_UNIT)
        if self._family.is_extinct(has_children):
            self._finish_command()
        if self._gone or self._status != before:
            self._ring(messages.RING_EXIT)

    def _wait(self) -> tuple[list[tuple[int, int, int]], bool]:
        """Reap the children that have ended.

        Return the pid, status and peak memory of each, and whether any child is left.
        """
        exits: list[tuple[int, int, int]] = []
        try:
            for _ in range(_REMEMBERED_EXITS):
                pid, status, used = os.wait4(-1, os.WNOHANG)
                if not pid:
                    break
                exits.append((pid, status, used.ru_maxrss))
            else:
                # More children may have ended. This signal makes the main loop reap again after it has answered any
                # request.
                signal.raise_signal(signal.SIGCHLD)
        except ChildProcessError:
            return exits, False
        return exits, True

    def _drain_for_tracer(self) -> None:
        if self._drain:
            self._drain.catch_up()
            self._ring_for_output()

    def _note_exit(self, pid: int, status: int) -> None:
        if pid == self._spawned.pid and self._status is None:
            self._status = status
            return
        self._orphan_exits[pid] = status
        if len(self._orphan_exits) > _REMEMBERED_EXITS:
            del self._orphan_exits[next(iter(self._orphan_exits))]

    def _finish_command(self) -> None:
        """Store the last output and close the command's files, once all its processes have ended."""
        if self._drain:
            self._drain.catch_up()
            self._drain.close()
        if self._tracer:
            self._tracer.close()
        self._note_modes()
        self._spawned.close()
        self._gone, self._unsent = True, b""

    # The methods below answer the harness's requests. Each request names the method to call.

    def confine(self, orders: messages.ConfinementOrders, peer: int | None) -> str | None:
        """Confine this supervisor and all its later commands permanently. Return None, or the reason why that failed.

        `peer` is the pid of a supervisor with the same rules. Sharing its namespace lets our commands inspect each
        other.
        """
        from harness.process.linux import confining, namespaces  # These load only on Linux.

        self._fence = fence.Fence(orders.rules)
        try:
            if orders.mechanism == fence.NAMESPACE:
                namespaces.join_mounts(peer) if peer else confining.enter_read_only_view(self._fence)
            elif orders.mechanism == fence.LANDLOCK:
                confining.enter_landlock(self._fence, has_tracer=orders.has_tracer)
        except OSError as error:
            return f"{orders.mechanism} is not available ({error.strerror})"
        return None

    def start(self, orders: messages.StartOrders) -> tuple[int, int | str]:
        """Start a command. Return STARTED and its pid, or another outcome from `messages` and the reason."""
        self._family, self._tracer = self._untraced_family, None
        orders.env.update(self._family.tag())
        try:
            os.chdir(orders.cwd)
            if orders.needs_tracer:
                from harness.process.linux.tracing.starting import start_traced  # This loads only on Linux.

                self._spawned, self._tracer = start_traced(orders, self._family, self._fence, self._drain_for_tracer)
                self._family = self._tracer
            else:
                self._spawned = spawn(orders)
        except Untraceable as error:
            return messages.CANNOT_TRACE, str(error)
        except (OSError, ValueError) as error:
            return messages.CANNOT_START, _why_not_started(error, orders.program)
        finally:
            os.chdir("/")
        self._status, self._gone, self._rung, self._orphan_exits = None, False, False, {}
        self._peak_memory = self._queries = self._changed_modes = 0
        self._drain = Drain(self._spawned, orders.journal, orders.source, orders.limit)
        if orders.recording:
            self.record(orders.recording)
        return messages.STARTED, self._spawned.pid

    def record(self, recording: messages.TraceOrders) -> None:
        if self._tracer and not self._gone:
            self._tracer.record(recording)

    def release(self, in_step: bool, read_until: float) -> float:
        return self._tracer.release(in_step, read_until) if self._tracer and not self._gone else float("inf")

    def refresh(self) -> None:
        self._rung = False

    def members(self) -> list[int]:
        self._reap()
        return [member.pid for member in self._family.members()]

    def orphan_status(self, pid: int) -> int | None:
        self._reap()
        return self._orphan_exits.get(pid)

    def send(self, data: bytes, typed: bool) -> None:
        if not typed and len(self._unsent) > _MOST_UNREAD_ANSWERS:
            return
        if controls := self._spawned.controls:
            if typed and data:
                self._note_event(wire.KEYS, data)
            controls.expect_echo(data)
        self._unsent += data
        if self._spawned.input is not None:
            self._feed(self._spawned.input)

    def resize(self, columns: int, rows: int) -> None:
        if controls := self._spawned.controls:
            self._note_event(wire.RESIZED, wire.SIZE.pack(columns, rows))
            controls.resize(columns, rows)

    def _note_event(self, stream: int, data: bytes) -> None:
        """Store an event of the terminal in the journal, after all the output that came before the event."""
        if self._drain:
            if self._drain.catch_up():
                self._ring_for_output()
            self._drain.store(stream, data)

    def signal(self, pids: list[int] | None, number: int) -> list[int]:
        choose = killing.settle_stops if number == signal.SIGCONT else killing.chosen
        members = choose(self._family, pids)
        killing.signal_each(members, number, by_group=pids is None)
        return [member.pid for member in members]

    def halt(self, pids: list[int] | None) -> list[int]:
        if pids is None and self._status is None and not self._gone:
            # Listing the processes takes time, during which the app would keep running. So first stop the command's own
            # process group, which usually contains most of the app.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._spawned.pid, signal.SIGSTOP)
        return [member.pid for member in killing.halt(self._family, pids)]

    def kill(self, pids: list[int] | None) -> list[int]:
        """Kill the given processes, or all of them, and wait until they are dead. Return the pids of any survivors."""
        deadline = time.monotonic() + KILL_LIMIT
        members = [] if self._gone else killing.halt(self._family, pids)
        if self._tracer:
            self._tracer.note_open_files(members)
        while not self._gone and (members or pids is None) and time.monotonic() < deadline:
            killing.signal_each(members, signal.SIGKILL, by_group=pids is None)
            if select.select([self._signals], [], [], 0.002)[0]:
                os.read(self._signals, 4096)
            self._reap()
            members = [] if self._gone else killing.chosen(self._family, pids)
        return [member.pid for member in members]


def _why_not_started(error: OSError | ValueError, program: str) -> str:
    if isinstance(error, FileNotFoundError) and os.path.exists(program):
        return "it is there, but its interpreter is not; check its #! line, and that it ends without a CR"
    return getattr(error, "strerror", None) or str(error)


def main(requests: int, replies: int, bell: int, portable: bool) -> None:
    """Serve the harness on these three descriptors. With `portable`, find processes with psutil alone."""
    for descriptor in (requests, replies, bell):
        os.set_inheritable(descriptor, False)
    # Only the closing of the request pipe may end the supervisor. It gets SIGHUP whenever a command's terminal closes.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGTTOU, signal.SIGTTIN, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    family: Family
    if portable:
        from harness.process.posix.family import PortableFamily

        family = PortableFamily()
    else:
        from harness.process.linux.family import LinuxFamily

        family = LinuxFamily()
    Supervisor(family, requests, replies, bell).serve()
