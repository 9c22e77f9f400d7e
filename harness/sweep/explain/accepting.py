"""Separates the failed states that the user has accepted from the others, so that a known finding hides no new one."""

from collections.abc import Iterator
from dataclasses import replace

from harness.record.identity import id_of
from harness.record.known import Known, all_or_none
from harness.sweep.explain.cause import Cause


def split_by_acceptance(cause: Cause, known: Known) -> Iterator[Cause]:
    """Split a cause's failed states into new failures, and those that `xfail` or the baseline run accepts.

    Yield a copy of the cause for each of the two groups that is not empty.
    """
    if not (known.xfail or known.baseline):
        yield cause
        return
    expected, accepted = {}, set()
    named_whole = _naming(cause, known)
    for origin in cause.origins:
        named = named_whole + _naming(origin, known)
        for trial in origin.trials:
            expected[trial] = named + all_or_none([known.expecting(each) for each in trial.failures])
            if expected[trial] or known.in_baseline(origin.parts_in([trial])):
                accepted.add(trial)
    if rest := cause.limited_to(set(cause.trials) - accepted):
        yield replace(rest, xfail=_naming(rest, known))
    if side := cause.limited_to(set(cause.trials) & accepted):
        entries = dict.fromkeys(entry for trial in side.trials for entry in expected[trial])
        yield replace(side, xfail=tuple(entries), is_accepted=True)


def _naming(cause: Cause, known: Known) -> tuple[str, ...]:
    return known.naming(id_of(cause.parts), cause.title(cause.witness))
