"""Implements `--prove`, which requires that a scenario fails when its data is destroyed at the crash.

A scenario that still passes then says nothing about that data.
"""

import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from harness.checks.base import Check
from harness.errors import FailureCause, Misuse, Unknown
from harness.process.host import host
from harness.record.masking import Masker
from harness.record.progress import Progress
from harness.record.run import Failure, ScenarioResult, StepResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import Settings
from harness.runner.running import new_result, perform_steps, run_scenario
from harness.runner.verdict import compares_rows
from harness.runtime.context import RunContext
from harness.runtime.coverage import Coverage
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import failure
from harness.runtime.hooks import Observer
from harness.runtime.sandbox.listing import compare
from harness.steps.crash import Crash
from harness.syntax.forms import Spec
from harness.syntax.kinds import title
from harness.syntax.nodes import Place
from harness.syntax.variables import Pending
from harness.wording import clip, some

TITLE = "--prove"


def _not_proved(why: str) -> Unknown:
    return Unknown(f"not proved{why}", cause=FailureCause.NOT_PROVED)


def require_provable(scenario: Scenario) -> None:
    app = scenario.app(scenario.variables(dict.fromkeys(("data", "home", "tmp"), Pending()), lambda _: 1))
    if app and app.home == "real":
        raise Misuse(f"{app.place}: --prove does not work with `home: real`: it may destroy data only in the sandbox")


def conclusion(
    destroyed: list[str], failures: Sequence[Failure], judged: Collection[Place], foreseen: Sequence[Spec[Any]]
) -> str:
    """Return a sentence on how the scenario failed when `--prove` ran it again with the app's data destroyed.

    Raise UNKNOWN if that run did not fail.
    """
    if not destroyed:
        why = failures[0].message if failures else "the work changed no file in the sandbox before a crash"
        raise _not_proved(f", as nothing was destroyed: {why}")
    wreck = f"with {some(destroyed, 3)} destroyed at the crash"
    if caught := next((each for each in failures if each.verdict is Verdict.FAIL), None):
        return f"{wreck}, it fails: {clip(caught.message, 160)}"
    if failures:
        raise _not_proved(f": {wreck}, the scenario gives UNKNOWN instead of FAIL: {failures[0].message}")
    checks = [spec for spec in foreseen if issubclass(spec.form, Check) and spec.node.place in judged]
    names = [f"{title(spec)}{f' (line {line})' if (line := spec.node.place.line) else ''}" for spec in checks]
    blind = f"; these checks noticed nothing: {some(names, 10)}" if names else ""
    raise _not_proved(f": the scenario also passes {wreck}{blind}")


class _Destroyer(Observer):
    """Destroys the files that changed since `setup`, at each crash. A file is emptied, or removed if it was empty."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._start = context, context.snapshots.scan(content=False)
        self.destroyed: dict[str, None] = {}

    def snapshot(self, name: str) -> None:
        if name != "crash":
            return
        context = self._context
        if places := host.mount_points_in(context.sandbox.root):
            raise Unknown(f"something is mounted at {context.sandbox.show(places[0])}, and its files may be real ones")
        if not self.destroyed:
            context.coverage.exercised.clear()  # Earlier checks could not have noticed the damage.
        differences = compare(self._start, context.snapshots.scan(content=False))
        for path in map(Path, [*differences.added, *differences.changed]):
            if path.is_symlink() or not path.is_file() or not context.sandbox.holds(path):
                continue
            info = path.stat()
            if info.st_size and info.st_nlink == 1 and os.access(path, os.W_OK):
                os.truncate(path, 0)
            else:  # A hard link may share its content with a real file, so replace only the name.
                path.unlink()
                if info.st_size:
                    path.touch(info.st_mode & 0o777)
            self.destroyed[context.sandbox.show(path)] = None


def prove(scenario: Scenario, settings: Settings, result: ScenarioResult) -> None:
    """Run a passing scenario again with its data destroyed, and add a failure unless that second run fails.

    Call this after the first run has ended and before its verdict is settled.
    """
    result.proof_not_run = bool(result.failures or result.expected_failures)
    if result.proof_not_run or (scenario.xfail and not compares_rows(result)):
        return
    crashes = [spec for spec in scenario.foreseen if spec.form is Crash]
    step = StepResult(title=TITLE, at=result.seconds)
    result.steps.append(step)
    settings.progress.step_started(TITLE)
    try:
        if not crashes:
            raise _not_proved(": the scenario has no crash at which to destroy its data")
        _run_on_destroyed_data(scenario, settings, result, step)
    except Unknown as unproved:
        result.failures.append(failure(unproved, crashes[-1].node.place if crashes else None))
    settings.progress.step_finished(Masker(scenario.secrets).record(step))


def _run_on_destroyed_data(scenario: Scenario, settings: Settings, result: ScenarioResult, step: StepResult) -> None:
    destroyed: dict[str, None] = {}
    coverage = Coverage()

    def test(scenario: Scenario, context: RunContext) -> None:
        nonlocal destroyed, coverage
        destroyer = _Destroyer(context)
        destroyed, coverage = destroyer.destroyed, context.coverage
        context.observers.append(destroyer)
        perform_steps(scenario, context)

    with settings.ledger.temporary_folder() as folder:
        evidence = EvidenceFolder(folder, f"{settings.evidence.name}/proof")
        quiet = replace(settings, evidence=evidence, keep=False, progress=Progress(), baseline=None)
        second = new_result(scenario, quiet)
        run_scenario(replace(scenario, xfail=[]), quiet, second, test)
        step.seconds = second.seconds
        try:
            step.detail = conclusion(list(destroyed), second.failures, coverage.exercised, scenario.foreseen)
            step.verdict = Verdict.PASS
        except Unknown as unproved:
            if not second.failures:
                raise
            step.steps = second.steps
            _report_second_run(unproved, second, result)
            shutil.copytree(evidence.make(private=False), settings.evidence.run_folder / evidence.name)


def _report_second_run(unproved: Unknown, second: ScenarioResult, result: ScenarioResult) -> None:
    """Give the result the place and the evidence of the failure that kept the second run from proving anything."""
    found, own = second.failures[0], failure(unproved, None)
    result.failures.append(
        structs.replace(
            own, file=found.file, line=found.line, source=found.source, expected=found.expected, actual=found.actual
        )
    )
    result.notes += [f"The first run passed. This happened in the second run, which {TITLE} makes.", *second.notes]
    result.last_lines = second.last_lines
    result.attachments += [structs.replace(each, title=f"{TITLE}: {each.title}") for each in second.attachments]
