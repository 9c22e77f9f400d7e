"""Starts one command in a new process group, on a terminal or on pipes.

The supervisor, not the app, leads the terminal's session, as a shell does. If the app led it, its
death would send SIGHUP to its children, and hide the orphans that `crash: main` is there to show.
"""

from __future__ import annotations

import fcntl
import os
import signal
import termios

from harness.process import wire
from harness.process.supervisor.terminal import Terminal

TYPE_CHECKING = False  # importing typing or collections would cost every supervisor
if TYPE_CHECKING:
    from collections.abc import Callable

    from harness.process.linux.tracing.call_log import CallLog

_RESTORED = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


class Untraceable(Exception):
    """This system does not let the command be traced."""


class Spawned:
    def __init__(self) -> None:
        self.pid = 0
        self.outputs: dict[int, int] = {}
        """Descriptor to stream."""
        self.input: int | None = None
        self.terminal: int | None = None
        """The app's end, kept open so that reading ours never fails with EIO."""
        self.controls: Terminal | None = None

    def close(self) -> None:
        for descriptor in {*self.outputs, self.input, self.terminal}:
            if descriptor is not None:
                os.close(descriptor)
        self.outputs, self.input, self.terminal, self.controls = {}, None, None, None


def spawn(
    program: str,
    argv: list[str],
    env: dict[str, str],
    terminal: tuple[int, int, bool] | None,
    interactive: bool,
    user: tuple[int, int, list[int]] | None,
    filters: list[bytes],
    loads: CallLog | None,
) -> Spawned:
    """With `interactive`, pipes stand in for a terminal: stdin stays open and stderr joins stdout.

    With any seccomp `filters`, the command is traced, and stops at the calls that they select.
    """
    spawned = Spawned()
    standard = _open_terminal(spawned, terminal) if terminal else _open_pipes(spawned, interactive)

    def become(last_thing: Callable[[], None]) -> None:
        os.setpgid(0, 0)
        if terminal:
            os.tcsetpgrp(standard[0], os.getpid())
        for number, descriptor in enumerate(standard):
            os.dup2(descriptor, number)
        for number in _RESTORED:
            signal.signal(number, signal.SIG_DFL)
        if user:
            os.fchown(1, user[0], -1)  # or it could not open /dev/stdout
        last_thing()
        if user:
            os.setgroups(user[2])
            os.setgid(user[1])
            os.setuid(user[0])
        os.execve(program, argv, env)

    try:
        if filters:
            from harness.process.linux.tracing import starting

            # LeakSanitizer traces the process itself, and fails it where it cannot.
            env["LSAN_OPTIONS"] = f"{env.get('LSAN_OPTIONS', '')}:detect_leaks=0".lstrip(":")
            spawned.pid = starting.start(become, filters, loads)
        elif terminal or user:
            spawned.pid = _fork(become)
        else:
            copies = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(standard)]
            spawned.pid = os.posix_spawn(program, argv, env, file_actions=copies, setpgroup=0, setsigdef=_RESTORED)
    except (OSError, ValueError, Untraceable):
        spawned.close()
        raise
    finally:
        if not terminal:
            for descriptor in set(standard):
                os.close(descriptor)
    for ours in {*spawned.outputs, spawned.input}:
        if ours is not None:
            os.set_blocking(ours, False)
    return spawned


def _open_terminal(spawned: Spawned, settings: tuple[int, int, bool]) -> list[int]:
    ours, theirs = os.openpty()
    spawned.outputs, spawned.input, spawned.terminal = {ours: wire.STDOUT}, ours, theirs
    spawned.controls = Terminal(theirs, *settings)
    fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)
    return [theirs] * 3


def _open_pipes(spawned: Spawned, interactive: bool) -> list[int]:
    ours, stdout = os.pipe()
    spawned.outputs[ours] = wire.STDOUT
    if interactive:
        stdin, spawned.input = os.pipe()
        return [stdin, stdout, stdout]
    ours, stderr = os.pipe()
    spawned.outputs[ours] = wire.STDERR
    return [os.open(os.devnull, os.O_RDONLY), stdout, stderr]


def _fork(become: Callable[[Callable[[], None]], None]) -> int:
    """Slower than posix_spawn, which cannot make the new group the terminal's foreground, or change the user."""
    error_read, error_write = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            become(lambda: None)
        except OSError as error:
            os.write(error_write, str(error.errno).encode())
        finally:
            os._exit(127)
    os.close(error_write)
    with open(error_read, "rb") as errors:
        reported = errors.read()
    if reported:
        os.waitpid(pid, 0)
        raise OSError(int(reported), os.strerror(int(reported)))
    return pid
