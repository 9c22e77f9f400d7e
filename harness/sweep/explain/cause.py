"""Defines a cause: one known way of losing data, with the failed states that it explains."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness import trace
from harness.record.identity import GENERATED, SHORT_NUMBER, Part, digest, numbered
from harness.sweep import patterns
from harness.sweep.model.history import State
from harness.sweep.model.image import substance
from harness.sweep.model.operations import shape, show
from harness.sweep.patterns import Pattern
from harness.sweep.recover.trials import Trial
from harness.wording import some

_MOST_PATHS = 100
"""The most paths that a merged cause lists. The number only keeps the result small."""

Fails = Callable[[Trial, State], bool]
"""Runs the recovery on a changed state of the trial's recording, and returns whether it fails."""


def _file_behind(trial: Trial) -> str | None:
    """Return the user's file that the work is changing, if the crash comes at an operation on a temporary file.

    That is the next file that is changed, or else the last one, of those that are there before or after the work.
    """
    history, end, point = trial.recording.history, trial.survey.end, trial.state.point

    def lasts(path: str) -> bool:
        return bool(history.start.get(path) or end.get(path))

    if trial.after or not trial.operation or lasts(trial.operation.path):
        return None
    changes = sorted(trial.survey.changes, key=lambda index: (index < point, abs(index - point)))
    others = (history.operations[index].subject for index in changes)
    return next(filter(lasts, [trial.operation.subject, *others]), None)


