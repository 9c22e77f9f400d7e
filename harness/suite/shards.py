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
    """Shard `index` of `count`. `how` is whatever else all the shards must agree on, as JSON values."""
    rows = Counter(scenario.file for scenario in scenarios)
    split = _worth_splitting(scenarios) if len(rows) < count else []
    # Whole files, since `scales` compares a matrix's rows; the largest first, to the shard with the least.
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
    """Not a sweep with `xfail`: a shard that got none of its bad states would fail it."""
    whole = {scenario.file for scenario in scenarios if not scenario.sweep or scenario.xfail}
    return sorted({scenario.file for scenario in scenarios} - whole)


def _typed(request: Request) -> list[str]:
    return [*request.command.options, *request.command.argv] if request.command else request.options()


def _fingerprint(scenarios: Sequence[Scenario], how: object) -> str:
    """Leaves out where the checkout lies, which differs between runners."""
    here = os.getcwd().rstrip("/") + "/"
    described = [
        [
            Path(scenario.file).name,
            scenario.place.source.lines,
            scenario.sweep and [f"{word}/".replace(here, "./") for word in _typed(scenario.sweep)],
            {name: f"{value}/".replace(here, "./") for name, value in {**scenario.overrides, **scenario.row}.items()},
        ]
        for scenario in scenarios
    ]
    # Or a shard that a cache kept from an earlier commit would stand in for one that is missing.
    commit = os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")
    return hashlib.sha256(json.dumps([__version__, how, described, commit], sort_keys=True).encode()).hexdigest()[:16]
