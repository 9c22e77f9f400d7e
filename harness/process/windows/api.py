"""Wraps the few Win32 calls that Python's standard library lacks. The constants come from winnt.h and winuser.h."""

import ctypes
import sys
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

kernel32, user32, ntdll = (ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "user32", "ntdll"))
kernel32.CreateJobObjectW.restype = kernel32.OpenProcess.restype = wintypes.HANDLE

_PROCESS_ID_LIST, _EXTENDED_LIMITS = 3, 9
_KILL_ON_JOB_CLOSE = 0x2000
_MOST_PROCESSES = 1 << 14
"""The size of our buffer for a job's pids, which is far more than an app needs."""
# These are the rights to terminate, set quotas, suspend and resume, query, and wait.
_PROCESS_RIGHTS = 0x1 | 0x100 | 0x800 | 0x400 | 0x100000
_WM_CLOSE = 0x10


class _JobLimits(ctypes.Structure):
    _fields_ = [
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 2),
        ("peak_process_memory", ctypes.c_size_t),
        ("peak_job_memory", ctypes.c_size_t),
    ]


class _ProcessIds(ctypes.Structure):
    _fields_ = [("assigned", wintypes.DWORD), ("count", wintypes.DWORD), ("ids", ctypes.c_size_t * _MOST_PROCESSES)]


def _checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class ProcessHandle:
    """A handle to a process. While the handle is open, Windows does not reuse the process's pid."""

    def __init__(self, pid: int) -> None:
        self.handle = wintypes.HANDLE(_checked(kernel32.OpenProcess(_PROCESS_RIGHTS, False, pid)))

    def suspend(self) -> None:
        ntdll.NtSuspendProcess(self.handle)

    def resume(self) -> None:
        ntdll.NtResumeProcess(self.handle)

    def terminate(self, status: int) -> None:
        kernel32.TerminateProcess(self.handle, status)

    def status(self, seconds: float = 0) -> int | None:
        """Wait for at most `seconds`, and return the exit code, or None if the process has not ended.

        A process has closed its files only once this returns a code.
        """
        if kernel32.WaitForSingleObject(self.handle, int(seconds * 1000)):
            return None
        code = wintypes.DWORD()
        _checked(kernel32.GetExitCodeProcess(self.handle, ctypes.byref(code)))
        return code.value

    def close(self) -> None:
        kernel32.CloseHandle(self.handle)


class Job:
    """A job object, which no process can leave. Windows ends all its processes when the harness closes it or dies."""

    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(kernel32.CreateJobObjectW(None, None)))
        self._ids = _ProcessIds()
        limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
        _checked(kernel32.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, *_buffer(limits)))

    def add(self, process: ProcessHandle) -> None:
        _checked(kernel32.AssignProcessToJobObject(self._handle, process.handle))

    def holds(self, process: ProcessHandle) -> bool:
        answer = wintypes.BOOL()
        return bool(kernel32.IsProcessInJob(process.handle, self._handle, ctypes.byref(answer)) and answer.value)

    def pids(self) -> list[int]:
        _checked(kernel32.QueryInformationJobObject(self._handle, _PROCESS_ID_LIST, *_buffer(self._ids), None))
        return list(self._ids.ids[: self._ids.count])

    def terminate(self, status: int) -> None:
        _checked(kernel32.TerminateJobObject(self._handle, status))

    def close(self) -> None:
        kernel32.CloseHandle(self._handle)


def _buffer(structure: ctypes.Structure) -> tuple[Any, int]:
    return ctypes.byref(structure), ctypes.sizeof(structure)


def close_windows(pid: int) -> bool:
    """Ask each visible window of the process to close, as its close button would. Return False if there is none."""
    windows = []

    def note(window: int, _: int) -> bool:
        owner = wintypes.DWORD()
        user32.GetWindowThreadProcessId(wintypes.HWND(window), ctypes.byref(owner))
        if owner.value == pid and user32.IsWindowVisible(wintypes.HWND(window)):
            windows.append(window)
        return True

    user32.EnumWindows(ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)(note), 0)
    for window in windows:
        user32.PostMessageW(wintypes.HWND(window), _WM_CLOSE, 0, 0)
    return bool(windows)


def bytes_waiting(pipe: int) -> int:
    """Return how many bytes can be read from the pipe's handle. Raise OSError if it is empty and has no writer."""
    count = wintypes.DWORD()
    _checked(kernel32.PeekNamedPipe(wintypes.HANDLE(pipe), None, 0, None, ctypes.byref(count), None))
    return count.value
