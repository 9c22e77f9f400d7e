"""The supervisor on Windows, which consists of threads in the harness and a job object for the command's processes.

It answers the same requests as the supervisor process of other systems. No separate process is needed, because Windows
itself kills the job's processes if the harness dies.
"""

import msvcrt
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

from harness.errors import Unknown
from harness.process import messages, wire
from harness.process.doorbell import Doorbell
from harness.process.host import host
from harness.process.windows import api, commands
from harness.signals import Signal

assert sys.platform == "win32"

_KILLED = 0xE0000009
"""The exit code that we give to the processes that we kill, to tell them from those that exit by themselves."""
_CREATE_SUSPENDED = 0x4
_KILL_LIMIT = 10.0
"""The seconds to wait for killed processes to end, as on other systems."""
_POLL = 0.002
"""The seconds between checks for output and exits. Windows cannot wait for data on an anonymous pipe."""
_CHUNK = 1 << 16


class JobSupervisor:
    portable = True

    def __init__(self) -> None:
        self.pid = 0
        self._job, self._doorbell = api.Job(), Doorbell()
        self.bell = self._doorbell.descriptor
        self._lock = threading.RLock()
        self._processes: dict[int, api.ProcessHandle] = {}
        """The handles of the command's processes that are not yet known to have ended, by pid."""
        self._exits: dict[int, int] = {}
        self._stopped: set[int] = set()
        self._outputs: dict[IO[bytes], int] = {}
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._launched = 0
        self._gone, self._rung, self._closed = True, False, False
        self._lost: str | None = None

    def ask(self, name: str, *arguments: object) -> list[Any]:
        with self._lock:
            if not hasattr(self, name):
                raise Unknown(f"Windows has nothing like {name!r} for a running command")
            result = getattr(self, name)(*arguments)
            self._look()
            return [result, self._exits.get(self._launched), self._gone, self._lost, 0, 0, 0]

    def hear_bell(self) -> bytes:
        return self._doorbell.hear()

    def is_usable(self) -> bool:
        return False

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._job.close()
                self._finish_command()
                self._doorbell.close()

    abandon = close

    def _follow(self) -> None:
        while not self._gone:
            with self._lock:
                had_output = self._look()
            time.sleep(0 if had_output else _POLL)

    def _look(self) -> bool:
        """Note which processes have ended, and copy all the output so far. Return whether there was any output."""
        if self._gone:
            return False
        had_status, living = self._launched in self._exits, self.members()
        found = [self._drain(pipe) for pipe in list(self._outputs)]
        if not living:
            self._finish_command()
        if self._gone or had_status != (self._launched in self._exits):
            self._doorbell.ring(messages.RING_EXIT)
        return any(found)

    def _drain(self, pipe: IO[bytes]) -> bool:
        try:
            waiting = api.bytes_waiting(msvcrt.get_osfhandle(pipe.fileno()))
        except OSError:
            waiting = 0
        if waiting and (data := os.read(pipe.fileno(), waiting)) and not self._lost:
            try:
                if wire.append_frame(self._journal, self._source, self._outputs[pipe], data) > self._limit:
                    self._lost = f"it passed the limit of {self._limit >> 20:,}MiB"
            except OSError as error:
                self._lost = error.strerror
            if self._lost or not self._rung:
                self._rung = True
                self._doorbell.ring(messages.RING_EXIT if self._lost else messages.RING_OUTPUT)
        return bool(waiting)

    def _feed(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # An error means that the app has closed its input.
            for data in iter(self._input.get, b""):
                pipe.write(data)

    def _finish_command(self) -> None:
        if not self._gone:
            self._gone = True
            self._input.put(b"")
            os.close(self._journal)
            for each in (*self._outputs, *self._processes.values()):
                each.close()
            self._processes.clear()

    # The methods below answer the harness's requests. Each request names the method to call.

    def start(self, orders: messages.StartOrders) -> tuple[int, int | str]:
        """Start the command suspended, and resume it once it is in the job, so that it cannot start a child outside."""
        try:
            launched = subprocess.Popen(
                commands.command_line(
                    os.path.normpath(orders.program), orders.argv[1:], os.environ.get("COMSPEC", "cmd.exe")
                ),
                cwd=orders.cwd,
                # A pipe stands in for the terminal here, and Python would buffer its output to a pipe.
                env={"PYTHONUNBUFFERED": "1", **orders.env} if orders.terminal else orders.env,
                bufsize=0,
                stdin=subprocess.PIPE if orders.interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if orders.interactive else subprocess.PIPE,
                creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
        except (OSError, ValueError) as error:
            return messages.CANNOT_START, getattr(error, "strerror", None) or str(error)
        try:
            self._job.add(process := api.ProcessHandle(launched.pid))
        except OSError as error:
            launched.kill()
            return messages.CANNOT_START, f"it cannot be put in a job object: {error.strerror}"
        launched.returncode = 0  # The job owns the process from here on, so Popen need not wait for it.
        self._launched, self._processes[launched.pid], self._gone = launched.pid, process, False
        streams = ((launched.stdout, wire.STDOUT), (launched.stderr, wire.STDERR))
        self._outputs = {pipe: stream for pipe, stream in streams if pipe}
        self._source, self._limit = orders.source, orders.limit
        self._journal = host.open_file(orders.journal, os.O_WRONLY | os.O_APPEND)
        process.resume()
        threading.Thread(target=self._follow, daemon=True).start()
        if launched.stdin:
            threading.Thread(target=self._feed, args=[launched.stdin], daemon=True).start()
        return messages.STARTED, launched.pid

    def refresh(self) -> None:
        self._rung = False

    def members(self) -> list[int]:
        """Return the pids of the living processes in the order in which they were first seen, so parents come first."""
        while not self._gone:
            for pid in self._job.pids():
                if pid not in self._processes:
                    self._adopt(pid)
            ended = {pid: code for pid, each in self._processes.items() if (code := each.status()) is not None}
            for pid, code in ended.items():
                self._exits[pid] = -Signal.SIGKILL if code == _KILLED else code
                self._processes.pop(pid).close()
                self._stopped.discard(pid)
            # A process that ended may have started another after we listed the job, so list again until none has ended.
            if not ended:
                break
        return list(self._processes)

    def _adopt(self, pid: int) -> None:
        with suppress(OSError):  # An error means that the process has ended.
            process = api.ProcessHandle(pid)
            # Check the job again, because an unrelated process may have been given the pid since the listing.
            if self._job.holds(process) and process.status() is None:
                self._processes[pid] = process
            else:
                process.close()

    def orphan_status(self, pid: int) -> int | None:
        self.members()
        return self._exits.get(pid)

    def send(self, data: bytes, typed: bool) -> None:
        if data:
            self._input.put(data)

    def _chosen(self, pids: list[int] | None) -> list[int]:
        return [pid for pid in self.members() if pids is None or pid in pids]

    def signal(self, pids: list[int] | None, number: int) -> list[int]:
        chosen = self._chosen(pids)
        if number == Signal.SIGSTOP:
            self.halt(pids)
        elif number == Signal.SIGKILL:
            self.kill(pids)
        elif number == Signal.SIGCONT:
            for pid in self._stopped.intersection(chosen):
                self._stopped.remove(pid)
                self._processes[pid].resume()
        elif chosen and not [pid for pid in chosen if api.close_windows(pid)]:
            # This fails if we share no console with the app. The step then reaches its time limit.
            with suppress(OSError):
                os.kill(self._launched, signal.CTRL_BREAK_EVENT)
        return chosen

    def halt(self, pids: list[int] | None) -> list[int]:
        while running := [pid for pid in self._chosen(pids) if pid not in self._stopped]:
            for pid in running:
                self._stopped.add(pid)
                self._processes[pid].suspend()
        return self._chosen(pids)

    def kill(self, pids: list[int] | None) -> list[int]:
        """Suspend the processes, so that none can react to another's death, and then kill them.

        Return the pids of any survivors.
        """
        chosen, deadline = self.halt(pids), time.monotonic() + _KILL_LIMIT
        if pids is None and not self._gone:
            self._job.terminate(_KILLED)
        for pid in chosen:
            self._processes[pid].terminate(_KILLED)
        for pid in chosen:
            self._processes[pid].status(max(deadline - time.monotonic(), 0))
        return self._chosen(pids)
