"""Runs scenario files from Python, in the same way as `crash-harness run`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.api.outcome import objection, publishing, refusal
from harness.errors import Misuse
from harness.record.progress import Progress
from harness.record.store import RunStore
from harness.runner.loading.scenario import Scenario
from harness.suite import selection
from harness.suite.execution import Plan, execute


def run_file(
    path: str | os.PathLike[str],
    *,
    vars: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] = "reports",
    seed: int | None = None,
    keep: bool = False,
) -> Path:
    """Run a scenario file or a folder of them, and return the stored run's folder.

    Raise `NotPassed` unless all pass.
    """
    overrides = {name: str(value) for name, value in (vars or {}).items()}
    try:
        scenarios = selection.select([Path(path)], overrides, None)
        for warning in selection.unused_overrides(scenarios, overrides):
            raise Misuse(warning)
    except Misuse as misuse:
        raise refusal(misuse) from None
    return run_together(scenarios, out=out, seed=seed, keep=keep)


def run_together(scenarios: Sequence[Scenario], *, out: str | os.PathLike[str], seed: int | None, keep: bool) -> Path:
    """Run the scenarios as one stored run, and return its folder. Raise `NotPassed` unless all pass."""
    try:
        selection.require_programs(scenarios)
        store = RunStore(Path(out).absolute(), seed)
    except Misuse as misuse:
        raise refusal(misuse) from None
    with publishing(store):
        execute(Plan(scenarios=scenarios, keep=keep), store, Progress())
    if error := objection(store):
        raise error
    return store.folder
