"""Splits a selection between the jobs of a CI matrix, the same way on every machine."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness import __version__
from harness.record.run import Shard
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import Request


def take(scenarios: Sequence[Scenario], index: int, count: int, how: object) -> tuple[list[Scenario], Shard]:
    """Return the scenarios of shard `index` out of `count`, and the record of that shard.

    `how` holds any other settings on which all shards must agree, as JSON values.
    """
    rows = Counter(scenario.file for scenario in scenarios)
    split = _worth_splitting(scenarios) if len(rows) < count else []
    # Assign whole files to shards, because `scales` compares the rows of a file's matrix. The file with the most rows
    # is assigned first, and each file goes to the shard that has the fewest rows so far.
    loads = [0] * min(count, len(rows))
    mine = set(split)
    for file, size in rows.most_common():
        if file in split:
            continue
        lightest = loads.index(min(loads))
        loads[lightest] += size
        if lightest == index - 1:
            mine.add(file)
    places = {file: place for place, file in enumerate(rows) if file in mine}
    shard = Shard(index=index, count=count, selection=_fingerprint(scenarios, how), places=places, split=split)
    return [scenario for scenario in scenarios if scenario.file in mine], shard


def _worth_splitting(scenarios: Sequence[Scenario]) -> list[str]:
    """Return the files whose sweeps can be split among shards.

    A sweep with `xfail` cannot be split, because a shard that got none of the failing crash states would miss the
    expected failure.
    """
    whole = {scenario.file for scenario in scenarios if not scenario.sweep or scenario.xfail}
    return sorted({scenario.file for scenario in scenarios} - whole)


def _typed(request: Request) -> list[str]:
    return [*request.command.options, *request.command.argv] if request.command else request.options()


def _fingerprint(scenarios: Sequence[Scenario], how: object) -> str:
    """Return a digest of the selection. The checkout's path is left out, because it differs between CI runners."""
    here = os.getcwd().rstrip("/") + "/"
    described = [
        [
            Path(scenario.file).name,
            scenario.lines,
            scenario.sweep and [f"{word}/".replace(here, "./") for word in _typed(scenario.sweep)],
            {name: f"{value}/".replace(here, "./") for name, value in {**scenario.overrides, **scenario.row}.items()},
        ]
        for scenario in scenarios
    ]
    # Include the commit, so that a cached shard of an earlier commit cannot replace a missing shard.
    commit = os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")
    return hashlib.sha256(json.dumps([__version__, how, described, commit], sort_keys=True).encode()).hexdigest()[:16]
