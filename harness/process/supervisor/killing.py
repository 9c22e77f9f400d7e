"""Stops and kills processes so that none of them can run clean-up code, as in a real crash.

The death of one process wakes others, because a pipe closes, or SIGCHLD or SIGHUP arrives. So we first stop all the
processes, and check that they have stopped. Even then, the kernel sends SIGHUP and SIGCONT to a stopped process group
when its last parent outside the group dies. So children's groups are killed before their parents' groups, and each
group is killed with a single signal.
"""

import os
import signal
import time

from harness.process.supervisor.family import Family, Member

STOP_LIMIT = 5.0
"""The seconds to wait for processes to stop. The limit leaves room for a busy machine."""
_SETTLE_INTERVAL = 0.0005
"""The seconds between two looks at a process that is about to stop. A small fork takes about that long."""


def signal_each(members: list[Member], number: int, *, by_group: bool) -> None:
    """Send the signal to the members in reverse order, so that children get it before their parents.

    With `by_group`, signal whole process groups, except the supervisor's own. That cannot hit an unrelated process,
    because a group lies within one session, and each of these sessions belongs to the command.
    """
    own_group = os.getpgrp()
    targets = [-member.group if by_group and member.group != own_group else member.pid for member in members]
    for target in reversed(dict.fromkeys(targets)):
        try:
            os.kill(target, number)
        except (ProcessLookupError, PermissionError):
            continue  # A process that we may not signal is reported later as a survivor.


def chosen(family: Family, pids: list[int] | None) -> list[Member]:
    return [member for member in family.members() if pids is None or member.pid in pids]


def halt(family: Family, pids: list[int] | None) -> list[Member]:
    """Stop the given processes, or all of them. Once none can run, return those that are alive."""
    deadline = time.monotonic() + STOP_LIMIT
    still: set[int] = set()
    pause = 0.0
    while True:
        members = chosen(family, pids)
        # A process can fork after we have listed its children and before it stops. So a list is complete only if every
        # process in it had already stopped before the list was made.
        if still.issuperset(member.pid for member in members) or time.monotonic() > deadline:
            return members
        # Stop parents before their children, so that no parent can react to a child's stop.
        signal_each(members[::-1], signal.SIGSTOP, by_group=pids is None)
        time.sleep(pause)
        still = {member.pid for member in members if family.is_still(member.pid)}
        pause = min(pause + 0.00005, 0.01)


def settle_stops(family: Family, pids: list[int] | None) -> list[Member]:
    """Wait until it is safe to resume the given processes, or all of them. Return them, with any new children.

    If a group gets SIGSTOP and then SIGCONT during one fork, Linux gives the child only the SIGSTOP, so the child never
    runs. A process must therefore have stopped before it is resumed. While we wait for one process to stop, the others
    are resumed, because that process may be waiting for one of them, as a parent does after vfork.
    """
    deadline = time.monotonic() + STOP_LIMIT
    members = family.members()
    spared = set() if pids is None else {member.pid for member in members}.difference(pids)
    resumed: set[int] = set()
    was_waiting = False
    while True:
        members = [member for member in members if member.pid not in spared]
        stopping = {member.pid for member in members if family.is_stopping(member.pid)}
        # After waiting, list the processes once more, to find a child that was forked during the wait.
        if not (stopping or was_waiting) or time.monotonic() > deadline:
            return members
        ready = [member for member in members if member.pid not in stopping | resumed]
        signal_each(ready, signal.SIGCONT, by_group=False)
        resumed.update(member.pid for member in ready)
        time.sleep(_SETTLE_INTERVAL)
        members, was_waiting = family.members(), bool(stopping)
