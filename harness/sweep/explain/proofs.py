"""Proves the causes that involve no lost write. A cause is named only if repairing it lets the recovery pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness import trace
from harness.data.chromium_profile import FileRole
from harness.data.sqlite import SQLITE_COMPANIONS, SQLITE_MAGIC
from harness.sweep import patterns
from harness.sweep.explain import repairs
from harness.sweep.explain.ranking import looks_like_lock
from harness.sweep.model.history import State
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation
from harness.sweep.patterns import Pattern
from harness.sweep.recover.trials import Trial

Passes = Callable[[Trial, State], bool]
"""Runs the recovery on a changed state of the trial's recording, and returns whether the verdict is PASS."""

_SWAP_FOLDERS = "a folder cannot be renamed over: swap the two with renameat2's RENAME_EXCHANGE, or turn a symlink"
_MOST_SUSPECTS = 4
"""The most files that are tested for one cause. It is a chosen bound, since each test runs the recovery."""


class Proved(NamedTuple):
    pattern: Pattern
    paths: list[str]


@dataclass(frozen=True)
class Suspicion:
    """A failed state, with what is needed to test each possible cause of its failure."""

    trial: Trial
    image: Image
    """The state's files, without any damage that another cause explains."""
    during: Sequence[Operation]
    """The operations from this state up to the next state that passes."""
    closing: Image | None
    """The next state that passes."""
    survived: Sequence[Image]
    """All the states of the recording that passed."""
    passes: Passes

    def prove(self) -> Proved | None:
        proofs = (
            *(self._lock, self._early_ack, self._transactions),
            *(self._rewrite, self._early_rename, self._absence, self._leftover),
        )
        suspects = (each for proof in (proofs if self.closing else proofs[:1]) for each in proof())
        return next(suspects, None)

    @property
    def _opener(self) -> Operation:
        return self.trial.operation or Operation("")

    @property
    def _start(self) -> Image:
        return self.trial.recording.history.start

    def _is_cured_by(self, image: Image) -> bool:
        return image.key != self.image.key and self.passes(self.trial, self.trial.state._replace(image=image))

    def _is_cured_by_finishing(self, *paths: str) -> bool:
        """Return whether the recovery passes when these files are taken from the next state that passes."""
        return bool(self.closing and self._is_cured_by(repairs.as_in(self.closing, self.image, paths)))

    def _harms_by_itself(self, path: str) -> bool:
        """Return whether the file is to blame even though other files are unfinished too.

        With all the others finished, the recovery must pass with the file's old content, and not with its present one.
        """
        assert self.closing
        old, damaged = (repairs.as_in(each, self.closing, [path]) for each in (self._start, self.image))
        return bool(self._start.get(path)) and self._is_cured_by(old) and not self._is_cured_by(damaged)

    def _suspects(self, paths: set[str]) -> list[str]:
        """Return the few paths to test, starting with the one that the last operation touched."""
        ranked = sorted(repairs.topmost(paths), key=lambda path: not repairs.is_within(self._opener.subject, path))
        return ranked[:_MOST_SUSPECTS]

    def _new_paths(self) -> set[str]:
        """Return the app's own files that exist in the failed state, but did not exist when the recording began.

        Chromium's files are left out. Its lock files are never stale, and removing its whole profile would cure any
        failure without explaining it.
        """
        chromium = self.trial.recording.history.chromium
        new = (path for path in self._start.changed(self.image) if self.image.get(path) and not self._start.get(path))
        own = (path for path in new if chromium.role(path) is FileRole.OWN)
        return {path for path in own if not any(repairs.is_within(profile, path) for profile in chromium.folders)}

    def _lock(self) -> Iterator[Proved]:
        """Test whether removing a lock file makes the recovery pass."""
        end, was_killed = self.trial.survey.end, any(each.status is None for each in self.trial.recording.past.ran)
        # A file that a finished run leaves behind, such as yarn.lock, is data and not a lock.
        held = {path for path in self._new_paths() if looks_like_lock(path) and (was_killed or not end.get(path))}
        locks = self._suspects(held)
        for group in [*([lock] for lock in locks), *([locks] if len(locks) > 1 else [])]:
            if self._is_cured_by(repairs.without(self.image, group)):
                is_broken_if_owned = any(
                    image.get(group[0]) and not repairs.holds_nothing(image, group[0]) for image in self.survived
                )
                is_ownerless = is_broken_if_owned and repairs.holds_nothing(self.image, group[0])
                yield Proved(patterns.OWNERLESS_LOCK if is_ownerless else patterns.STALE_LOCK, group)

    def _early_ack(self) -> Iterator[Proved]:
        """Test whether the cause is that the app reported a save before making it.

        That is proven if the same files pass once the app's latest output is treated as not yet printed.
        """
        trial, state = self.trial, self.trial.state
        earlier = trial.operation.seen if trial.operation else trial.recording.past.setup_end
        is_possible = earlier < state.seen and not state.torn and self.during
        if is_possible and self.passes(trial, state._replace(image=self.image, seen=earlier)):
            yield Proved(patterns.EARLY_ACK, [self.during[-1].subject])

    def _header(self, image: Image, path: str) -> bytes:
        entry = image.get(path)
        return self.trial.recording.history.store.read(entry.content.blocks.get(0))[:100] if entry else b""

    def _database_of(self, path: str) -> str | None:
        """Return the SQLite database whose journal, WAL or shared memory file this is, or None."""
        bases = (path.removesuffix(suffix) for suffix in SQLITE_COMPANIONS if path.endswith(suffix))
        return next(
            (base for base in bases if self._header(self.trial.survey.end, base).startswith(SQLITE_MAGIC)), None
        )

    def _transactions(self) -> Iterator[Proved]:
        """Test whether the state lies between two SQLite transactions that belong together.

        SQLite commits by removing, emptying or blanking its journal, or by a write to its WAL.
        """
        opener, database = self._opener, self._database_of(self._opener.path)
        commits = opener.kind in (trace.REMOVE, trace.TRUNCATE) or (
            opener.kind == trace.WRITE and (opener.path.endswith("-wal") or opener.number == 0)
        )
        if not (database and commits and any(each.path == opener.path for each in self.during)):
            return
        if self._is_cured_by_finishing(database, *(database + suffix for suffix in SQLITE_COMPANIONS)):
            old, new = self._header(self._start, database), self._header(self.trial.survey.end, database)
            schema_changes = old[40:44] != new[40:44]  # These bytes of the header count the changes to the schema.
            yield Proved(patterns.HALF_MIGRATED if schema_changes else patterns.BETWEEN_COMMITS, [database])

    def _rewrite(self) -> Iterator[Proved]:
        """Test whether the cause is a file that was changed in place and is only partly written."""
        opener, state, path = self._opener, self.trial.state, self._opener.path
        own = [each for each in self.during if each.path == path and each.kind in trace.CONTENT_CHANGES]
        is_database = self._database_of(path) or self._header(self._start, path).startswith(SQLITE_MAGIC)
        if opener.kind not in (trace.CREATE, trace.TRUNCATE, trace.WRITE) or not own or is_database:
            return
        if not (self.closing and self.closing.get(path)):
            return
        if not (self._is_cured_by_finishing(path) or self._harms_by_itself(path)):
            return
        size = entry.content.size if (entry := state.whole.get(path)) else 0
        if state.torn and opener.number >= size > 0:
            yield Proved(patterns.TORN, [path])
        elif (
            opener.kind == trace.WRITE
            and not state.torn
            and 0 < opener.number == size - opener.length
            and (own[0].kind == trace.WRITE and own[0].number == size)
        ):
            yield Proved(patterns.BETWEEN_WRITES, [path])
        elif opener.kind == trace.WRITE and own[-1].kind == trace.TRUNCATE:
            yield Proved(patterns.OVERWRITTEN, [path])
        else:
            yield Proved(patterns.IN_PLACE, [path])

    def _early_rename(self) -> Iterator[Proved]:
        """Test whether the cause is a file that was renamed into place before it was written."""
        opener = self._opener
        is_written_after = any(each.kind == trace.WRITE and each.path == opener.other for each in self.during)
        if opener.flags & trace.STILL_OPEN and is_written_after and self._is_cured_by_finishing(opener.other):
            yield Proved(patterns.RENAMED_EARLY, [opener.other])

    def _absence(self) -> Iterator[Proved]:
        """Test whether the cause is a file that was removed before its replacement was ready."""
        opener, path, end = self._opener, self._opener.path, self.trial.survey.end
        if opener.kind not in (trace.REMOVE, trace.RENAME, trace.TRUNCATE) or self._database_of(path):
            return
        assert self.closing
        if opener.kind != trace.TRUNCATE and self.closing.get(path):
            inside = [each for each, _ in self.closing.items() if repairs.is_within(each, path)]
            if self._is_cured_by_finishing(*inside):
                is_folder = any(entry and entry.is_folder for entry in (self._start.get(path), self.closing.get(path)))
                yield Proved(patterns.GAP._replace(fix=_SWAP_FOLDERS) if is_folder else patterns.GAP, [path])
            return
        successor_comes = any(each.kind in (*trace.CONTENT_CHANGES, trace.RENAME, trace.LINK) for each in self.during)
        is_given_up = repairs.holds_nothing(end, path) and not repairs.holds_nothing(self._start, path)
        was_not_moved = opener.kind != trace.RENAME
        if successor_comes and is_given_up and was_not_moved:
            put_back = repairs.as_in(self._start, self.image, [path])
            yield from [Proved(patterns.EARLY_DELETE, [path])] if self._is_cured_by(put_back) else []

    def _leftover(self) -> Iterator[Proved]:
        """Test whether the cause is an unfinished new file, which does no harm once it is removed or finished."""
        assert self.closing
        for path in self._suspects({each for each in self._new_paths() if not self._database_of(each)}):
            # A file that is the same in the next passing state is finished, so it is no leftover.
            is_unfinished = any(repairs.is_within(each, path) for each in self.image.changed(self.closing))
            if not (is_unfinished and self._is_cured_by(repairs.without(self.image, [path]))):
                continue
            inside = [each for each, _ in self.closing.items() if repairs.is_within(each, path)]
            if not inside:
                yield Proved(patterns.LEFT_BEHIND, [path])
            # The recovery passes if the file is absent or complete, which a rename into place would guarantee.
            elif self._is_cured_by_finishing(*inside):
                yield Proved(patterns.HALF_BUILT, [path])


