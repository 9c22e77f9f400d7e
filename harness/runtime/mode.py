"""All the ways in which the runs inside a sweep differ from a plain run."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from harness.process.messages import TraceOrders


class OngoingRecording(Protocol):
    @property
    def orders(self) -> TraceOrders | None: ...

    def own_changes(self) -> AbstractContextManager[None]:
        """Around a step that changes the sandbox from within the harness, where no tracer sees it."""


class FileVersions(Protocol):
    def strays(self, wanted: re.Pattern[str]) -> tuple[int, list[str]]:
        """How many files match, and what is wrong with each that is neither old nor new."""


@dataclass(frozen=True, kw_only=True)
class Mode:
    """The defaults are those of a plain run."""

    is_one_of_many: bool = False
    """A step that finds nothing to act on passes, as another state may have something. No figures are kept."""
    traced: bool = False
    """Every command is traced, so that a recording can begin at any moment."""
    recording: OngoingRecording | None = None
    versions: FileVersions | None = None
    """In a recovery: what the work had put in each file."""
