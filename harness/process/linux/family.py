"""Finds a command's processes on Linux. The supervisor adopts every orphan, so its descendants are the whole app."""

import os
import signal

from harness.process.linux import libc, procfs
from harness.process.supervisor.family import Family, Member

_PR_SET_CHILD_SUBREAPER = 36
"""The option from linux/prctl.h that makes a process adopt its orphaned descendants."""

# A thread in state D counts as stopped, because it handles the pending SIGSTOP before it returns to the app's code.
# We could not wait for it anyway: after vfork, a parent stays in D for as long as its child is stopped.
_STILL = (b"T", b"t", b"D", *procfs.DEAD)


class LinuxFamily(Family):
    def __init__(self) -> None:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._lists_children = os.path.exists(f"/proc/self/task/{os.getpid()}/children")

    def members(self) -> list[Member]:
        table = None if self._lists_children else procfs.children_of_all()

        def children(pid: int) -> list[int]:
            return procfs.children(pid) if table is None else table.get(pid, [])

        members: list[Member] = []
        seen: set[int] = set()
        # If a parent dies while we walk the tree, its children become ours, and the walk may have missed them. So we
        # list our own children again until no new one appears.
        while queue := [pid for pid in children(os.getpid()) if pid not in seen]:
            for pid in queue:
                if pid in seen:
                    continue
                seen.add(pid)
                fields = procfs.stat_fields(f"/proc/{pid}")
                if procfs.is_alive(fields):
                    members.append(Member(pid, int(fields[procfs.PARENT]), int(fields[procfs.GROUP])))
                    queue += children(pid)
            if len(seen) > len(members) + 1000:
                break  # The app starts short-lived processes as fast as we find them, so the walk would never end.
        return members

    def is_still(self, pid: int) -> bool:
        return all(state in _STILL for _, state in procfs.thread_states(pid))

    def is_stopping(self, pid: int) -> bool:
        is_told = procfs.is_pending(pid, signal.SIGSTOP)
        states = {state for _, state in procfs.thread_states(pid)}
        return (is_told or b"T" in states) and not states.issubset((b"T", b"t", *procfs.DEAD))

    def is_extinct(self, has_children: bool) -> bool:
        return not has_children
