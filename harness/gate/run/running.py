"""Takes a build through the stages that run it."""

import os
import re
from dataclasses import replace

from harness.errors import FailureCause
from harness.gate.build import Build
from harness.gate.run import sight
from harness.gate.run.afterword import Afterword
from harness.gate.run.bench import Bench, failure_row
from harness.gate.run.sight import Sight
from harness.gate.run.stages import Script, Stage, stages_for, write_script
from harness.gate.run.subject import SETTINGS_FILES, Subject
from harness.record.gate import GateRow
from harness.record.run import ScenarioResult, StepResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.running import Test
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.runtime.observers.windows import Windows
from harness.runtime.transcript import last_lines
from harness.signals import show_status
from harness.steps.sequence import perform
from harness.units import show_duration
from harness.wording import plural

NAME = "release gate"
_HOW_TO_TELL = "If it has no window, say how it shows that it has started: --ready REGEX or --ready-port PORT"
_MOST_ERRORS = 5


class Running:
    def __init__(self, bench: Bench, build: Build, subject: Subject, rows: list[GateRow]) -> None:
        self._bench, self._request, self._build, self._rows = bench, bench.request, build, rows
        self.subject = self._corrected = subject
        self.obstacle: str | None = None
        """Why the app cannot be run any further."""
        self._sight = Sight()

    def _counts(self, stage: Stage) -> bool:
        return self._request.strict or not stage.advisory

    def _stages(self, *, first: bool) -> list[Stage]:
        wanted = [stage for stage in stages_for(self.subject) if stage.name not in self._request.skipped]
        # Outside Chromium's family an advisory gate may turn out not to apply, so it never shares a scenario.
        together = self._request.strict and self.subject.takes_switches
        return [stage for stage in wanted if (together or not stage.advisory) == first]

    def judge(self) -> None:
        self._run_stages(NAME, self._stages(first=True) if self.obstacle else self._first_run())
        judged = {row.name for row in self._rows}
        self._run_stages(f"{NAME}, advisory", [each for each in self._stages(first=False) if each.name not in judged])
        for name in dict.fromkeys(stage.name for stage in stages_for(self.subject)):
            if name in self._request.skipped:
                self._rows.append(GateRow(name=name, verdict=Verdict.UNKNOWN, evidence="skipped", advisory=True))
        self._report_sight()

    def _load(self, script: Script) -> Scenario:
        return self._bench.keep_and_load(script.text, next(iter(script.spans)).name, self._build)

    def _first_run(self) -> list[Stage]:
        """It may show that the app is of another kind than its files said; then it is begun again as that."""
        while True:
            if self.subject.takes_switches and self.subject.has_window:
                return self._run_chromium()
            script = write_script(NAME, self._stages(first=True), self.subject)
            result = self._bench.try_out(self._load(script), self._looking(script))
            if self._corrected == self.subject:
                self._bench.adopt(result)
                return self._judge_stages(script, result)
            self.subject = self._corrected

    def _run_chromium(self) -> list[Stage]:
        """Its starts are slow, so the gates that do not count go on in the same profile, where that saves one."""
        counted, advisory = self._stages(first=True), self._stages(first=False)
        saves_a_start = advisory and advisory[0].when_down and counted[-1].ends_app
        script = write_script(NAME, [*counted, *advisory] if saves_a_start else counted, self.subject)
        scenario, end, afterword = self._load(script), script.spans[counted[-1]].stop, Afterword()

        def test(_: Scenario, context: RunContext) -> None:
            self._looking(script)(replace(scenario, steps=scenario.steps[:end]), context)
            if saves_a_start:
                afterword.perform(scenario.steps[end:], context)

        left = self._judge_stages(script, afterword.joined_to(self._bench.run(scenario, test)))
        return [stage for stage in left if self._counts(stage)]

    def _looking(self, script: Script) -> Test:
        until_up = max(span.stop for stage, span in script.spans.items() if stage.vital)

        def test(scenario: Scenario, context: RunContext) -> None:
            records = context.evidence.result.steps
            try:
                try:
                    perform(scenario.steps[:until_up], context, records)
                finally:
                    self._sight = sight.look(context)
                if (corrected := sight.corrected(self.subject, context)) != self.subject:
                    self._corrected = corrected
                    return
                perform(scenario.steps[until_up:], context, records)
            except Ended:
                if len(context.processes.all) == 1 and not context.processes.latest().asked:
                    self._corrected = sight.corrected(self.subject, context)
                    if len(records) <= len(self.subject.awaited) + 1:
                        self._excuse(context)
                raise

        return test

    def _excuse(self, context: RunContext) -> None:
        """Of a first start that failed: where that is no proof of a fault."""
        subject, launch = self.subject, context.processes.latest()
        said, diagnosis = last_lines(context, most=200), context.observers.of(Windows).latest
        hint, is_excused = "", False
        if subject.has_window and not (subject.is_electron or subject.window or subject.ready or subject.ready_port):
            if status := launch.main_status:  # it may only be asking for arguments
                is_excused = status > 0 and any(re.match(r"(?i)\W*usage\b", line) for line in said)
            else:
                is_excused = launch.child.gone or bool(diagnosis and diagnosis.cause in ("no-window", "no-cdp"))
            hint = _HOW_TO_TELL if is_excused else ""
        if not is_excused and (path := self._only_once_installed(said)):
            hint, is_excused = f"It looks for {path}, which is there only once the package is installed", True
        if is_excused:
            launch.examined = True
            ending = "" if launch.main_status is None else f", and {show_status(launch.main_status)}"
            instead = f"it showed no window{ending}. {hint}" if hint == _HOW_TO_TELL else ""
            context.evidence.doubts.append(Doubt(FailureCause.COULD_NOT_START, after=f". {hint}", instead=instead))

    def _only_once_installed(self, said: list[str]) -> str | None:
        root = self._build.unpacked.root
        paths = re.findall(r"(?<![\w./-])/(?:usr|opt|etc|var)/[\w./+-]*\w", "\n".join(said))
        own = [path for path in paths if os.path.exists(f"{root}{path}") and not os.path.exists(path)]
        return own[0] if own and self._build.unpacked.package else None

    def _report_sight(self) -> None:
        seen = self._sight
        starts = next(row for row in self._rows if row.name == "starts")
        if seen.screenshot:
            starts.files.append(self._bench.keep_picture("started.png", seen.screenshot))
            starts.evidence += f"\nscreenshot: {self._bench.store.folder / starts.files[-1]}"
        if seen.page_errors is None:
            return
        verdict, evidence = Verdict.PASS, "no uncaught exception, console.error or failed load"
        if "page-errors" in self._request.skipped:
            verdict, evidence = Verdict.UNKNOWN, "skipped"
        elif errors := seen.page_errors:
            verdict, evidence = Verdict.FAIL, "\n".join([plural(len(errors), "error"), *errors[:_MOST_ERRORS]])
        # What static markup is left may look like an app, but a script that the build does not hold was left out.
        is_gutted = starts.verdict is Verdict.PASS and seen.lacks_own_script
        advisory = not (self._request.strict or is_gutted) or verdict is Verdict.UNKNOWN
        self._rows.append(GateRow(name="page-errors", verdict=verdict, evidence=evidence, advisory=advisory))

    def _run_stages(self, name: str, stages: list[Stage]) -> None:
        """A failure ends a scenario, so the stages after it go on in a new one."""
        while stages and not self.obstacle:
            script = write_script(f"{name}, from {stages[0].name}", stages, self.subject)
            result = self._bench.try_out(self._load(script))
            if self._counts(stages[0]) and not self._has_no_settings(result):
                self._bench.adopt(result)
            stages = self._judge_stages(script, result)
        for stage in (each for each in stages if not each.second_look):
            evidence, advisory = f"not run: {self.obstacle}", not self._counts(stage)
            self._rows.append(GateRow(name=stage.name, verdict=Verdict.UNKNOWN, evidence=evidence, advisory=advisory))

    def _has_no_settings(self, result: ScenarioResult) -> bool:
        """Return whether the app keeps no settings, so that the gate does not apply. The user may have named some."""
        may_have_none = self.subject.settings == SETTINGS_FILES
        return may_have_none and [each.cause for each in result.failures] == [FailureCause.NOTHING_TO_DAMAGE]

    def _judge_stages(self, script: Script, result: ScenarioResult) -> list[Stage]:
        """Returns those that were not reached."""
        stages = list(script.spans)
        # The scenario ended in the last step that it has a record of.
        last = max(len(result.steps) - 1, 0)
        for index, (stage, span) in enumerate(script.spans.items()):
            advisory = not self._counts(stage)
            if stage.second_look:
                self._rows[:] = [row for row in self._rows if row.name != stage.name]
            if result.failures and last in span:
                if not self._has_no_settings(result):
                    self._rows.append(row := failure_row(stage.name, result, advisory=advisory))
                    _explain(row, stage, last - (span.stop - len(stage.steps)))
                if stage.vital:
                    self.obstacle = f"the gate {stage.name} did not pass"
                later = [each.name for each in stages[index + 1 :] if not each.second_look]
                return [each for each in stages_for(self.subject) if each.name in later and not each.second_look]
            evidence = _evidence(stage, result.steps[span.start : span.stop], len(self.subject.awaited))
            self._rows.append(GateRow(name=stage.name, verdict=Verdict.PASS, evidence=evidence, advisory=advisory))
        return []


def _explain(row: GateRow, stage: Stage, step: int) -> None:
    """`step` is the one that failed; those that start the app for the stage count as negative."""
    if row.verdict is not Verdict.FAIL or stage.name == "starts":
        return
    if step >= stage.lead_in:
        row.evidence = ": ".join(filter(None, [stage.occasion, row.evidence]))
    elif stage.advisory:
        row.verdict, row.evidence = Verdict.UNKNOWN, f"not reached: {row.evidence}"
    else:
        row.evidence = f"started a second time: {row.evidence}"


def _evidence(stage: Stage, steps: list[StepResult], waits: int) -> str:
    own = steps[len(steps) - len(stage.steps) :]
    times = {"took": steps[-1:], "all_took": own, "start": steps[-waits:]}
    return stage.evidence.format(
        said=[step.detail or "".join(check.detail for check in step.steps) for step in own],
        **{name: show_duration(sum(step.seconds for step in each)) for name, each in times.items()},
    )
