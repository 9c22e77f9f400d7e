"""The steps that judge checks: `expect` now, `wait` soon, `watch` all along."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.checks.base import CHECKS, Check
from harness.errors import Problem, SawNothing
from harness.runtime.context import RunContext
from harness.steps.base import Step
from harness.syntax.forms import Spec


@contextmanager
def with_step_name(name: str | None) -> Iterator[None]:
    """A check says what it saw; the step's name says what that means."""
    try:
        yield
    except Problem as problem:
        if name:
            problem.message = f"{name}: {problem.message}"
        raise


def judge_and_track(spec: Spec[Check], context: RunContext, judge: Callable[[], str]) -> str:
    """Run a judgement, and keep the books on what was really looked at."""
    try:
        seen = judge()
    except SawNothing as nothing:
        if not context.mode.is_one_of_many:
            raise
        context.coverage.idle[spec.node.place] = nothing.message
        seen = "nothing to judge in this state"
    else:
        context.coverage.exercised.add(spec.node.place)
    context.coverage.unjudged_crash = None
    return seen


class JudgingStep(Step):
    @classmethod
    def unknown_key_hint(cls, key: str) -> str | None:
        if any(key in kind.fields for kind in CHECKS.kinds.values()):
            return f"{key} belongs inside the check, as in {cls.kind}: {{output: ready, count: 2}}"
        return None
