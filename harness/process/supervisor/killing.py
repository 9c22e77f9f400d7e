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
