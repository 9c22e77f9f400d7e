"""Carries the work's output, processes and variables over to a recovery, which continues the same scenario."""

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
    """A process that the work started: a launch of the app, a command or a companion."""

    role: Role
    name: str | None
    argv: list[str]
    start: int
    """The position in the output at which the process started."""
    status: int | None
    """The exit status, or None if the process was killed."""


@dataclass(frozen=True, kw_only=True)
class Past:
    """Everything that a run has done so far, apart from its changes to files."""

    journals: list[tuple[Path, int]] = field(default_factory=list)
    """The files that hold the output, in order, each with the number of its bytes that belong to this run."""
    setup_end: int = 0
    ran: list[Ran] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    snapshots: dict[str, Listing] = field(default_factory=dict)
    strangers: tuple[int, ...] = ()
    """The pids of the work that unrelated processes must hold during the recovery, to simulate reused pids."""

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
        """Return `journals`, cut off at the position `seen` in the output."""
        parts = []
        for path, length in self.journals:
            parts.append((path, min(length, seen)))
            seen -= parts[-1][1]
        return parts

    @contextmanager
    def continued(self, blueprint: Blueprint, seen: int, journal: Path) -> Iterator[RunContext]:
        """Open a new run that continues this one from the position `seen` in its output."""
        variables = copy.copy(blueprint.variables)
        variables.values, variables.pids = {**variables.values, **self.values}, {}
        with assembled(replace(blueprint, variables=variables), Journal(journal, self.until(seen))) as context:
            context.output.setup_end = self.setup_end
            context.snapshots.listings |= self.snapshots
            for each in self.ran:
                # A process is known to have exited before the crash only if the crash came after all the output.
                status = -Signal.SIGKILL if each.status is None or seen < self.end else each.status
                context.processes.remember(each.role, each.name, each.argv, each.start, status)
            for observer in context.observers:
                observer.snapshot("start")
            yield context


def unreported(blueprint: Blueprint, mode: Mode) -> Blueprint:
    """Return the blueprint for a run inside a sweep: it has its own result, and no progress display or evidence."""
    whole = blueprint.result
    result = ScenarioResult(name=whole.name, file=whole.file, seed=whole.seed, row=whole.row)
    folder = EvidenceFolder(blueprint.sandbox.scratch, "unwanted")
    return replace(blueprint, mode=mode, result=result, folder=folder, progress=Progress())
