"""Looks up processes in the system's process table. A process that has ended gives an empty answer, not an error."""

import os
import re
from contextlib import suppress
from typing import Any

import psutil

from harness.process import interpreters

_CHROMIUM_TYPE = re.compile(r"(?:^| )--type=(zygote|renderer|gpu|utility)(?:-process)?(?: |$)")
_CHROMIUM_PROFILE = re.compile(r" --user-data-dir=(.+?)(?= --| /?[a-z]+:|$)")


def command_line(pid: int) -> str:
    """Return the command line as one string, because Chromium and others replace their arguments with one string."""
    try:
        return " ".join(psutil.Process(pid).cmdline()).strip()
    except psutil.Error:
        return ""


def name(pid: int) -> str:
    try:
        return psutil.Process(pid).name()
    except (psutil.Error, OSError):  # On Windows, a process that is just ending can cause either.
        return ""


def parent_of(pid: int) -> int | None:
    try:
        return psutil.Process(pid).ppid()
    except psutil.Error:
        return None


def status(pid: int) -> str:
    """Return psutil's status of the process. On Linux, that is the status of its main thread."""
    try:
        return psutil.Process(pid).status()
    except psutil.Error:
        return psutil.STATUS_DEAD


def family(pid: int) -> list[int]:
    """Return the pid and the pids of all its descendants, or an empty list if the process is gone."""
    try:
        return [pid, *(each.pid for each in psutil.Process(pid).children(recursive=True))]
    except psutil.Error:
        return []


def is_gone(pid: int) -> bool:
    return status(pid) in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)


def is_stopped(pid: int) -> bool:
    return status(pid) == psutil.STATUS_STOPPED


def is_frozen(pid: int) -> bool:
    """Return whether the process is stopped, by a signal or by its tracer."""
    return status(pid) in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


def ancestors(pid: int) -> list[int]:
    try:
        return [each.pid for each in psutil.Process(pid).parents()]
    except psutil.Error:
        return []


def chromium_role(command: str) -> str | None:
    """Return `zygote`, `renderer`, `gpu` or `utility` if the command line is that of a Chromium helper process."""
    found = _CHROMIUM_TYPE.search(command)
    return found[1] if found else None


def is_chromium_helper(pid: int) -> bool:
    return bool(chromium_role(command_line(pid)))


def is_shell(pid: int) -> bool:
    return interpreters.is_shell(command_line(pid).partition(" ")[0])


def chromium_browser(pids: list[int]) -> int | None:
    """Return the process that started Chromium's helpers, or None. `pids` must list parents first."""
    for pid in pids:
        if is_chromium_helper(pid) and (parent := parent_of(pid)) in pids:
            return None if is_chromium_helper(parent) else parent
    return None


def chromium_profiles(pids: list[int]) -> set[str]:
    """Return the profile folders that these Chromium processes really use.

    Only the helpers' command lines are reliable, because an app can override the `--user-data-dir` that it was given.
    """
    return {profile for pid in filter(is_chromium_helper, pids) for profile in profiles_named_by(pid)[:1]}


def profiles_named_by(pid: int) -> list[str]:
    """Return the folder of each `--user-data-dir` in the process's command line."""
    try:
        named = _CHROMIUM_PROFILE.findall(command_line(pid))
        return [each if os.path.isabs(each) else os.path.join(psutil.Process(pid).cwd(), each) for each in named]
    except psutil.Error:
        return []


def listening_addresses(pid: int, port: int) -> list[str]:
    try:
        connections = psutil.Process(pid).net_connections("tcp")
    except psutil.Error:
        return []
    return [
        each.laddr.ip
        for each in connections
        if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port
    ]


def served_addresses(pid: int) -> list[str]:
    """Return the TCP ports on which the process listens, and the names of the Unix sockets that it has bound."""
    try:
        connections: list[Any] = psutil.Process(pid).net_connections("all")
    except psutil.Error:
        return []
    ports = [str(each.laddr.port) for each in connections if each.status == psutil.CONN_LISTEN]
    return ports + [each.laddr for each in connections if each.laddr and isinstance(each.laddr, str)]


def session_members(leader: int) -> list[int]:
    members = []
    for pid in psutil.pids():
        with suppress(OSError):
            if pid and pid != leader and os.getsid(pid) == leader:
                members.append(pid)
    return members
