"""Starts supervisors, and keeps idle ones for reuse, because starting Python takes longer than most commands do."""

import atexit
import marshal
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from harness.errors import Unknown
from harness.process import messages
from harness.process.host import host
from harness.process.interrupts import shielded
from harness.process.messages import ConfinementOrders

if sys.platform == "win32":
    from harness.process.windows.supervisor import JobSupervisor

REPLY_LIMIT = 30.0
"""The seconds to wait for a supervisor's reply. Its slowest request, a kill, takes at most half as long."""
_MOST_IDLE = 4
"""How many idle supervisors to keep. A run seldom has more commands than this at one time."""
_PACKAGE_PARENT = str(Path(__file__).parents[2])
_BOOT = """\
import sys; sys.path += sys.argv[5:]
from harness.process.supervisor.server import main
main(*map(int, sys.argv[1:5]))"""


class SupervisorLink:
    """Starts one supervisor process and holds the pipes to it. Any thread may send it requests."""

    def __init__(self) -> None:
        self.portable = host.is_portable()
        self.confinement: ConfinementOrders | None = None
        self._lock = threading.Lock()
        self._serial = 0
        self._closed = False
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self.bell, their_bell = os.pipe()
        os.set_blocking(self.bell, False)
        theirs = (their_requests, their_replies, their_bell)
        arguments = [*map(str, theirs), str(int(self.portable)), _PACKAGE_PARENT, *filter(None, sys.path)]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _BOOT, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            cwd="/",
            pass_fds=theirs,
            start_new_session=True,
        )
        self.pid = self._process.pid
        for descriptor in theirs:
            os.close(descriptor)
        self._reply_ready = select.poll()
        self._reply_ready.register(self._replies, select.POLLIN)
        _open.add(self)

    def ask(self, name: str, *arguments: object) -> list[Any]:
        """Call the supervisor's method `name`. Return a list of its result, followed by the state of the command."""
        with shielded(), self._lock:
            self._serial += 1
            with suppress(EOFError, BrokenPipeError):
                messages.send(self._requests, pickle.dumps((self._serial, name, arguments)))
                while self._await_reply():
                    serial, *reply = marshal.loads(messages.receive(self._replies))
                    # A reply with another number belongs to an earlier request that was interrupted.
                    if serial == self._serial:
                        return list(reply)
        raise Unknown(f"the supervisor (pid {self.pid}) stopped answering, so the app can no longer be observed")

    def _await_reply(self) -> bool:
        for _ in range(int(REPLY_LIMIT)):
            if self._reply_ready.poll(1000):
                return True
            # The supervisor is the app's parent process, and the app may have sent it SIGSTOP.
            self._process.send_signal(signal.SIGCONT)
        return False

    def abandon(self) -> None:
        """Close the pipes without waiting. The supervisor then kills the remaining processes and exits."""
        _open.discard(self)
        if not self._closed:
            self._closed = True
            for descriptor in (self._requests, self._replies, self.bell):
                os.close(descriptor)

    def close(self) -> None:
        self.abandon()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(REPLY_LIMIT)

    def hear_bell(self) -> bytes:
        return os.read(self.bell, 4096)

    def is_usable(self) -> bool:
        return self.portable == host.is_portable() and self._process.poll() is None


_open: set[SupervisorLink] = set()
_idle: list[SupervisorLink] = []


def take(confinement: ConfinementOrders | None = None) -> SupervisorLink:
    """Return a supervisor process for one command, with its writes restricted as `confinement` says.

    Raise Unknown if the restriction cannot be applied.
    """
    if sys.platform == "win32":
        return cast(SupervisorLink, JobSupervisor())
    with shielded():
        # Prefer a supervisor that already has this confinement. Otherwise take an unconfined one, and confine it.
        fitting = [each for each in reversed(_idle) if each.confinement is confinement or not each.confinement]
        for connection in sorted(fitting, key=lambda each: not each.confinement):
            _idle.remove(connection)
            if connection.is_usable():
                break
            connection.close()
        else:
            connection = SupervisorLink()
        if confinement and not connection.confinement:
            peer = next((each.pid for each in _open if each.confinement is confinement and each.is_usable()), None)
            if refusal := connection.ask("confine", confinement, peer)[0]:
                connection.close()
                raise Unknown(refusal)
            connection.confinement = confinement
        return connection


def give_back(connection: SupervisorLink) -> None:
    """Keep a supervisor for reuse, or end it. All the processes of its command must have ended."""
    # A supervisor's session needs a new terminal for each command, which is known to work only on Linux.
    if connection.portable or len(_idle) >= _MOST_IDLE:
        connection.close()
    else:
        _idle.append(connection)


def close_idle() -> None:
    while _idle:
        _idle.pop().close()


@atexit.register
def close_all() -> None:
    _idle.clear()
    connections = list(_open)
    for connection in connections:
        connection.abandon()
    for connection in connections:
        connection.close()


def _disown() -> None:
    """Close the supervisors' pipes in a forked child.

    A supervisor notices the harness's death when its pipe closes, which cannot happen while a child has a copy open.
    """
    _idle.clear()
    for connection in list(_open):
        connection.abandon()


if host.can_fork:
    os.register_at_fork(after_in_child=_disown)
