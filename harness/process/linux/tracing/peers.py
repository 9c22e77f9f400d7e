"""Reads the socket addresses that a traced command connects or sends to.

They matter because a server that the command did not start could read the sandbox on the command's behalf.
"""

import os
import struct
import sys

from harness.process.linux.tracing import ptrace

_UNIX, _INTERNET, _INTERNET6 = 1, 2, 10
"""The address families, from sys/socket.h."""
_NAME_OF_MESSAGE = struct.Struct("=QI")
"""The start of `struct msghdr`: a pointer to the address, and the address's length."""
_MESSAGE_SIZE, _MOST_MESSAGES = 64, 1024
"""The size of `struct mmsghdr`, and the most messages that the kernel takes in one `sendmmsg`."""


def called(thread: int, name: str, arguments: list[int]) -> list[str]:
    """Return the addresses that a call of `connect`, `sendto`, `sendmsg` or `sendmmsg` names."""
    if name == "connect":
        places = [(arguments[1], arguments[2])]
    elif name == "sendto":
        places = [(arguments[4], arguments[5])]
    else:
        count = min(arguments[2] & 0xFFFFFFFF, _MOST_MESSAGES) if name == "sendmmsg" else 1
        heads = (arguments[1] + number * _MESSAGE_SIZE for number in range(count))
        read = (ptrace.read_memory(thread, at, _NAME_OF_MESSAGE.size).ljust(12, b"\0") for at in heads)
        places = list(map(_NAME_OF_MESSAGE.unpack, read))
    return [found for at, length in places if at and (found := address(thread, at, length))]


def address(thread: int, at: int, length: int) -> str | None:
    """Read a socket address from the thread's memory, and return it as text, or None if it is of another family.

    The text is `/PATH`, or `@NAME` with an `@` for each NUL, or `PORT HOST` with the host's bytes in hexadecimal.
    """
    data = ptrace.read_memory(thread, at, min(length & 0xFFFFFFFF, 128))
    family, rest = int.from_bytes(data[:2], sys.byteorder), data[2:]
    if family in (_INTERNET, _INTERNET6):
        return f"{int.from_bytes(rest[:2])} {(rest[2:6] if family == _INTERNET else rest[6:22]).hex()}"
    if family != _UNIX or not rest:
        return None
    if not rest[0]:
        return os.fsdecode(rest.replace(b"\0", b"@"))
    path = os.fsdecode(rest.partition(b"\0")[0])
    return path if path.startswith("/") else f"{os.readlink(f'/proc/{thread}/cwd')}/{path}"
