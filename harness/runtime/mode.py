"""Describes how the runs inside a sweep differ from a plain run."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from harness.errors import Aspect
from harness.process.messages import TraceOrders
from harness.record.identity import spelled


class OngoingRecording(Protocol):
    @property
    def orders(self) -> TraceOrders | None: ...

    def own_changes(self) -> AbstractContextManager[None]:
        """Record the changes that the harness itself makes to the sandbox in this block, which no tracer sees."""


class FileVersions(Protocol):
    def strays(self, wanted: re.Pattern[str]) -> tuple[int, list[str]]:
        """Return how many files match, and a message for each whose content is neither its old nor its new version."""


@dataclass(frozen=True, kw_only=True)
class Mode:
    """The settings by which a run inside a sweep differs from an ordinary run. The defaults are an ordinary run's."""

    is_one_of_many: bool = False
    """Whether this run is one of a sweep's many recoveries.

    In such a run, a step that finds nothing to act on passes, because another state may have something. Usage figures
    are not kept.
    """
    traced: bool = False
    """Whether every command is traced, so that a recording can begin at any moment."""
    recording: OngoingRecording | None = None
    versions: FileVersions | None = None
    """The versions of each file that the work wrote. This is set only during a recovery."""

    def ending(self, message: str, status: int | None) -> Aspect:
        """Return the aspect that tells how a failed program ended. `status` is None if it did not end in time.

        The ending is part of the failure's id. In a sweep, that holds only for states whose damage was not drawn at
        random, because random damage can give another status in each run.
        """
        how = "no end" if status is None else f"status {spelled(status)}"
        return Aspect("", message, way=how) if self.is_one_of_many else Aspect(how, message)
