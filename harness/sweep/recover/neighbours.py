"""Tries the states next to the failed ones, if the sweep's sample left those states out.

A cause is named from the operation at which the recovery begins to fail, and from the state in which it passes again.
Without these states, a failure would be put down to whichever operation happened to come last.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from harness.record.verdict import Verdict
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.trials import Trial


def try_around_failures(listed: Sequence[Trial], recovery: Recovery) -> None:
    """Run the recovery on a few untried states next to the failed ones, to find where each failure begins and ends."""

    def is_survived(trial: Trial) -> bool:
        trial.outcome = trial.outcome or recovery.run(trial.state.image, trial.source.past, trial.state.seen)
        return trial.verdict is not Verdict.FAIL

    failed = [trial for trial in listed if trial.verdict is Verdict.FAIL and not trial.pattern]
    if not failed:
        return
    of_kills = sorted(filter(_is_left_by_kill, listed), key=lambda trial: trial.state.point)
    # A state that lost writes may fail with nothing lost too, and then it has the same cause as the kill's state.
    with_same_data = dict(_last_change_of_data(of_kills))
    for trial in failed:
        if whole := with_same_data.get(trial.state.whole.key):
            is_survived(whole)
    _find_edges(of_kills[::-1], is_survived)
    _find_edges([each for each in of_kills if each.outcome or not each.state_class.is_housekeeping], is_survived)


def _is_left_by_kill(trial: Trial) -> bool:
    state = trial.state
    return trial.fault.is_modelled and not (state.has_losses or state.torn or state.is_real)


def _last_change_of_data(of_kills: list[Trial]) -> Iterator[tuple[int, Trial]]:
    """Yield the key of each state's files, paired with the most recent state that changed real data.

    That is the state itself, unless it changed only Chromium's caches or other internal files.
    """
    latest = None
    for trial in of_kills:
        latest = latest if latest and trial.state_class.is_housekeeping else trial
        yield trial.state.image.key, latest


def _find_edges(states: list[Trial], is_survived: Callable[[Trial], bool]) -> None:
    """Find the first passing state in each run of untried states that follows a failed state, by binary search."""
    stretches = [[], *(list(group) for _, group in groupby(states, key=lambda trial: bool(trial.outcome))), []]
    for before, gap, after in zip(stretches, stretches[1:], stretches[2:], strict=False):
        is_edge = before and before[-1].verdict is Verdict.FAIL and not (after and after[0].verdict is Verdict.FAIL)
        # Most failures last for one state, and a failure is slow, so the next state is tried before any halving.
        if is_edge and not gap[0].outcome and not is_survived(gap[0]):
            bisect_left(gap, True, lo=1, key=is_survived)
