"""Compares a run with an earlier one, and sorts the findings into new, known and fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.record.gate import GateResult, GateRow
from harness.record.identity import Part, id_of
from harness.record.known import Known
from harness.record.run import Compared, Failure, Run, ScenarioResult, Standing, Status
from harness.record.verdict import Verdict


@dataclass(frozen=True)
class Baseline:
    run: Run
    current_files: set[str] = field(default_factory=set)
    """The scenario files of the current run, which is compared with the baseline. Files not yet run are included."""

    def parts_for(self, result: ScenarioResult) -> frozenset[str]:
        """Return the ids of everything that this scenario's failures reported in the baseline run.

        One failure may report several separate things, called parts, and each part has its own id.
        """
        return frozenset(
            part.id for earlier in self._runs_of(result) for each in _findings(earlier) for part in each.parts
        )

    def _runs_of(self, result: ScenarioResult) -> list[ScenarioResult]:
        """Return the baseline's results for this scenario.

        They are found by name, because a checkout may move. The path counts only if several files use that name, in
        the baseline or now: a copy of a scenario must not inherit the findings of its original.
        """
        named = [each for each in self.run.scenarios if each.name == result.name]
        in_same_file = [each for each in named if each.file == result.file]
        files = {each.file for each in named}
        return in_same_file or (named if len(files) == 1 and files.isdisjoint(self.current_files) else [])

    def apply_to(self, run: Run) -> None:
        """Accept the run's failures that the baseline has too, and store the list of new, known and fixed ones."""
        self.current_files.update(each.file for each in run.scenarios)
        for result in run.scenarios:
            known, had_failed = Known(baseline=self.parts_for(result)), bool(result.failures)
            if failures := [*result.expected_failures, *result.failures]:
                result.conclude_with([replace(each, known=known.in_baseline(each.parts)) for each in failures])
            if had_failed and not result.failures and result.file:  # The gate's own scenarios have no file.
                result.conclude_with([*result.expected_failures, *result.unknown_if_accepted])
        found = [each for result in run.scenarios for each in self._compare(result, run)]
        if run.gate:  # Each of the gate's scenarios has a row, which stands for it.
            found = list(self._compare_rows(run.gate, run))
        order = list(Status)
        run.baseline = Compared(self.run.id, sorted(dict.fromkeys(found), key=lambda each: order.index(each.status)))

    def _compare(self, result: ScenarioResult, run: Run) -> Iterator[Standing]:
        for each in _findings(result):
            status = Status.KNOWN if each.is_accepted else Status.NEW
            known = self.parts_for(result)
            new_parts = [part for part in each.parts if part.id not in known] if status is Status.NEW else []
            yield Standing(status, each.id, result.name, _title(each, result, new_parts))
        repeats = [each for each in run.scenarios if (each.file, each.name) == (result.file, result.name)]
        still_there = {part.id for repeat in repeats for each in _findings(repeat) for part in each.parts}
        for earlier in self._runs_of(result):
            for each in _findings(earlier):
                parts = [part for part in each.parts if part.is_cause] or each.parts
                gone = [part for part in parts if part.id not in still_there]
                if gone and run.finished and all(_would_show(repeat, earlier, each) for repeat in repeats):
                    is_whole = len(gone) == len(parts)
                    title = _title(each, earlier, [] if is_whole else gone)
                    yield Standing(Status.FIXED, each.id if is_whole else "", result.name, title)

    def _compare_rows(self, gate: GateResult, run: Run) -> Iterator[Standing]:
        earlier = [row for row in (self.run.gate.gates if self.run.gate else []) if _is_finding(row)]
        known = Known(baseline=frozenset(part.id for row in earlier for part in row.parts()))
        for row in filter(_is_finding, gate.gates):
            row.known = known.in_baseline(row.parts())
            yield _standing_of(row, Status.KNOWN if row.known else Status.NEW)
        is_same_scope = run.finished and _scope(run) == _scope(self.run)
        for row in earlier:
            verdicts = {each.verdict for each in gate.gates if each.name == row.name}
            # Some gates on the build's files have a row only when they find something.
            if verdicts == {Verdict.PASS} or (not verdicts and is_same_scope and not row.is_from_run):
                yield _standing_of(row, Status.FIXED)


def _findings(result: ScenarioResult) -> list[Failure]:
    return [each for each in [*result.failures, *result.expected_failures] if each.verdict is Verdict.FAIL]


def _would_show(result: ScenarioResult, earlier: ScenarioResult, failure: Failure) -> bool:
    """Return whether this run tested enough to find the earlier run's failure again, if that bug still existed."""
    if result.steps_not_run or result.ended_inside or any(each.verdict is Verdict.UNKNOWN for each in result.failures):
        return False
    if any(part.step in earlier.judged and not result.judged.get(part.step) for part in failure.parts):
        return False  # The check that found it was edited, deleted or skipped.
    if finding := earlier.finding_of(failure):
        swept, before = result.sweep, earlier.sweep
        if not (swept and before and set(swept.restrictions) <= set(before.restrictions)):
            return False
        return bool(swept.states and not swept.part and finding.fault in swept.faults)
    return not failure.across_rows or any(each.scales for each in result.measurements)


def _title(failure: Failure, result: ScenarioResult, only: Sequence[Part]) -> str:
    """Describe the failure in one line. If `only` holds some but not all of its parts, describe just those."""
    if 0 < len(only) < len(failure.parts):
        title = "; ".join(part.message for part in [part for part in only if part.is_cause] or only)
    else:
        title = finding.title if (finding := result.finding_of(failure)) else failure.message
    return title.partition("\n")[0]


def _scope(run: Run) -> tuple[bool, bool]:
    """Return whether the gate started the app, and whether it had a previous build."""
    return bool(run.scenarios), bool(run.gate and run.gate.previous)


def _is_finding(row: GateRow) -> bool:
    return row.verdict is Verdict.FAIL and not row.advisory


def _standing_of(row: GateRow, status: Status) -> Standing:
    return Standing(status, id_of(row.parts()), f"gate: {row.name}", row.evidence.partition("\n")[0])
