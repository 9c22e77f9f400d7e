"""Starts one command in a new process group, on a terminal or on pipes.

The supervisor leads the terminal's session, as a shell does. If the app were the leader, its death would send SIGHUP to
its children, and so hide the orphans that `crash: main` is meant to reveal. The supervisor opens the terminal itself
and does not use pexpect, because pexpect makes the app the leader and sends it a signal on close.
"""

import fcntl
import os
import signal
import termios
from collections.abc import Callable

from harness.process import wire
from harness.process.messages import StartOrders
from harness.process.supervisor.terminal import Terminal

_RESTORED = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
"""The signals that the command gets with their default actions, although the supervisor ignores some of them."""
Become = Callable[[Callable[[], None]], None]
"""A function that turns a forked child into the command. It calls its argument shortly before the exec."""


class Untraceable(Exception):
    """This system does not let the command be traced."""


class Spawned:
    """The pid of a started command, and the supervisor's ends of its terminal or pipes."""

    def __init__(self) -> None:
        self.pid = 0
        self.outputs: dict[int, int] = {}
        """Maps each descriptor that carries output to its stream in `wire`."""
        self.input: int | None = None
        self.terminal: int | None = None
        """The app's end of the terminal. We keep it open, because reading our end would otherwise fail with EIO."""
        self.controls: Terminal | None = None

    def close(self) -> None:
        for descriptor in {*self.outputs, self.input, self.terminal}:
            if descriptor is not None:
                os.close(descriptor)
        self.outputs, self.input, self.terminal, self.controls = {}, None, None, None


def spawn(orders: StartOrders, traced_fork: Callable[[Become], int] | None = None) -> Spawned:
    """Start the command. A tracer passes `traced_fork`, which forks a child that it traces and returns the pid."""
    spawned = Spawned()
    program, argv, env, terminal, user = orders.program, orders.argv, orders.env, orders.terminal, orders.user
    standard = _open_terminal(spawned, *terminal, orders.echo) if terminal else _open_pipes(spawned, orders.interactive)

    def become(before_exec: Callable[[], None]) -> None:
        os.setpgid(0, 0)
        if terminal:
            os.tcsetpgrp(standard[0], os.getpid())
        for number, descriptor in enumerate(standard):
            os.dup2(descriptor, number)
        for number in _RESTORED:
            signal.signal(number, signal.SIG_DFL)
        if user:
            os.fchown(1, user.uid, -1)  # The new user could not otherwise open /dev/stdout.
        before_exec()
        if user:
            os.setgroups(user.groups)
            os.setgid(user.gid)
            os.setuid(user.uid)
        os.execve(program, argv, env)

    try:
        if traced_fork:
            spawned.pid = traced_fork(become)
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


def _open_terminal(spawned: Spawned, columns: int, rows: int, echo: bool) -> list[int]:
    ours, theirs = os.openpty()
    spawned.outputs, spawned.input, spawned.terminal = {ours: wire.STDOUT}, ours, theirs
    spawned.controls = Terminal(theirs, columns, rows, echo)
    fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)
    return [theirs] * 3


def _open_pipes(spawned: Spawned, interactive: bool) -> list[int]:
    """Return the command's stdin, stdout and stderr. With `interactive`, stdin stays open and stderr goes to stdout."""
    ours, stdout = os.pipe()
    spawned.outputs[ours] = wire.STDOUT
    if interactive:
        stdin, spawned.input = os.pipe()
        return [stdin, stdout, stdout]
    ours, stderr = os.pipe()
    spawned.outputs[ours] = wire.STDERR
    return [os.open(os.devnull, os.O_RDONLY), stdout, stderr]


def _fork(become: Become) -> int:
    """Start the command with fork and exec, and return its pid.

    This is slower than `posix_spawn`, which can neither change the user nor put a group in a terminal's foreground.
    """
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
