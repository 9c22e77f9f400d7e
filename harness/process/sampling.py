"""Describes what a process is doing, such as spinning, waiting or being stopped."""

import time
from collections.abc import Iterable

from harness.process.host import host

IDLE = "idle"
_LOOKS = 10
_LOOK_INTERVAL = 0.025


def activities(pids: Iterable[int]) -> dict[int, str]:
    """Watch the processes for a quarter of a second, and describe each one that is still alive afterwards."""
    began, before = time.monotonic(), {pid: host.measure(pid) for pid in pids}
    looks: dict[int, list[set[str]]] = {pid: [] for pid in before}
    for _ in range(_LOOKS if before else 0):
        time.sleep(_LOOK_INTERVAL)
        for pid, states in looks.items():
            states.append(host.thread_states(pid))
    seconds = time.monotonic() - began
    return {
        pid: activity(looks[pid], (last.cpu - first.cpu) / seconds)
        for pid, first in before.items()
        if first and (last := host.measure(pid))
    }


def activity(looks: list[set[str]], cores: float) -> str:
    """Describe a process from samples of its threads' states, and from the share of a core that it used.

    On a busy machine a spinning process gets only a small share, but one of its threads is runnable in every sample.
    """
    # A stopped process that is being traced has the state `t`.
    if "T" in looks[-1] or all(states == {"t"} for states in looks):
        return "stopped"
    if cores >= 0.8 or (cores and all("R" in states for states in looks)):
        return f"spinning ({cores:.0%} of a core)"
    if all("R" in states for states in looks):
        return "waiting for a core"
    if all("D" in states for states in looks):
        return "blocked in the kernel"
    return f"working ({cores:.0%} of a core)" if cores >= 0.1 else IDLE
