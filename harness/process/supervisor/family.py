"""Every process that a launch led to. Each system has its own way to find them."""

from abc import ABC, abstractmethod
from typing import NamedTuple


class Member(NamedTuple):
    pid: int
    parent: int
    group: int


class Family(ABC):
    survey_interval: float | None = None
    """How often `members` must be called so as not to lose track; None for never."""

    def tag(self) -> dict[str, str]:
        """What to add to the launched command's environment."""
        return {}

    @abstractmethod
    def members(self) -> list[Member]:
        """The living ones, parents first."""

    @abstractmethod
    def is_still(self, pid: int) -> bool:
        """After SIGSTOP: none of its threads can run another instruction of the app."""

    @abstractmethod
    def is_extinct(self, has_children: bool) -> bool:
        """Nothing is left, given whether the supervisor has a child that it has not reaped."""
