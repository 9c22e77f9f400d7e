"""What a process is doing: spinning, idle, stopped or blocked."""

import time
from collections.abc import Iterable

from harness.process.host import host

IDLE = "idle"
_LOOKS = 10
_LOOK_INTERVAL = 0.025


def activities(pids: Iterable[int]) -> dict[int, str]:
    """Watch them for a quarter of a second. Those that end meanwhile are left out."""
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
    """On a crowded machine a spinning process gets little of a core, but it always wants one."""
    if "T" in looks[-1] or all(states == {"t"} for states in looks):  # under a tracer it shows as t
        return "stopped"
    if cores >= 0.8 or (cores and all("R" in states for states in looks)):
        return f"spinning ({cores:.0%} of a core)"
    if all("R" in states for states in looks):
        return "waiting for a core"
    if all("D" in states for states in looks):
        return "blocked in the kernel"
    return f"working ({cores:.0%} of a core)" if cores >= 0.1 else IDLE
