"""Finds the checks that other packages offer through entry points, and imports each only when it is needed."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from harness.errors import Misuse

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Extensions:
    """One group of Python entry points, through which installed packages add steps or checks by name."""

    def __init__(self, noun: str, group: str | None) -> None:
        self._noun, self.group = noun, group

    @cached_property
    def _offers(self) -> dict[str, list["EntryPoint"]]:
        if not self.group:
            return {}
        # This module is slow to import, and a command that parses no check, such as `probe -- CMD`, does not need it.
        from importlib.metadata import entry_points

        offers: dict[str, list[EntryPoint]] = {}
        for entry in entry_points(group=self.group):
            offers.setdefault(entry.name, []).append(entry)
        return offers

    @property
    def names(self) -> Collection[str]:
        return self._offers.keys()

    def origin(self, name: str) -> str:
        """Describe, for a message, the class and the package that provide the step or check with this name."""
        return " and ".join(
            f"{entry.value} of the package {entry.dist.name}" if entry.dist else entry.value
            for entry in self._offers[name]
        )

    def load(self, name: str, kinds: Mapping[str, type]) -> None:
        """Import the step or check with this name from its package. Raise Misuse unless that adds it to `kinds`."""
        entry, *rivals = self._offers[name]
        lead = f"the {self._noun} {name!r} ({self.origin(name)})"
        if rivals:
            raise Misuse(f"{lead} is offered more than once; uninstall one")
        try:
            offered = entry.load()
        except (Exception, SystemExit) as error:
            raise Misuse(f"{lead} cannot be loaded: {type(error).__name__}: {error}") from None
        if name not in kinds:
            raise Misuse(f"{lead} is not a {self._noun} class with the field `{name} = argument(...)`")
        if kinds[name] is not offered:
            raise Misuse(f"{lead} has a name that {kinds[name].__module__}:{kinds[name].__name__} already uses")
