"""Finds and loads the scenarios that paths and filters select. The mistakes of all files are reported together."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.errors import Misuse
from harness.runner.loading.extending import is_only_extended
from harness.runner.loading.load import load
from harness.runner.loading.scenario import Scenario
from harness.syntax.globs import walk
from harness.syntax.nodes import Collector, Mistakes, closest
from harness.wording import some

SUFFIXES = (".yaml", ".yml")
Loader = Callable[[Path, Mapping[str, str]], list[Scenario]]


def yaml_files(path: Path) -> list[Path]:
    if path.is_dir():
        found = (Path(entry.path) for entry in walk(str(path)) if entry.name.lower().endswith(SUFFIXES))
        return sorted(file for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts))
    if not path.exists():
        raise Misuse(f"there is no file or folder {path}")
    return [path]


def select(
    paths: Sequence[Path], overrides: Mapping[str, str], keyword: str | None, loader: Loader = load
) -> list[Scenario]:
    files: dict[Path, Path] = {}
    for path in paths:
        for file in yaml_files(path):
            files.setdefault(file.resolve(), file)
    if not files:
        raise Misuse(f"no .yaml or .yml file in {some(list(map(str, paths)))}")
    collector = Collector()
    scenarios = []
    for file in files.values():
        try:
            scenarios += loader(file, overrides)
        except Mistakes as mistakes:
            if not is_only_extended(file, files.values()):
                collector.found += mistakes.found
    collector.finish()
    wanted = (keyword or "").casefold()
    chosen = [each for each in scenarios if wanted in each.name.casefold() or wanted in Path(each.file).name.casefold()]
    if not chosen:
        raise Misuse(f"nothing selected: no scenario's name or file name contains {keyword!r}")
    return chosen


def unused_overrides(scenarios: Sequence[Scenario], overrides: Mapping[str, str]) -> Iterator[str]:
    """Yield a warning for each `--var` that no scenario uses.

    A name that looks misspelt raises `Misuse`, because the scenario would run with the default value and might pass.
    """
    lines = {line for scenario in scenarios for line in scenario.lines}
    words = {word for line in lines for word in re.findall(r"\w+", line)}
    declared = {name for scenario in scenarios for name in scenario.definitions} - overrides.keys()
    for name in overrides:
        if name not in words:
            if close := closest(name, declared):
                raise Misuse(f"no scenario uses --var {name}; did you mean {close}?")
            yield f"no scenario uses --var {name}"


def require_programs(scenarios: Sequence[Scenario]) -> None:
    needers = {program: scenario.file for scenario in reversed(scenarios) for program in sorted(scenario.programs)}
    if missing := [program for program in needers if not shutil.which(program)]:
        lines = [f"missing program: {program!r} is not on PATH, and {needers[program]} needs it" for program in missing]
        raise Misuse("\n".join(lines))
