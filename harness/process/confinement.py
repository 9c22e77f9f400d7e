"""Keeps the commands of one sweep from changing paths that are not allowed, and reports what they tried to change.

A command may still make new files directly in /tmp and /dev/shm. The entries that those two folders had at the start
are read-only, but entries that other programs create there later are not protected. Making a hard link to a file
outside the allowed folders fails with EXDEV, as it does between two file systems.

In a mount namespace, a rename between the sandbox and an allowed folder also fails with EXDEV. Unless the harness runs
as root, other users' files appear there to belong to the user `nobody`.

Under Landlock with no tracer, new files in /tmp are refused. Everything inside an allowed folder is then writable, even
the user's folder that the sweep copied.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path

from harness.errors import Unknown
from harness.process import pool, wire
from harness.process.fence import CLOSED, EVERYWHERE, LANDLOCK, NAMESPACE, OPEN_FOR_NEW_FILES, UNENFORCED, Fence
from harness.process.host import host
from harness.process.ledger import remove_folder
from harness.process.messages import LARGEST_SHADOW_COPY, ConfinementOrders, GuardOrders


class NoConfinement(Unknown):
    """This system cannot refuse a command's writes."""


class UnknownPath(StrEnum):
    """A placeholder for the path of a refused write, when the tracer could not find out that path.

    The value is a folder that certainly contains the path.
    """

    HIDDEN_BY_PROCESS = EVERYWHERE


class Confinement:
    """Confines commands with the strongest mechanism that this machine allows. Close it when no command is left."""

    def __init__(self, fence: Fence, scratch: Path, *, has_tracer: bool) -> None:
        self.fence, self.has_tracer = fence, has_tracer
        self.keep_records_in(scratch)
        self._originals = scratch / "originals"
        self._guards_all = self._is_shadowed = False
        self.orders = self._choose()

    def keep_records_in(self, scratch: Path) -> None:
        """Begin a new list of refusals in this folder. Each forked worker needs one, to list only its own."""
        self._log, self._shadow, self._logged = scratch / "refused", scratch / "shadow", 0
        self._log.write_bytes(b"")

    def _choose(self) -> ConfinementOrders | None:
        """Return the settings for the first way of blocking writes that works here: a mount namespace, or Landlock.

        Each way is tested with a real supervisor process. If writes are allowed everywhere, neither is needed.
        """
        rules = self.fence.rules
        if self.fence.allows(EVERYWHERE):
            return ConfinementOrders(UNENFORCED, rules, self.has_tracer) if self.has_tracer else None
        # Landlock cannot tell a new file in /tmp from an existing one. So without the tracer, both are refused.
        without_tmp = rules if self.has_tracer else rules | {os.path.realpath(host.temp_folder()): CLOSED}
        reasons = []
        for mechanism, kept in ((NAMESPACE, rules), (LANDLOCK, without_tmp)) if host.can_confine else ():
            try:
                pool.give_back(pool.take(orders := ConfinementOrders(mechanism, kept, self.has_tracer)))
            except Unknown as refusal:
                reasons.append(refusal.message)
            else:
                self.fence = Fence(kept)
                return orders
        raise NoConfinement("; ".join(reasons) or f"{host.name} offers no way to block a program's writes")

    @property
    def mechanism(self) -> str:
        return self.orders.mechanism if self.orders else UNENFORCED

    @property
    def needs_tracer(self) -> bool:
        """Whether every command must be traced, because the tracer refuses what Landlock cannot."""
        return self.has_tracer and self.mechanism == LANDLOCK

    def guard_orders(self, *, is_traced: bool) -> GuardOrders | None:
        """Return the settings with which the tracer refuses a new command's forbidden writes, or None if unneeded."""
        if self.has_tracer and (is_traced or self._guards_all or self.needs_tracer):
            shadow = str(self._shadow) if self._is_shadowed else None
            return GuardOrders(str(self._log), shadow, str(self._originals), self.needs_tracer)
        return None

    def list_temp_folders(self) -> dict[str, list[str]]:
        """Return the entries of each folder, such as /tmp, in which commands may make new files."""
        return {path: os.listdir(path) for path, rule in self.fence.rules.items() if rule == OPEN_FOR_NEW_FILES}

    @contextmanager
    def removing_new_files(self) -> Iterator[None]:
        """After the block, remove the files that its traced commands created in /tmp and /dev/shm."""
        start = self._log.stat().st_size
        yield
        self._remove_new_files(start)

    @contextmanager
    def listing_refusals(self) -> Iterator[None]:
        """Trace every command that starts in this block, so that `take_refused` can list their refused changes."""
        before, self._guards_all = self._guards_all, True
        try:
            yield
        finally:
            self._guards_all = before

    @contextmanager
    def shadowed(self) -> Iterator[Path]:
        """Redirect forbidden writes to temporary copies of the files, for the commands that start in this block.

        Yield the folder that holds the copies.
        """
        self._shadow.mkdir()
        # The app may run as another user. The mode of the parent folder keeps all other users out.
        self._shadow.chmod(0o777)
        self._is_shadowed = True
        try:
            with self.listing_refusals():
                yield self._shadow
        finally:
            self._is_shadowed = False
            remove_folder(self._shadow)

    def keep_original(self, path: str) -> None:
        """Save a copy of a real file, from which `shadowed` will later make its temporary copies.

        During the recoveries the real file is watched, and our own read of it would be taken for the app's.
        """
        with suppress(OSError):  # A file that cannot be read now cannot be read later either.
            if os.path.getsize(path) <= LARGEST_SHADOW_COPY:
                self._originals.mkdir(mode=0o700, exist_ok=True)
                os.makedirs(os.path.dirname(copy := f"{self._originals}{path}"), exist_ok=True)
                shutil.copyfile(path, copy)

    @property
    def has_refused(self) -> bool:
        """Whether any command has tried a forbidden write since the last call of `take_refused`."""
        return self._has_new(wire.REFUSED)

    @property
    def has_refused_while_shadowed(self) -> bool:
        """Whether redirecting a forbidden write to a temporary copy has failed since `take_refused` was last called."""
        return self._has_new(wire.NOT_SHADOWED)

    def _has_new(self, letter: str) -> bool:
        return bool(_entries(self._log_from(self._logged), letter))

    def _log_from(self, start: int) -> bytes:
        with self._log.open("rb", buffering=0) as log:
            log.seek(start)
            return log.read()

    def take_refused(self) -> list[str]:
        """Return the paths that commands tried to change without permission since the last call."""
        news = self._log_from(self._logged)
        self._logged += len(news)
        return [path or UnknownPath.HIDDEN_BY_PROCESS for path in _entries(news, wire.REFUSED)]

    def close(self) -> None:
        """End the confined supervisors, and remove the files that commands were seen to create in /tmp."""
        pool.close_idle()
        self._remove_new_files(0)

    def _remove_new_files(self, start: int) -> None:
        for path in sorted(_entries(self._log_from(start), wire.MADE_TEMPORARY), reverse=True):
            # A folder is removed only if it is empty. No symbolic link is followed.
            if (
                self.fence.rule_for(path) == OPEN_FOR_NEW_FILES
                and os.path.realpath(folder := os.path.dirname(path)) == folder
            ):
                with suppress(OSError):
                    os.rmdir(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def _entries(log: bytes, letter: str) -> list[str]:
    return list(dict.fromkeys(each[1:] for each in os.fsdecode(log).split("\0") if each.startswith(letter)))
