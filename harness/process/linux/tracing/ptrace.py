"""Controls a traced thread with ptrace, and reads and writes its registers and memory.

The constants and structures come from linux/ptrace.h.
"""

import ctypes
import os
import struct

from harness.process.linux import libc
from harness.process.linux.tracing import syscalls

CONT, SYSCALL, LISTEN = 7, 24, 0x4208
EVENT_EXEC, EVENT_SECCOMP, EVENT_STOP = 4, 7, 128
WAIT_ALL = 0x40000000
SYSCALL_EXIT = 0x85
"""The signal number that `waitpid` reports for a stop at the end of a system call."""

_POKEUSER, _GETREGSET, _SETREGSET, _SEIZE, _GET_SYSCALL_INFO = 6, 0x4204, 0x4205, 0x4206, 0x420E
_INTERRUPT = 0x4207
# These options mark syscall stops, follow fork, vfork, clone and exec, report seccomp stops, and kill the command if
# the tracer dies.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_PAGE = 4096

_ptrace = libc.calls.ptrace
_ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_ptrace.restype = ctypes.c_long
_ONE, _ZERO = ctypes.c_ulong(1), ctypes.c_ulong(0)
_info = ctypes.create_string_buffer(88)
_INFO_AT = ctypes.addressof(_info)
_ENTRY = struct.Struct("=B3xI16x7q")
_EXIT = struct.Struct("=B23xq")
_AT_EXIT, _AT_SECCOMP = 2, 3
"""The values of the first field of `ptrace_syscall_info`, which says what kind of stop the other fields describe."""
_memory = ctypes.create_string_buffer(_PAGE)

_ARGUMENT_REGISTERS, _STACK_REGISTER = (((14, 13, 12, 7), 19), ((0, 1, 2, 3), 31))[syscalls.COLUMN]
"""The positions of the first four arguments, and of the stack pointer, in the kernel's `user_regs_struct`."""
_RED_ZONE = 128
"""On x86_64, a function may keep data this many bytes below the stack pointer."""


def seize(pid: int) -> None:
    if _ptrace(_SEIZE, pid, 0, _OPTIONS):
        raise libc.last_error()


def resume(thread: int, how: int = CONT, signal: int = 0) -> bool:
    """Let a stopped thread continue. Return False if the thread has been killed meanwhile."""
    return not _ptrace(how, thread, 0, signal)


def interrupt(thread: int) -> None:
    """Make the thread stop before it runs any more of its own code."""
    _ptrace(_INTERRUPT, thread, 0, 0)


def tells_calls(thread: int) -> bool:
    """Return whether the kernel can describe a stopped thread's system call, as it can since Linux 5.3."""
    return bool(_ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) >= 0)


def entered_call(thread: int) -> tuple[str | None, list[int]]:
    """Return the name and arguments of the call at which the thread has stopped.

    The name is None for a call of another architecture, and empty for a call that `syscalls` does not list.
    """
    if _ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) < 0:
        raise libc.last_error()
    stop, architecture, number, *arguments = _ENTRY.unpack_from(_info)
    if stop != _AT_SECCOMP:
        raise ProcessLookupError  # Another thread has called exec, which killed this thread and took over its id.
    return syscalls.NAMES.get(
        number, ""
    ) if architecture == syscalls.ARCHITECTURE and number < syscalls.X32 else None, arguments


def call_result(thread: int) -> int | None:
    """Return the result of the call that the thread has just finished, or None if the thread has been killed."""
    if _ptrace(_GET_SYSCALL_INFO, thread, len(_info), _INFO_AT) < 0:
        return None
    stop, result = _EXIT.unpack_from(_info)
    return result if stop == _AT_EXIT else None


def refuse_call(thread: int, number: int) -> None:
    """Make the thread's current call fail with the errno `number`. If the call has not run yet, it is skipped."""
    if syscalls.MACHINE == "x86_64":
        call_register, result_register = 15 * 8, 10 * 8
        _ptrace(_POKEUSER, thread, call_register, -1)
        _ptrace(_POKEUSER, thread, result_register, -number)
        return
    system_call, none = 0x404, ctypes.c_int(-1)
    _swap_registers(thread, {0: -number})
    _ptrace(_SETREGSET, thread, system_call, libc.Pair(ctypes.addressof(none), ctypes.sizeof(none)))


def _swap_registers(thread: int, values: dict[int, int]) -> list[int]:
    """Give new values to the general registers with these indexes, and return what all of them held before."""
    general, registers = 1, (ctypes.c_long * 34)()
    described = libc.Pair(ctypes.addressof(registers), ctypes.sizeof(registers))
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
        libc.calls.process_vm_writev(
            thread, libc.Pair(ctypes.addressof(data), len(data)), _ONE, libc.Pair(address, len(data)), _ONE, _ZERO
        )
    _swap_registers(thread, pointers)
    return {index: registers[index] for index in pointers}


def restore_arguments(thread: int, originals: dict[int, int]) -> None:
    """Restore the argument registers after the call, because programs expect them to be unchanged.

    Register 0 is left alone, because on aarch64 it holds the call's result by now.
    """
    _swap_registers(thread, {index: value for index, value in originals.items() if index})


def read_memory(thread: int, address: int, length: int) -> bytes:
    """Read from the thread's memory. `length` must be at most one page."""
    ours, theirs = libc.Pair(ctypes.addressof(_memory), length), libc.Pair(address, length)
    if (count := libc.calls.process_vm_readv(thread, ours, _ONE, theirs, _ONE, _ZERO)) < 0:
        raise libc.last_error()
    return ctypes.string_at(_memory, count)


def read_text(thread: int, address: int) -> str:
    """Read a string that ends with NUL, such as a path, from the thread's memory."""
    # Read only to the end of the page at first, because the next page may not be mapped.
    text = read_memory(thread, address, _PAGE - address % _PAGE)
    if b"\0" not in text:
        text += read_memory(thread, address + len(text), _PAGE)
    return os.fsdecode(text.partition(b"\0")[0])
