"""Looks up the user that `app.user` names. Only root can run a command as another user."""

import os
import sys
from functools import cache
from typing import NamedTuple

from harness.errors import Misuse

if sys.platform != "win32":
    import pwd


class User(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]


@cache
def user_named(name: str) -> User | None:
    """Return the user with this name, or None if the harness already runs as that user.

    The answer is kept, so that a sweep's workers never ask again. `os.getgrouplist` connects to the name service while
    it holds Python's global lock. In a worker, each connection waits for another thread, so that call would never end.
    """
    try:
        found = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise Misuse(f"app.user: there is no user called {name!r}") from None
    if found.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise Misuse(f"app.user: only root can run the app as {name}; run the harness as root, or as {name}")
    return User(name, found.pw_uid, found.pw_gid, os.getgrouplist(name, found.pw_gid))
