"""ptrace and seccomp through ctypes. This is all that differs between processors."""

import ctypes
import errno
import os
import struct

CONT, SYSCALL, LISTEN = 7, 24, 0x4208
EVENT_EXEC, EVENT_SECCOMP, EVENT_STOP = 4, 7, 128
WAIT_ALL = 0x40000000
SYSCALL_EXIT = 0x85
"""The stop signal at the end of a call."""

_POKEUSER, _GETREGSET, _SETREGSET, _SEIZE, _GET_SYSCALL_INFO = 6, 0x4204, 0x4205, 0x4206, 0x420E
_INTERRUPT = 0x4207
# Mark syscall stops; follow fork, vfork, clone and exec; obey the filter; die with the tracer.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_PAGE = 4096

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "write": (1, 64),
    "pwrite64": (18, 68),
    "writev": (20, 66),
    "pwritev": (296, 70),
    "pwritev2": (328, 287),
    "sendfile": (40, 71),
    "splice": (275, 76),
    "copy_file_range": (326, 285),
    "ioctl": (16, 29),
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "ftruncate": (77, 46),
    "fallocate": (285, 47),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rmdir": (84, None),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "bind": (49, 200),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "chown": (92, None),
    "lchown": (94, None),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "fsync": (74, 82),
    "fdatasync": (75, 83),
    "sync": (162, 81),
    "syncfs": (306, 267),
    "mmap": (9, 222),
    "msync": (26, 227),
    "close": (3, 57),
    "connect": (42, 203),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "shutdown": (48, 210),
    "accept": (43, 202),
    "accept4": (288, 242),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "io_setup": (206, 0),
    "io_uring_setup": (425, 425),
}
LOOKING: dict[str, tuple[int, int | None]] = {
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "statfs": (137, 43),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "chdir": (80, 49),
    "getxattr": (191, 8),
    "lgetxattr": (192, 9),
    "getxattrat": (464, 464),
    "listxattr": (194, 11),
    "llistxattr": (195, 12),
    "listxattrat": (465, 465),
    "inotify_add_watch": (254, 27),
    "name_to_handle_at": (303, 264),
    "open_by_handle_at": (304, 265),
    "fanotify_mark": (301, 263),
    "chroot": (161, 51),
    "pivot_root": (155, 41),
    "mount": (165, 40),
    "setns": (308, 268),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "pidfd_getfd": (438, 438),
    "open_tree_attr": (467, 467),
    "file_getattr": (468, 468),
    "file_setattr": (469, 469),
}
"""Calls that change no file. Only a list of lookups stops at them."""
STARTING = frozenset(["clone", "clone3", "fork", "vfork", "execve", "execveat"])
_UNAVAILABLE = ("io_setup", "io_uring_setup")
"""Their writes would make no call. Programs fall back to plain ones when the kernel seems to lack them."""

_LOAD, IF_EQUAL, IF_ANY, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _TRACE, _ERRNO = 0x7FFF0000, 0x7FF00000, 0x00050000
_X32 = 0x40000000
_CHANGING_OPEN = os.O_CREAT | os.O_TRUNC | 0o20000000
_MAP_SHARED = 1
_FICLONE, _FICLONERANGE = 0x40049409, 0x4020940D
_ONLY_IF = {
    "open": (1, [(IF_ANY, _CHANGING_OPEN)]),
    "openat": (2, [(IF_ANY, _CHANGING_OPEN)]),
    "mmap": (3, [(IF_ANY, _MAP_SHARED)]),
    "ioctl": (1, [(IF_EQUAL, _FICLONE), (IF_EQUAL, _FICLONERANGE)]),
}
"""Calls that stop only if this argument passes one of these tests."""
WITH_ADDRESS = {"sendto": (5, [(IF_ANY, 0xFF)])}
_PROT_EXEC = 4

_libc = ctypes.CDLL(None, use_errno=True)
_ptrace = _libc.ptrace
_ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_ptrace.restype = ctypes.c_long
_Pair = ctypes.c_size_t * 2
_ONE, _ZERO = ctypes.c_ulong(1), ctypes.c_ulong(0)
_info = ctypes.create_string_buffer(88)
_INFO_AT = ctypes.addressof(_info)
_ENTRY = struct.Struct("=B3xI16x7q")
_EXIT = struct.Struct("=B23xq")
_AT_EXIT, _AT_SECCOMP = 2, 3
"""The first field says which kind of stop the rest describes."""
_memory = ctypes.create_string_buffer(_PAGE)

MACHINE = os.uname().machine
_COLUMN, _ARCHITECTURE = _MACHINES.get(MACHINE, (0, 0))
_ARGUMENT_REGISTERS, _STACK_REGISTER = (((14, 13, 12, 7), 19), ((0, 1, 2, 3), 31))[_COLUMN]
"""Indexes into the kernel's `user_regs_struct`."""
_RED_ZONE = 128
"""On x86_64, a function may keep data this many bytes below the stack pointer."""
SUPPORTED = bool(_ARCHITECTURE) and ctypes.sizeof(ctypes.c_void_p) == 8
_NAMES = {number: name for name, numbers in (_NUMBERS | LOOKING).items() if (number := numbers[_COLUMN]) is not None}


