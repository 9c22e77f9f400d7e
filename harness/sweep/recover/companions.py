"""Starts the companions again before each recovery, because under `run` they would have outlived the app's crash.

A companion is a helper process that the scenario started. It is started again if it still ran at the crash, and either
`setup` started it or it is a server. A client that the work started is not started again: it would repeat its requests
from the beginning, and so could put back what the crash had lost.

A companion is ready when it listens, and the `wait` steps that followed it in `setup` pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from msgspec import Struct

from harness.errors import Unknown
from harness.process import table
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import split
from harness.runtime.context import RunContext
from harness.runtime.processes import Role
from harness.steps.base import Step
from harness.steps.commands import Start
from harness.steps.sequence import perform, wait_until
from harness.syntax.forms import Spec
from harness.syntax.kinds import title


class Survivor(Struct):
    """Describes a companion (a helper process that the scenario started) that was still running at the crash.

    These are stored with a saved crash state, so that a replay can start the companions again.
    """

    step: int
    """The position of its `start` among the top-level steps, counting from the first step of `setup`."""
    addresses: list[str]
    """The ports and the socket paths on which the companion listened."""


def survivors(scenario: Scenario, context: RunContext) -> tuple[list[Survivor], list[str]]:
    """Return the running companions that a recovery needs again, and the labels of the others."""
    work, _, recovery = split(scenario.steps)
    earlier = [*scenario.setup, *work]
    found: list[Survivor] = []
    others: list[str] = []
    if all(map(_only_reads_files, recovery)):
        return found, others
    for each in context.processes.living(Role.COMPANION):
        at = next((at for at, spec in enumerate(earlier) if spec.node.place is each.place), None)
        addresses = sorted({address for pid in each.child.members() for address in table.served_addresses(pid)})
        if at is None or not (addresses or at < len(scenario.setup)):
            others.append(each.label)
        elif not any(_starts_the_same(earlier[at], later) for later in recovery):
            found.append(Survivor(at, addresses))
    return found, others


def _only_reads_files(step: Spec[Step]) -> bool:
    checks: Any = step.settled.get("expect")
    return isinstance(checks, list) and all(check.form.only_reads_files for check in checks)


def _starts_the_same(start: Spec[Step], other: Spec[Step]) -> bool:
    name = start.settled.get("name")
    return other.form is Start and (title(other) == title(start) or bool(name and name == other.settled.get("name")))


@dataclass(frozen=True)
class Companion:
    start: Spec[Step]
    waits: Sequence[Spec[Step]]
    """The steps with which `setup` waited for the companion to be ready."""
    addresses: Sequence[str]

    @classmethod
    def of(cls, survivor: Survivor, scenario: Scenario) -> "Companion":
        waits = takewhile(_may_wait_for_companion, scenario.setup[survivor.step + 1 :])
        return cls([*scenario.setup, *scenario.steps][survivor.step], list(waits), survivor.addresses)

    def bring_back(self, context: RunContext) -> None:
        """Start the companion, and wait until it is ready. Call this as a part of the run's setup."""
        for address in self.addresses:
            path = context.path(address).resolve()
            if context.sandbox.holds(path) and path.is_socket():
                path.unlink()  # The state holds the socket's file, which would keep the server from binding it.
        records = context.evidence.result.steps
        perform([self.start], context, records)
        started = context.processes.all[-1]
        if self.addresses and not wait_until(
            context, lambda: any(map(table.served_addresses, started.child.members()))
        ):
            raise Unknown(f"{started.label} was started again for the recovery, but did not listen")
        perform(self.waits, context, records)


def _may_wait_for_companion(step: Spec[Step]) -> bool:
    """Return whether the step is a `wait`, other than one for the output of the app."""
    check = step.settled.get("wait")
    if not isinstance(check, Spec):
        return False
    return not check.form.reads_output or ("from" in check.form.fields and check.has("from"))
