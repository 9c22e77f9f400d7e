"""Merges several stored runs into one. Shards give a PASS only if each is present exactly once and has finished."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Misuse
from harness.record import store
from harness.record.run import Failure, Run, ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.report.evidence import follow_move, transfer
from harness.report.joining import join
from harness.wording import some

_DEEPEST = 4
"""How many levels of folders are searched for stored runs, to allow for the nesting of downloaded CI artifacts."""


@dataclass(frozen=True)
class StoredRun:
    run: Run
    folder: Path

    @property
    def name(self) -> str:
        return f"shard {shard.index}/{shard.count}" if (shard := self.run.shard) else f"the run in {self.folder}"


def _records(path: Path, depth: int = 0) -> Iterator[Path]:
    if (path / store.RECORD).is_file():
        yield path / store.RECORD
    elif depth < _DEEPEST:
        for inner in sorted(path.iterdir()):
            if inner.is_dir() and not inner.is_symlink():
                yield from _records(inner, depth + 1)


def find(paths: Sequence[Path]) -> list[StoredRun]:
    """Load the runs at these paths, searching inside any folder that is not itself a run.

    A run that is found twice, for example through `latest`, is returned once. An earlier merge is left out if all
    the runs that it was made from are found too.
    """
    found: list[StoredRun] = []
    for path in paths:
        records = list(_records(path)) if path.is_dir() else [path]
        if not records:
            raise Misuse(f"there is no stored run in {path}")
        for record in records:
            run = store.load(record)
            if all(run != each.run for each in found):
                found.append(StoredRun(run, record.parent.resolve() if record.parent.is_symlink() else record.parent))
    ids = {each.run.id for each in found if not each.run.merged}
    found = [each for each in found if not (each.run.merged and ids.issuperset(each.run.merged))]
    for each in found:
        follow_move(each.run, each.folder)
        claimed = each.run.verdict
        each.run.judge()
        each.run.verdict = worst([claimed, each.run.verdict])
    return found


def gaps(parts: Sequence[StoredRun]) -> Iterator[str]:
    """Yield the reasons why these runs do not add up to one complete run."""
    yield from (f"{part.name} did not finish" for part in parts if not part.run.finished)
    shards = [part.run.shard for part in parts if part.run.shard]
    counts = sorted({shard.count for shard in shards})
    if len(counts) > 1:
        yield f"the shards do not belong together: they are of {' and of '.join(map(str, counts))}"
    elif len({shard.selection for shard in shards}) > 1:
        yield "the shards do not belong together: their commits, scenarios, options or versions of crash-harness differ"
    elif shards:
        (count,) = counts
        times = Counter(shard.index for shard in shards)
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in times]:
            yield f"shard {missing[0]} is missing" if len(missing) == 1 else f"shards {some(missing)} are missing"
        for index in (index for index in times if times[index] > 1):
            ids = [part.run.id for part in parts if part.run.shard and part.run.shard.index == index]
            yield f"shard {index}/{count} is there {times[index]} times, as runs {some(ids)}"


def merge(parts: Sequence[StoredRun], out: Path) -> StoredRun:
    """Merge the runs into a new stored run under `out`, which gets a copy of their evidence."""
    if sum(part.run.gate is not None for part in parts) > 1:
        raise Misuse("a merged run can hold only one release gate; report each build by itself")
    parts = sorted(parts, key=lambda part: part.run.shard.index if part.run.shard else 0)
    stored = store.RunStore(out, parts[0].run.seed)
    run = stored.run
    placed: list[tuple[int, ScenarioResult]] = []
    split: dict[tuple[int, int, str, int], list[ScenarioResult]] = defaultdict(list)
    for number, part in enumerate(parts, 1):
        transfer(part.run, part.folder, stored.folder, f"part-{number}")
        shard, rank = part.run.shard, Counter[str]()
        for result in part.run.scenarios:
            place = shard.places.get(result.file, -1) if shard else -1
            rank[result.file] += 1
            if shard and result.file in shard.split:
                split[place, shard.count, shard.selection, rank[result.file]].append(result)
            else:
                placed.append((place, result))
        run.failures += part.run.failures
        run.tables += part.run.tables
        run.gate = run.gate or part.run.gate
        run.merged += part.run.merged or [part.run.id]
    placed += [(place, join(results, count)) for (place, count, _, _), results in split.items()]
    run.scenarios = [result for _, result in sorted(placed, key=lambda each: each[0])]
    run.failures += [Failure(message=gap, verdict=Verdict.UNKNOWN) for gap in gaps(parts)]
    run.started = min(part.run.started for part in parts)
    run.machines = sorted({machine for part in parts for machine in part.run.machines})
    run.seconds = max(part.run.seconds for part in parts)
    run.finished = True
    run.judge()
    run.verdict = worst([run.verdict, *(part.run.verdict for part in parts)])
    store.write_whole(stored.folder / store.RECORD, store.encode(run))
    return StoredRun(run, stored.folder)