def _error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def stopping_at(names: list[str], only_if: dict[str, tuple[int, list[tuple[int, int]]]] | None = None) -> bytes:
    """A program for `install_filter`."""
    wanted = {*names, *_UNAVAILABLE}
    code = [(_LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, _ARCHITECTURE), (_RETURN, 0, 0, _TRACE)]
    code += [(_LOAD, 0, 0, 0), (IF_ANY, 0, 1, _X32), (_RETURN, 0, 0, _TRACE)]
    for number, name in _NAMES.items():
        if name not in wanted:
            continue
        body = [(_RETURN, 0, 0, _ERRNO | errno.ENOSYS if name in _UNAVAILABLE else _TRACE)]
        if only_if and name in only_if:
            argument, tests = only_if[name]
            jumps = [(test, len(tests) - index, 0, value) for index, (test, value) in enumerate(tests)]
            body = [(_LOAD, 0, 0, 16 + 8 * argument), *jumps, (_RETURN, 0, 0, _ALLOW), *body]
        code += [(IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("=HBBI", *line) for line in [*code, (_RETURN, 0, 0, _ALLOW)])


CHANGES = stopping_at([name for name in _NUMBERS if name != "close"], _ONLY_IF)
CLOSES = stopping_at(["close"])
LOADS = stopping_at(["open", "openat", "openat2", "mmap"], {"mmap": (2, [(IF_ANY, _PROT_EXEC)])})


def install_filter(code: bytes) -> None:
    """From now on, this process and all that it starts stop for the tracer at the calls of that program."""
    program = ctypes.create_string_buffer(code)
    described = _Pair(len(code) // 8, ctypes.addressof(program))
    no_new_privileges, set_seccomp, filtering = 38, 22, 2
    if _libc.prctl(no_new_privileges, _ONE, _ZERO, _ZERO, _ZERO):
        raise _error()
    if _libc.prctl(set_seccomp, ctypes.c_ulong(filtering), described, _ZERO, _ZERO):
        raise _error()


def seize(pid: int) -> None:
    if _ptrace(_SEIZE, pid, 0, _OPTIONS):
        raise _error()


def resume(thread: int, how: int = CONT, signal: int = 0) -> bool:
    """False if it has been killed meanwhile."""
    return not _ptrace(how, thread, 0, signal)


def interrupt(thread: int) -> None:
    """It stops before it runs another instruction of its own."""
    _ptrace(_INTERRUPT, thread, 0, 0)


def tells_calls(thread: int) -> bool:
    return bool(_ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) >= 0)


def entered_call(thread: int) -> tuple[str | None, list[int]]:
    """Its name and arguments. The name is None for another architecture's call, and empty for one not listed here."""
    if _ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) < 0:
        raise _error()
    stop, architecture, number, *arguments = _ENTRY.unpack_from(_info)
    if stop != _AT_SECCOMP:
        raise ProcessLookupError  # another thread's exec has killed it, and taken its id
    return _NAMES.get(number, "") if architecture == _ARCHITECTURE and number < _X32 else None, arguments


def call_result(thread: int) -> int | None:
    if _ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) < 0:
        return None
    stop, result = _EXIT.unpack_from(_info)
    return result if stop == _AT_EXIT else None


def refuse_call(thread: int, number: int) -> None:
    """Have the call at which it is stopped fail with this errno. One that has not been made yet is skipped."""
    if MACHINE == "x86_64":
        call_register, result_register = 15 * 8, 10 * 8
        _ptrace(_POKEUSER, thread, call_register, -1)
        _ptrace(_POKEUSER, thread, result_register, -number)
        return
    system_call, none = 0x404, ctypes.c_int(-1)
    _swap_registers(thread, {0: -number})
    _ptrace(_SETREGSET, thread, system_call, _Pair(ctypes.addressof(none), ctypes.sizeof(none)))


def _swap_registers(thread: int, values: dict[int, int]) -> list[int]:
    """Give new values to the general registers with these indexes, and return what all of them held before."""
    general, registers = 1, (ctypes.c_long * 34)()
    described = _Pair(ctypes.addressof(registers), ctypes.sizeof(registers))
    _ptrace(_GETREGSET, thread, general, described)
    before = list(registers)
    for index, value in values.items():
        registers[index] = value
    _ptrace(_SETREGSET, thread, general, described)
    return before


def replace_arguments(thread: int, texts: dict[int, str]) -> dict[int, int]:
    """Point some arguments of the call that is about to be made at new texts. Return what `restore_arguments` needs.

    The texts go on the unused part of the thread's stack.
    """
    registers = _swap_registers(thread, {})
    address, pointers = registers[_STACK_REGISTER] - _RED_ZONE, {}
    for argument, text in texts.items():
        data = ctypes.create_string_buffer(os.fsencode(text))
        address = pointers[_ARGUMENT_REGISTERS[argument]] = address - len(data)
        _libc.process_vm_writev(
            thread, _Pair(ctypes.addressof(data), len(data)), _ONE, _Pair(address, len(data)), _ONE, _ZERO
        )
    _swap_registers(thread, pointers)
    return {index: registers[index] for index in pointers}


def restore_arguments(thread: int, originals: dict[int, int]) -> None:
    """Put the arguments back after the call, as programs expect. On aarch64, register 0 holds the result by now."""
    _swap_registers(thread, {index: value for index, value in originals.items() if index})


def error_of_writing(path: str) -> int:
    """Return the errno with which this user would be refused to write to the path, or 0."""
    return ctypes.get_errno() if _libc.access(os.fsencode(path), os.W_OK) else 0


def read_memory(thread: int, address: int, length: int) -> bytes:
    """At most a page."""
    ours, theirs = _Pair(ctypes.addressof(_memory), length), _Pair(address, length)
    if (count := _libc.process_vm_readv(thread, ours, _ONE, theirs, _ONE, _ZERO)) < 0:
        raise _error()
    return ctypes.string_at(_memory, count)


def read_text(thread: int, address: int) -> str:
    text = read_memory(thread, address, _PAGE - address % _PAGE)  # the next page may not be mapped
    if b"\0" not in text:
        text += read_memory(thread, address + len(text), _PAGE)
    return os.fsdecode(text.partition(b"\0")[0])
