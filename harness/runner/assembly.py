"""Builds the parts of one run, and shuts them down afterwards."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from harness.errors import Unknown
from harness.process.interrupts import shielded
from harness.runner.stalls import StallEvidence
from harness.runtime.clock import Clock
from harness.runtime.context import Blueprint, RunContext
from harness.runtime.coverage import Coverage
from harness.runtime.evidence import Evidence
from harness.runtime.failures import failure
from harness.runtime.hooks import Observers
from harness.runtime.journal.file import Journal
from harness.runtime.monitor import EXIT_STATUS, Monitor
from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.displays import Displays
from harness.runtime.observers.drafts import Drafts
from harness.runtime.observers.filmstrips import Filmstrips
from harness.runtime.observers.loaded_files import Loads
from harness.runtime.observers.logs import Logs
from harness.runtime.observers.node_heaps import NodeHeaps
from harness.runtime.observers.relays import Relays
from harness.runtime.observers.sleeps import Sleeps
from harness.runtime.observers.stories import Stories
from harness.runtime.observers.tallies import Tallies
from harness.runtime.observers.terminals import Terminals
from harness.runtime.observers.usage import Sampler
from harness.runtime.observers.windows import Windows
from harness.runtime.output import RunOutput
from harness.runtime.processes import Processes
from harness.runtime.safe_ending import end_without_harm
from harness.runtime.sandbox.lending import lend
from harness.runtime.snapshots import FILE_CONTENTS, Snapshots
from harness.steps.exact_markers import has_exact_markers

OBSERVERS: list[type[RunObserver]] = [
    Logs,
    Loads,
    Displays,
    Drafts,
    NodeHeaps,
    Windows,
    Stories,
    Tallies,
    Sampler,
    Terminals,
    StallEvidence,
    Relays,
    Sleeps,
    Filmstrips,
]


@contextmanager
def assembled(blueprint: Blueprint, journal: Journal) -> Iterator[RunContext]:
    """Yield the context of a new run. When the block ends, kill the remaining processes and close the journal."""
    result, needs, sandbox = blueprint.result, blueprint.needs, blueprint.sandbox
    clock, observers = Clock(blueprint.timeout), Observers()
    processes = Processes(journal, sandbox.ledger, may_go_in_step=has_exact_markers(blueprint.foreseen))
    evidence = Evidence(result, blueprint.folder, blueprint.progress, clock, blueprint.variables.secrets)
    context = RunContext(
        sandbox=sandbox,
        variables=blueprint.variables,
        app=blueprint.app,
        mode=blueprint.mode,
        clock=clock,
        processes=processes,
        output=RunOutput(journal, processes, observers, clock),
        snapshots=Snapshots(blueprint.scanner, processes, observers, clock, needs.may_have(FILE_CONTENTS)),
        evidence=evidence,
        observers=observers,
        monitor=Monitor(
            processes, observers, clock, evidence, needs.may_have(EXIT_STATUS), blueprint.subject_at, blueprint.mode
        ),
        coverage=Coverage(),
        random=random.Random(f"{result.seed}:{result.name}"),
        blueprint=blueprint,
    )
    try:
        if user := blueprint.app.other_user() if blueprint.app else None:
            lend(sandbox, user)
        observers += [observer(context) for observer in OBSERVERS]
        yield context
    finally:
        with shielded(), closing(journal), closing(processes), ExitStack() as stack:
            for observer in observers:
                stack.callback(observer.close)
            stack.callback(processes.kill_all)
            try:
                end_without_harm(processes, sandbox, result, runs_in_project=blueprint.runs_in_project)
            except Unknown as harm:
                result.failures.append(failure(harm, None))