def deleted_too_early(trial: Trial, passes: Passes) -> list[str]:
    """Return the files whose removal reached the disk, if putting them back makes a state that lost writes pass."""
    start, state = trial.recording.history.start, trial.state
    removals = {each.path for each in trial.recording.history.operations[: state.point] if each.kind == trace.REMOVE}
    gone = [
        path
        for path in sorted(removals, reverse=True)
        if (entry := start.get(path))
        and entry.content.size
        and not (state.image.get(path) or trial.survey.end.get(path))
    ]
    for group in [*([path] for path in gone[:_MOST_SUSPECTS]), *([gone] if len(gone) > 1 else [])]:
        if passes(trial, state._replace(image=repairs.as_in(start, state.image, group))):
            return group
    return []


def fix_after_error(trial: Trial, usual: str | None, passes: Passes) -> str | None:
    """Return the fix to suggest for a run in which a system call was made to fail.

    That is normally `usual`. A program that exited with an error status has already noticed the error, so for it we
    suggest only a fix whose effect on the files makes the recovery pass, or None if there is no such fix.
    """
    history, ran, state = trial.source.history, trial.source.past.ran, trial.state
    if not (ran and ran[-1].status):
        return usual
    start, changed = history.start, history.start.changed(state.image)
    cut = {each.path for each in history.operations if each.kind in (trace.TRUNCATE, trace.CREATE)}
    new = repairs.topmost(path for path in changed if not start.get(path))
    mends = [
        (repairs.as_in(start, state.image, [path for path in changed & cut if start.get(path)]), patterns.IN_PLACE.fix),
        (
            repairs.without(state.image, new),
            f"on an error remove what is unfinished; better, {patterns.HALF_BUILT.fix}",
        ),
    ]
    cures = (fix for image, fix in mends if image.key != state.image.key and passes(trial, state._replace(image=image)))
    return next(cures, None)
