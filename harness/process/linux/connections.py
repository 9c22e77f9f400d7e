"""Lists the socket addresses that this process and its descendants connect or send to, or bind.

A seccomp filter makes each such call wait until a thread of ours has read its address. No other call is slowed down,
and no tracer is needed. This takes Linux 5.5 or later.
"""

import fcntl
import struct
from contextlib import suppress

from harness.process.linux.background import start_thread
from harness.process.linux.tracing import peers, seccomp, syscalls
from harness.process.system import Connections

# From linux/seccomp.h.
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTICE = struct.Struct("=QIIiIQ6Q")
"""`struct seccomp_notif`: an id, the thread, flags, and the call's number, architecture, address and arguments."""
_ANSWER = struct.Struct("=QqiI")
"""`struct seccomp_notif_resp`: the id, a result, an error and flags."""
_ONLY_WITH_ADDRESS = {"sendto": (5, [(seccomp.IF_ANY, 0xFFFFFFFF)])}
_NEVER_SHARED = ("/", "0 ", "@/tmp/.X11-unix/", "@crash-harness-")
"""The prefixes of addresses over which two of a sweep's workers cannot conflict.

They stand for a socket file, port 0 (any free port), and a run's own X display and D-Bus bus.
"""


def watch_connections() -> Connections:
    """Start to list addresses, for the rest of this process's life. Raise OSError if the kernel does not allow it."""
    listener = seccomp.install_listener(["connect", "sendto", "sendmsg", "sendmmsg", "bind"], _ONLY_WITH_ADDRESS)
    # Test whether the kernel supports `_CONTINUE`, by answering a notification that does not exist. A new kernel
    # reports the unknown id as FileNotFoundError. An old one rejects the flag first, and that error is raised.
    with suppress(FileNotFoundError):
        _let_go(listener, 0)
    found = Connections()
    start_thread(lambda: _serve(listener, found))
    return found


def _let_go(listener: int, notice: int) -> None:
    fcntl.ioctl(listener, _SEND, _ANSWER.pack(notice, 0, 0, _CONTINUE))


def _serve(listener: int, found: Connections) -> None:
    while True:
        # A signal has interrupted the system call that the notification was about.
        with suppress(FileNotFoundError, InterruptedError):
            fcntl.ioctl(listener, _RECEIVE, received := bytearray(_NOTICE.size))
            notice, thread, _, number, architecture, _, *arguments = _NOTICE.unpack(received)
            name = syscalls.NAMES.get(number) if architecture == syscalls.ARCHITECTURE else None
            try:
                _note(thread, name, arguments, found)
            except OSError as error:
                found.has_unread |= isinstance(error, PermissionError)
            _let_go(listener, notice)


def _note(thread: int, name: str | None, arguments: list[int], found: Connections) -> None:
    if not name:
        found.has_unread = True
    elif name != "bind":
        found.called.update(peers.called(thread, name, arguments))
    elif address := peers.address(thread, *arguments[1:3]):
        found.has_listened |= not address.startswith(_NEVER_SHARED)
