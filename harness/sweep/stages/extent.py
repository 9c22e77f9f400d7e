"""Decides, for the last stage, whether a sweep tried enough of its states to pass.

A sweep has tried enough if it tried every state, or if the user asked for a sample and at least one state of each class
was tried.
"""

import math

from harness.record.run import Failure
from harness.record.verdict import Verdict
from harness.sweep.recover.trials import Trial
from harness.sweep.stages.recovering import Recovered
from harness.units import show_duration
from harness.wording import plural

_SPARE_CLASSES = 1.1
"""The safety factor in a suggested `--limit`, since timing can add a few classes in the next run."""
_MARGIN = 2
"""The safety factor in a suggested `--budget`, in case states are slower than those that were tried."""


def judge_extent(recovered: Recovered) -> list[Failure]:
    """Return an UNKNOWN if too few states were tried, and store how many classes of similar states were covered.

    The UNKNOWN is returned even if there are findings, because an untried state may hold another bug.
    """
    workspace = recovered.planned.workspace
    swept, settings = workspace.swept, workspace.settings
    judged = set(recovered.trials) - recovered.uninterrupted
    tried = [trial for trial in recovered.due if trial in judged or trial.is_repeat]
    swept.classes = len({trial.state_class for trial in recovered.due})
    swept.classes_tried = len({trial.state_class for trial in tried})
    is_whole = swept.left_out == recovered.spared and not recovered.uninterrupted
    if not workspace.sees_every_state:
        return []
    if not is_whole and not (settings.asks_for_sample and swept.classes_tried == swept.classes):
        return [Failure(message=_why_too_few(recovered), verdict=Verdict.UNKNOWN)]
    if not is_whole:
        swept.remarks.append("this is a sample, with at least one state of each class")
    if recovered.spared:
        has_all_data = is_whole and not (settings.only or settings.ignore or settings.from_)
        whole = "every state of the app's own files and of its pages' storage was tried, and " if has_all_data else ""
        swept.remarks.append(f"{whole}Chromium's caches and housekeeping got one state of each class")
    return []


def _why_too_few(recovered: Recovered) -> str:
    planned = recovered.planned
    workspace = planned.workspace
    swept, settings = workspace.swept, workspace.settings
    elapsed = recovered.ended - planned.began
    pace = elapsed / max(swept.states, 1)
    # With `depth: 2`, the limit applies once to the work's states, and once more to those of the recoveries.
    limit = max(_first_turns(planned.listed), _first_turns([trial for trial in recovered.due if trial.after]))
    margin = _MARGIN * 2 if swept.failed else _MARGIN  # Up to half of a budget is kept for explaining failures.
    seconds = planned.began - workspace.began + margin * settings.depth * pace * _first_turns(recovered.due)
    options = {
        "limit": f"--limit {math.ceil(limit * _SPARE_CLASSES) + 1}",
        "budget": f"--budget {_rounded_up(seconds)}",
    }
    classes = f"{swept.classes_tried:,} of {plural(swept.classes, 'class', 'classes')}"
    if settings.asks_for_sample:
        is_short = {"limit": settings.limit and settings.limit < limit, "budget": workspace.budget.is_spent}
        raised = [options[name] for name in options if is_short[name]] or [options["budget"]]
        return f"the sample is too small to pass: it has states of {classes}; {' with '.join(raised)} would be enough"
    total = swept.states + swept.left_out - recovered.spared
    return (
        f"the sweep is too large to try whole: in {show_duration(round(elapsed))} it tried {swept.states:,} of "
        f"{plural(total, 'state')}, from {classes}. --no-skip tries them all, in about "
        f"{_rounded_up(pace * (total + recovered.spared))}; for a sample, {' or '.join(options.values())} would be "
        "enough; or narrow the sweep with from, only or ignore"
    )


def _first_turns(trials: list[Trial]) -> int:
    return sum(not trial.turn for trial in trials)


def _rounded_up(seconds: float) -> str:
    return f"{math.ceil(seconds)}s" if seconds < 120 else f"{math.ceil(seconds / 60)}m"
