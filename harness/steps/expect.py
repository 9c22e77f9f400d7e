"""The `expect` step judges checks once."""

import time
from functools import partial

from harness.checks.base import CHECK_LIST, judge_without_locking_files
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.steps.base import Pace
from harness.steps.judging import JudgingStep, judge_and_track, with_step_name
from harness.steps.relaunches import note_relaunch
from harness.steps.sequence import recording
from harness.syntax.kinds import argument, title


class Expect(JudgingStep):
    """Judges one check, or a list of checks, now. Every check is judged and reported before a failure ends the
    scenario, and so are those of the `expect` steps that follow directly.
    """

    gives_time = False
    only_judges = True
    pace = Pace.ONLY_LOOKS

    expect = argument(CHECK_LIST)

    def perform(self, context: RunContext, record: StepResult) -> None:
        record.title = self.name or "expect"
        failures = []
        for spec in self.expect:
            result = StepResult(title=title(spec), line=spec.node.place.line or None, setup=record.setup)
            record.steps.append(result)
            context.clock.deadline = time.monotonic() + context.clock.step_timeout
            try:
                subject = context.blueprint.subject_of(spec)
                with recording(result, spec.node.place, context, subject), with_step_name(self.name):
                    check = spec.bind(context.variables)
                    result.detail = judge_and_track(spec, context, partial(judge_without_locking_files, check, context))
                    note_relaunch(check, context, waited=False)
            except Ended as ended:
                failures += ended.failures
        if failures:
            raise Ended(failures)
