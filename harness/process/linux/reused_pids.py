"""Imitates a machine after a reboot, on which another user's processes have been given the pids that an app stored."""

import ctypes
import os
import pickle
import signal
import subprocess
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn, TypeVar

from harness.errors import Unknown
from harness.process.linux import libc, namespaces

T = TypeVar("T")
_NEW_PIDS = 0x20000000
"""CLONE_NEWPID, from linux/sched.h."""
_PR_SET_PDEATHSIG = 1  # From linux/prctl.h.
_STRANGER = 65533
"""The uid and gid of the unrelated processes. It is one less than that of `nobody`, because the app may run as
`nobody`.
"""


def run_among(pids: Collection[int], action: Callable[[], T]) -> T:
    """Call `action` in a forked process, inside a new pid namespace in which these pids are already in use.

    Return the action's result, or raise its exception. Every process in the namespace ends when the action does.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            _run_in_new_namespace(pids, action, writing)
        finally:
            os._exit(1)
    os.close(writing)
    try:
        with open(reading, "rb") as answers:
            answer = answers.read()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        os.waitpid(child, 0)
    if not answer:
        raise Unknown("simulating a reused pid needs root and a pid namespace, and no namespace could be made")
    value: T | Exception = pickle.loads(answer)
    if isinstance(value, Exception):
        raise value
    return value


def _run_in_new_namespace(pids: Collection[int], action: Callable[[], object], answers: int) -> NoReturn:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    namespaces.unshare_mounts()
    if libc.calls.unshare(_NEW_PIDS) or os.fork():
        os.close(answers)
        os.wait()
        os._exit(0)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if libc.calls.mount(b"proc", b"/proc", b"proc", ctypes.c_ulong(0), None):
        os._exit(1)
    for pid in sorted(pids):
        _start_stranger(pid)
    try:
        value = action()
    except Exception as error:
        value = error
    with open(answers, "wb") as file:
        pickle.dump(value, file)
    os._exit(0)


def _start_stranger(pid: int) -> None:
    """Start a sleeping process of another user that has exactly this pid."""
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
    quiet = subprocess.DEVNULL
    stranger = subprocess.Popen(
        ["sleep", "1000000"],
        user=_STRANGER,
        group=_STRANGER,
        extra_groups=[],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )
    if stranger.pid != pid:
        os._exit(1)
    stranger.returncode = 0  # Popen need not wait for the process, which ends with the namespace.
