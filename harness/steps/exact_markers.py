"""Supports `wait` with `exact`, which stops the app at the very write that printed the awaited text (the marker).

Until the marker comes, each thread of the app that prints is paused until the harness has searched what it printed.
"""

import math
from collections.abc import Sequence
from typing import Any

from harness.errors import Unknown
from harness.runtime.processes import Processes, Started
from harness.steps.base import Pace, Step
from harness.syntax.forms import Spec


def has_exact_markers(specs: Sequence[Spec[Any]]) -> bool:
    return any(issubclass(spec.form, Step) and spec.form.pace_of(spec) is Pace.EXACT_MARKER for spec in specs)


def set_pace(specs: Sequence[Spec[Step]], at: int, processes: Processes) -> None:
    """Decide, before the step at index `at`, whether the app must be paused each time that it prints.

    After a `wait` step with `exact` has found its line, the app stays paused for as long as the steps only observe.
    """
    form = specs[at].form
    if processes.may_go_in_step and not form.urgent and form.pace is not Pace.ONLY_LOOKS:
        paces = (spec.form.pace_of(spec) for spec in specs[at:])
        processes.go_in_step(
            next((pace for pace in paces if pace is not Pace.WORKS_ON_HELD_APP), None) is Pace.EXACT_MARKER
        )


def require_held(source: Started) -> None:
    """Raise Unknown unless the process was paused right after it printed the line that `wait` matched."""
    free_until = source.child.release(in_step=True, read_until=-math.inf)
    if not source.cursor.matched_at > free_until:
        raise Unknown(
            f"the line was printed, but {source.label} could not be paused right after it, as `exact` requires. "
            "It must be a complete line of that process's own output, "
            "printed during this wait, or during the launch, start, send or wait steps just before it"
        )
