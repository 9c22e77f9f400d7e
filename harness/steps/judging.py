"""Holds what the three steps that judge checks have in common: `expect`, `wait` and `watch`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.checks.base import CHECKS, Check
from harness.errors import Failed, Problem, SawNothing, Unknown
from harness.runtime.context import RunContext
from harness.steps.base import Step
from harness.syntax.forms import Spec
from harness.syntax.nodes import show
from harness.syntax.variables import names_in


@contextmanager
def with_step_name(name: str | None) -> Iterator[None]:
    """Put the step's name, if it has one, in front of the message of any problem that the block raises."""
    try:
        yield
    except Problem as problem:
        if name:
            problem.message = f"{name}: {problem.message}"
            problem.parts = [each._replace(message=f"{name}: {each.message}") for each in problem.parts]
        raise


def _refuse_empty_groups(spec: Spec[Check], context: RunContext) -> None:
    """Raise Unknown if a check uses the variable of a group that matched nothing: `saved $id` would match any id."""
    if (empty := context.variables.empty_groups) and (used := empty.intersection(names_in(show(spec.node)))):
        raise Unknown(
            f"the check uses ${min(used)}, but that regex group matched nothing; "
            "if this part may be missing, capture it together with the text around it"
        )


def judge_and_track(spec: Spec[Check], context: RunContext, judge: Callable[[], str]) -> str:
    """Call `judge`, and record in `context.coverage` whether the check found anything to examine.

    In a sweep, finding nothing in one crash state is no failure, because the check may find something in another.
    """
    _refuse_empty_groups(spec, context)
    try:
        seen = judge()
    except SawNothing as nothing:
        if not context.mode.is_one_of_many:
            raise
        context.coverage.idle[spec.node.place] = nothing.message
        seen = "nothing to judge in this state"
    except Failed:
        context.coverage.exercised.add(spec.node.place)
        context.coverage.unjudged_crash = None
        raise
    else:
        context.coverage.exercised.add(spec.node.place)
    context.coverage.unjudged_crash = None
    return seen


class JudgingStep(Step):
    """The base class of the steps that run checks. It gives a hint if a check's option is given to the step instead."""

    @classmethod
    def unknown_key_hint(cls, key: str) -> str | None:
        if any(key in kind.fields for kind in CHECKS.kinds.values()):
            return f"{key} belongs inside the check, as in {cls.kind}: {{output: ready, count: 2}}"
        return None
