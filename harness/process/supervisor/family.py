"""The interface for finding a command's family, which is its first process and all the descendants of that process."""

from abc import ABC, abstractmethod
from typing import NamedTuple


class Member(NamedTuple):
    pid: int
    parent: int
    group: int


class Family(ABC):
    survey_interval: float | None = None
    """How often, in seconds, `members` must be called so that no process is missed. None means no need to poll."""

    def tag(self) -> dict[str, str]:
        """Return the variables to add to the command's environment, by which its processes can be recognised."""
        return {}

    @abstractmethod
    def members(self) -> list[Member]:
        """Return the living processes, parents first."""

    @abstractmethod
    def is_still(self, pid: int) -> bool:
        """Return whether SIGSTOP has taken effect, so that no thread of the process can run more of the app's code."""

    def is_stopping(self, pid: int) -> bool:
        """Return whether the process was told to stop, but may still create a child that starts out stopped.

        That happens only on Linux, to a process that is not traced.
        """
        return False

    @abstractmethod
    def is_extinct(self, has_children: bool) -> bool:
        """Return whether every process has ended. `has_children` says whether the supervisor still has a child."""
