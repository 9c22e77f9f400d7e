"""Presents a run as a flat list of test cases, which is what CI systems expect."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from harness.record.run import Failure, Run, ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.report import styles, text
from harness.report.inert import inert

SUITE = "crash-harness"


@dataclass(kw_only=True)
class JUnitCase:
    name: str
    verdict: Verdict
    file: str = ""
    failures: list[Failure] = field(default_factory=list)
    advisory: bool = False
    known: list[str] = field(default_factory=list)
    """The messages of the failures that do not count because the baseline has them too."""
    scenario: ScenarioResult | None = None

    def lines(self) -> list[str]:
        """Return the lines that describe the failures, as the terminal shows them."""
        if self.scenario and self.scenario.failures:
            return list(text.outcome_lines(self.scenario))[:-1]
        return [line for failure in self.failures for line in styles.failure_lines(failure, self.file)]


def cases(run: Run) -> list[JUnitCase]:
    """Return a test case for each gate and scenario, plus one for the run itself if it failed or did not finish.

    Names are unique within a class, and at least one case has a verdict as bad as the run's.
    """
    found = [*_gates(run), *(_scenario(result, run) for result in run.scenarios)]
    failures = list(run.failures)
    if not run.finished:
        why = "the run was interrupted" if run.interrupted else "the run did not finish"
        failures.append(Failure(message=why, verdict=Verdict.UNKNOWN))
    if failures:
        found.append(JUnitCase(name="the run", verdict=worst(each.verdict for each in failures), failures=failures))
    # GitLab ignores a second test of the same class and name, and different files can have the same class.
    seen: Counter[tuple[str, str]] = Counter()
    for case in found:
        while (number := seen[key := (class_name(case.file), inert(case.name))] + 1) > 1:
            seen[key] = number
            case.name += f" #{number}"
        seen[key] = 1
    return found


def class_name(file: str) -> str:
    """Turn a scenario's path into a dotted class name, which Jenkins splits into package and class at the last dot."""
    parts = [part for part in PurePath(file.removesuffix(".yaml")).parts if part not in ("/", "..")]
    return inert(".".join([SUITE, *(part.replace(".", "_") for part in parts or ["run"])]))


def worst_first(found: Iterable[JUnitCase]) -> list[JUnitCase]:
    return sorted(found, key=lambda case: -list(Verdict).index(case.verdict))


def _scenario(result: ScenarioResult, run: Run) -> JUnitCase:
    # A file in the run's own folder is not named: its path differs in each run, so CI would see a new test each time.
    file = "" if run.id and f"{run.id}/" in result.file else result.file
    failures = result.failures
    if not failures and result.verdict is not Verdict.PASS:
        failures = [Failure(message="it did not finish", verdict=result.verdict)]
    known = [each.message for each in result.expected_failures if each.is_only_known]
    return JUnitCase(
        name=result.label, file=file, verdict=result.verdict, failures=failures, known=known, scenario=result
    )


def _gates(run: Run) -> Iterator[JUnitCase]:
    for row in run.gate.gates if run.gate else []:
        verdict, known = (Verdict.PASS, [row.evidence]) if row.known else (row.verdict, [])
        failures = [] if verdict is Verdict.PASS else [Failure(message=row.evidence, verdict=verdict)]
        yield JUnitCase(
            name=f"gate: {row.name}", verdict=verdict, failures=failures, advisory=row.advisory, known=known
        )
