"""Records the sandbox's files at named moments, for checks that compare the present with such a moment."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from harness.runtime.clock import Clock
from harness.runtime.hooks import Observers
from harness.runtime.processes import Processes
from harness.runtime.sandbox.listing import Listing, Scanner
from harness.syntax.needs import Need

FILE_CONTENTS = Need("a digest of every file at each snapshot")


@dataclass(eq=False)
class Snapshots:
    _scanner: Scanner
    _processes: Processes
    _observers: Observers
    _clock: Clock
    reads_content: bool
    listings: dict[str, Listing] = field(default_factory=dict)
    taken_at: dict[str, int] = field(default_factory=dict)
    """The time of each snapshot in nanoseconds, by the system clock, so that it compares with files' timestamps."""

    def scan(self, *, content: bool = True, wanted: Callable[[str], object] = bool) -> Listing:
        at_rest = not self._processes.living()
        return self._scanner.scan(self._clock.patience(), content=content, at_rest=at_rest, wanted=wanted)

    def look_at(self, paths: Iterable[str]) -> Listing:
        return self._scanner.look_at(paths, self._clock.patience(), at_rest=not self._processes.living())

    def take(self, name: str, *, list_files: bool = False) -> None:
        """Take a named snapshot. The files are listed only if a check needs their contents, or with `list_files`."""
        for observer in self._observers:
            observer.snapshot(name)
        self.taken_at[name] = time.time_ns()
        if self.reads_content or list_files:
            self.listings[name] = self.scan(content=self.reads_content)
