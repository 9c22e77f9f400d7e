"""A state need not be run if all that the recovery read of another state is the same in it."""

import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from harness import trace
from harness.record.verdict import Verdict
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Outcome, Recovery
from harness.sweep.recover.sight import Links, Sight
from harness.sweep.recover.trials import Trial

_FEWEST = 6
"""With fewer states between two lines of output, it is not worth a watched run to find out."""


class Known:
    """One state of each likely group leads. Its recovery is watched, and what that saw decides who follows."""

    def __init__(self, root: Path) -> None:
        self.count = 0
        """The states that got their outcome from another."""
        self._root = root
        self._sight: Sight | None = None
        """All that the watched recoveries have seen."""
        self._followers: dict[Trial, list[Trial]] = {}
        self._links = cache(_links)

    def scout(self, waiting: Sequence[Trial]) -> Trial | None:
        """The state to watch first, if any could be spared."""
        largest = max(_comparable(waiting), key=len, default=[])
        if len(largest) < _FEWEST:
            return None
        self._followers[scout := largest[-1]] = []
        return scout

    def divide(self, waiting: Sequence[Trial], fewest: int) -> list[Trial] | None:
        """Those to run now: all but the followers in groups of at least `fewest`. None if there is no such group."""
        if not (sight := self._sight):
            return None
        groups = [group for trials in _comparable(waiting) for group in self._alike(trials, sight, fewest)]
        places = {trial: place for place, trial in enumerate(waiting)}
        self._followers = {min(group, key=places.__getitem__): group for group in groups}
        spared = {trial for group in groups for trial in group} - self._followers.keys()
        return [trial for trial in waiting if trial not in spared] if groups else None

    def run(self, recovery: Recovery, trial: Trial) -> Outcome:
        state = trial.state.image, trial.source.past, trial.state.seen
        if trial not in self._followers:
            return recovery.run(*state)
        watched = recovery.watch(*state)
        if watched.verdict is Verdict.PASS:
            return watched
        outcome = recovery.run(*state)  # the tracer may be to blame
        if outcome.verdict is Verdict.FAIL and _told(outcome) == _told(watched):
            outcome.sight = watched.sight
        return outcome

    def settle(self, leader: Trial) -> Iterator[Trial]:
        """Gives its outcome to the followers that look the same by what it really saw."""
        followers = [each for each in self._followers.pop(leader, ()) if not each.outcome]
        if not leader.outcome or not (sight := leader.outcome.sight):
            return
        leader.outcome.sight, self._sight = None, sight | self._sight if self._sight else sight
        for trial in next(self._alike([leader, *followers], sight, 1))[1:]:
            trial.outcome = leader.outcome
            self.count += 1
            yield trial

    def _alike(self, trials: Sequence[Trial], sight: Sight, fewest: int) -> Iterator[list[Trial]]:
        if len(trials) < fewest:
            return
        groups: dict[int, list[Trial]] = defaultdict(list)
        views = sight.views([trial.state.image for trial in trials], self._root, self._links(trials[0].source))
        for trial, view in zip(trials, views, strict=True):
            groups[view].append(trial)
        yield from (group for group in groups.values() if len(group) >= fewest)


def _comparable(trials: Iterable[Trial]) -> Iterable[list[Trial]]:
    """Those that have the same past and the same output so far, with neighbours side by side."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.state.point):
        if not trial.state.is_real:
            groups[trial.source, trial.state.seen, trial.state.image.paths].append(trial)
    return groups.values()


def _links(recording: Recording) -> Links:
    entries, operations = [entry for _, entry in recording.history.start.items()], recording.history.operations
    return Links(
        symbolic=any(stat.S_ISLNK(each.mode) for made in (entries, operations) for each in made),
        hard=len({entry.node for entry in entries}) < len(entries)
        or any(each.kind == trace.LINK for each in operations),
    )


def _told(outcome: Outcome) -> list[tuple[Verdict, int | None, str]]:
    return [(each.verdict, each.line, each.message) for each in outcome.failures]