@dataclass(eq=False)
class Cause:
    pattern: Pattern
    trials: list[Trial]
    witness: Trial
    """The example state that is shown to the user.

    It may be the result of shrinking, and then has fewer lost writes than any state in `trials`.
    """
    paths: list[str] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    """The indexes of the operations that the witness lost."""
    lost_in_words: list[str] = field(default_factory=list)
    origins: list["Cause"] = field(default_factory=list)
    """The causes that were merged into this one. Each of them has no origins of its own."""
    harmful_alone: set[Trial] = field(default_factory=set)
    """The later failed states whose last change alone also makes the recovery fail, though no cause was proved."""
    xfail: tuple[str, ...] = ()
    """The entries of the scenario's `xfail` that accept this cause's states."""
    is_accepted: bool = False
    """Whether `xfail` or the baseline accepts all these states. Merging shards keeps them apart from other states."""
    is_from_sample: bool = False
    """Whether chance decided which states of each class were tried."""

    @classmethod
    def merging(cls, origins: Sequence["Cause"]) -> "Cause":
        """Return one cause with the states and paths of all the `origins`. The first gives the example state."""
        paths = list(dict.fromkeys(path for each in origins for path in each.paths))[:_MOST_PATHS]
        trials = [trial for each in origins for trial in each.trials]
        return replace(origins[0], trials=trials, paths=paths, origins=list(origins))

    def limited_to(self, wanted: Collection[Trial]) -> "Cause | None":
        """Return a copy of this merged cause with only the `wanted` states, or None if it has none of them.

        The example state that is shown to the user is chosen from those that remain.
        """
        origins = []
        for origin in self.origins:
            if trials := [trial for trial in origin.trials if trial in wanted]:
                # A shrunk witness is not among the trials. It was made from the first of them.
                is_wanted = (origin.witness if origin.witness in origin.trials else origin.trials[0]) in wanted
                shown = origin if is_wanted else replace(origin, witness=trials[0], lost_in_words=[])
                origins.append(replace(shown, trials=trials))
        return replace(Cause.merging(origins), pattern=self.pattern) if origins else None

    @property
    def template(self) -> str:
        """Return the finding's title with `{}` in place of the paths, or "" if the kind of bug is not known."""
        lead = "in the recovery: " if self.witness.after else ""
        return "" if self.pattern is patterns.OTHER else lead + self.pattern.title

    def title(self, witness: Trial) -> str:
        if self.template:
            return self.template.format(some([show(path) for path in self.paths], 3))
        changing = _file_behind(witness)
        return self.pattern.title.format(f"while {show(changing)} is being changed" if changing else witness.moment)

    @property
    def _kind(self) -> tuple[str, str, bool]:
        lacks_fsync = self.lost and self.pattern in (patterns.EARLY_ACK, patterns.UNSYNCED)
        title = (patterns.UNSYNCED if lacks_fsync else self.pattern).title
        return title, self.witness.state.fault, bool(self.witness.after)

    def __post_init__(self) -> None:
        """Replace each temporary file in `paths` with the path to which that file is later renamed.

        If an injected error struck a temporary file that is never renamed, the files that the run damaged replace it.
        This is skipped for lock files and leftover files, because there the file's own name causes the failure.
        """
        if self.pattern in (patterns.STALE_LOCK, patterns.OWNERLESS_LOCK, patterns.LEFT_BEHIND) or self.witness.locks:
            return
        history, end = self.witness.recording.history, self.witness.survey.end
        temporary = {path for path in self.paths if not (history.start.get(path) or end.get(path))}
        for each in history.operations if temporary else ():
            if each.kind == trace.RENAME and each.path in temporary:
                self.paths = [each.other if path == each.path else path for path in self.paths]
        if self.paths and temporary.issuperset(self.paths) and not self.witness.fault.is_modelled:
            left = self.witness.state.image
            changed = (path for path in history.start.changed(left) if history.start.get(path))
            damaged = (
                path
                for path in changed
                if substance(left.get(path)) not in (substance(each.get(path)) for each in (history.start, end))
            )
            self.paths = sorted(damaged)[:_MOST_PATHS] or self.paths

    @property
    def marks(self) -> set[str]:
        """Return the keys by which causes are merged.

        Two causes share a key if they have the same pattern and fault, and also the same file or the same failing line.
        """
        lines = [] if self.pattern is patterns.STALE_LOCK else [self.witness.line]
        return {ascii((*self._kind, self.is_accepted, each)) for each in [*map(shape, self.paths), *lines]}

    @property
    def parts(self) -> list[Part]:
        """Return the items by which another run recognises this finding: one for each file and each failure."""
        found: dict[str, Part] = {}
        for origin in self.origins or [self]:
            for part in origin.parts_in(origin.trials):
                found.setdefault(part.id, part)
        return list(found.values())

    def parts_in(self, trials: Iterable[Trial]) -> list[Part]:
        """Return the items that identify this cause across runs: its files, and the failures in `trials`.

        Call this only on a cause that was not merged from others.
        """
        files = [
            Part(digest(self._kind, self.name_of(path)), replace(self, paths=[path]).title(self.witness), is_cause=True)
            for path in self.paths or [""]
        ]
        return files + [part for trial in trials for part in self._failures_in(trial)]

    def _failures_in(self, trial: Trial) -> Iterator[Part]:
        """Yield a part for each check that fails in the state, and for each file and way in which it fails."""
        if trial in self.harmful_alone and trial.operation:
            message = patterns.OTHER.title.format(trial.moment)
            yield Part(digest(self._kind, self.name_of(trial.operation.path)), message, is_cause=True)
        work, alike = trial.after or trial, Counter[tuple[str, str, str]]()
        is_typical = self._shows_only_this(trial.state)
        for part in (part for failure in trial.failures for part in failure.parts):
            yield Part(digest(self._kind, part.id), part.message, step=part.step)
            lasts = part.file and (work.recording.history.start.get(part.file) or work.survey.end.get(part.file))
            if is_typical and (lasts or part.way):
                detail = part.id, self.name_of(part.file) if lasts else "", part.way
                yield Part(digest(self._kind, detail, alike[detail]), part.message, step=part.step)
                alike[detail] += not self.is_from_sample

    def _shows_only_this(self, state: State) -> bool:
        """Return whether the state's damage can be put down to this cause alone.

        That is so if the state lost no writes. Otherwise it must not be a randomly sampled extra state, and must have
        lost changes only in files in which the example state lost some too.
        """
        if not state.has_losses:
            return True
        shown = self.witness.state
        return not state.is_extra and state.whole.changed(state.image) <= shown.whole.changed(shown.image)

    def name_of(self, path: str) -> str:
        """Return the path as it is used in a finding's id, with `#` in place of whatever may differ in the next run.

        Files that would then have the same name are told apart by the order in which the work first changed them. That
        is not done for temporary files and Chromium's caches, nor for new files among which a sample picks by chance.
        """
        work = self.witness.after or self.witness
        history, end = work.recording.history, work.survey.end
        if history.start.get(path):
            has_stable_name, lasting = not GENERATED.search(path), history.start
        elif end.get(path) and not self.is_from_sample:
            has_stable_name, lasting = shape(path) == SHORT_NUMBER.sub("#", path), end
        else:
            return shape(path)
        if has_stable_name:
            return path
        alike = [] if history.chromium.housekeeping_of(path) else history.namesakes.get(shape(path), [])
        earlier = alike[: alike.index(path)] if path in alike else []
        return numbered(shape(path), sum(bool(lasting.get(each)) for each in earlier))

    def is_like(self, other: "Cause") -> bool:
        return not self.marks.isdisjoint(other.marks)
