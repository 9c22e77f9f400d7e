"""What a recovery inherits from the work, beside the files: its output, its processes and its variables."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.record.progress import Progress
from harness.record.run import ScenarioResult
from harness.runner.assembly import assembled
from harness.runtime.context import Blueprint, RunContext
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.journal.file import Journal
from harness.runtime.mode import Mode
from harness.runtime.processes import Role
from harness.runtime.sandbox.listing import Listing
from harness.signals import Signal


class Ran(NamedTuple):
    """A launch, command or companion."""

    role: Role
    name: str | None
    argv: list[str]
    start: int
    status: int | None
    """None if it was killed."""


@dataclass(frozen=True, kw_only=True)
class Past:
    journals: list[tuple[Path, int]] = field(default_factory=list)
    setup_end: int = 0
    ran: list[Ran] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    snapshots: dict[str, Listing] = field(default_factory=dict)
    strangers: tuple[int, ...] = ()
    """The pids of the work that other users' processes have by now."""

    @classmethod
    def of(cls, context: RunContext) -> "Past":
        journal = context.output.journal
        return cls(
            journals=[*journal.earlier, (journal.path, journal.now() - journal.base)],
            setup_end=context.output.setup_end,
            ran=[
                Ran(
                    each.role,
                    each.name,
                    list(each.child.command.argv),
                    each.start,
                    None if each.asked else each.main_status,
                )
                for each in context.processes.all
            ],
            values=dict(context.variables.values),
            snapshots={name: listing for name, listing in context.snapshots.listings.items() if name != "crash"},
        )

    @property
    def end(self) -> int:
        return sum(length for _, length in self.journals)

    def until(self, seen: int) -> list[tuple[Path, int]]:
        parts = []
        for path, length in self.journals:
            parts.append((path, min(length, seen)))
            seen -= parts[-1][1]
        return parts

    @contextmanager
    def continued(self, blueprint: Blueprint, seen: int, journal: Path) -> Iterator[RunContext]:
        """A run in which all this has happened, up to that position in the output."""
        variables = copy.copy(blueprint.variables)
        variables.values, variables.pids = {**variables.values, **self.values}, {}
        with assembled(replace(blueprint, variables=variables), Journal(journal, self.until(seen))) as context:
            context.output.setup_end = self.setup_end
            context.snapshots.listings |= self.snapshots
            for each in self.ran:
                # Whether it had ended by then is known only where it printed nothing more.
                status = -Signal.SIGKILL if each.status is None or seen < self.end else each.status
                context.processes.remember(each.role, each.name, each.argv, each.start, status)
            for observer in context.observers:
                observer.snapshot("start")
            yield context


def unreported(blueprint: Blueprint, mode: Mode) -> Blueprint:
    """For a run inside the sweep: it has a result of its own, shows no progress and keeps no files."""
    whole = blueprint.result
    result = ScenarioResult(name=whole.name, file=whole.file, seed=whole.seed, row=whole.row)
    folder = EvidenceFolder(blueprint.sandbox.scratch, "unwanted")
    return replace(blueprint, mode=mode, result=result, folder=folder, progress=Progress())
