"""Combines the parts of a sweep that was split across several shards into one result."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from harness.record.run import Failure, ScenarioResult
from harness.record.sweep import Finding, SweepPart, SweepResult
from harness.record.verdict import Verdict, worst
from harness.wording import some

_WORK_VARIES = "the work differs too much from run to run. Sweep it in one job"


def join(results: Sequence[ScenarioResult], count: int) -> ScenarioResult:
    """Combine the shards' results for one sweep. `count` is the number of shards that should have given a result."""
    whole = max(results, key=lambda each: (each.verdict is Verdict.FAIL, each.verdict is Verdict.UNKNOWN))
    sweeps = [each.sweep for each in results if each.sweep and each.sweep.part]
    doubts = [Failure(message=why, verdict=Verdict.UNKNOWN) for why in _doubts(sweeps, count)]
    swept = _join_sweeps(sweeps) if sweeps else whole.sweep
    failures = _join_failures(results, swept.findings if swept else [])
    joined = replace(
        whole,
        sweep=swept,
        failures=[*(each for each in failures if not each.is_accepted), *doubts],
        expected_failures=[each for each in failures if each.is_accepted],
        notes=_unique(note for each in results for note in each.notes),
        attachments=[attachment for each in results for attachment in each.attachments],
        seconds=max(each.seconds for each in results),
        verdict=worst(each.verdict for parts in (results, doubts) for each in parts),
    )
    if sweeps and swept and joined.steps:
        joined.steps[-1].detail = swept.summary
    return joined


def _join_failures(results: Sequence[ScenarioResult], findings: Sequence[Finding]) -> list[Failure]:
    """Return the failures of all the shards, without duplicates.

    If several shards report the same finding, one failure combines everything that they reported about it.
    """
    joined: dict[str, Failure] = {}
    for result in results:
        for failure in [*result.failures, *result.expected_failures]:
            own = result.finding_of(failure)
            merged = next((each for each in findings if own and (each is own or _are_kin(each, own))), None)
            key = (merged and merged.case) or failure.message
            if merged and key in joined:
                failure = joined[key].made_of({part.id: part for part in failure.parts + joined[key].parts}.values())
            joined[key] = failure
    return list(joined.values())


def _are_kin(one: Finding, other: Finding) -> bool:
    return bool(one.kinship and other.kinship and not set(one.kinship.marks).isdisjoint(other.kinship.marks))


def _doubts(sweeps: Sequence[SweepResult], count: int) -> list[str]:
    """Return the reasons, if any, why the shards together may not have tried every state."""
    parts = [each.part for each in sweeps if each.part]
    if missing := sorted(set(range(1, count + 1)) - {part.index for part in parts}):
        return [f"no states came from shard {some([f'{index}/{count}' for index in missing])}"]
    if all(part.is_sample for part in parts):
        return []
    untried = {group for part in parts for group in part.left_to_others}.difference(*(p.taken or [] for p in parts))
    if untried or (_differ(parts) and any(part.taken is None for part in parts)):
        return [f"the shards did not list the same states, so some were tried by none: {_WORK_VARIES}"]
    moments = [part.failed_for_another for part in parts if part.failed_for_another]
    if moments and not any(each.findings for each in sweeps):
        return [f"a state failed [{moments[0]}], but not in the shard that it belongs to: {_WORK_VARIES}"]
    return []


def _differ(parts: Sequence[SweepPart]) -> bool:
    """Return whether the shards recorded different file operations, although they ran the same scenario.

    A file that only one shard recorded is ignored, because its name may contain a pid or the time.
    """
    changes = {each for part in parts for each in part.order.items()}
    return len({part.plan for part in parts}) > 1 or len(changes) > len(dict(changes))


def _join_sweeps(sweeps: Sequence[SweepResult]) -> SweepResult:
    parts = [each.part for each in sweeps if each.part]
    whole = replace(
        sweeps[0],
        part=None,
        points=sum(each.points for each in sweeps) - sum(part.points_of_all for part in parts[1:]),
        states=sum(each.states for each in sweeps),
        checks=[
            replace(counts[0], states=sum(each.states for each in counts))
            for counts in zip(*(each.checks for each in sweeps if each.checks), strict=False)
        ],
        classes=sum(each.classes for each in sweeps),
        classes_tried=sum(each.classes_tried for each in sweeps),
        known=sum(each.known for each in sweeps),
        failed=sum(each.failed for each in sweeps),
        left_out=sum(each.left_out for each in sweeps) - sum(part.left_out_by_all for part in parts[1:]),
        workers=max(each.workers for each in sweeps),
        refused=_unique(path for each in sweeps for path in each.refused),
        outside=_unique(path for each in sweeps for path in each.outside),
        untried=_unique(words for each in sweeps for words in each.untried),
        remarks=_unique(words for each in sweeps for words in each.remarks),
        findings=[],
        tried=[],
    )
    if _differ(parts):
        whole.remarks.append("each shard tried its classes in its own run of the work, and those runs differed")
    for each in sweeps:
        numbers = [_add(finding, whole.findings) for finding in each.findings]
        whole.tried += [
            replace(point, finding=None if point.finding is None else numbers[point.finding]) for point in each.tried
        ]
    return whole


def _add(finding: Finding, findings: list[Finding]) -> int:
    """Add the finding to the list, or merge it into an earlier one with the same cause, and return its index."""
    for index, earlier in enumerate(findings):
        ours, theirs = earlier.kinship, finding.kinship
        if ours and theirs and _are_kin(earlier, finding):
            earlier.states += finding.states
            ours.marks, ours.paths = _unique(ours.marks + theirs.marks), _unique(ours.paths + theirs.paths)
            earlier.title = ours.title.format(some(ours.paths, 3)) if ours.title else earlier.title
            return index
    findings.append(finding)
    return len(findings) - 1


def _unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
