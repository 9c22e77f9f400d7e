"""Produces a sweep's power cuts on a real file system instead of from the model, for the `fs` option.

The work runs twice more on that file system, and the disk is copied after each change. In the first run the file system
decides when to commit its journal. In the second run the journal is committed after each change, as the file system's
timer could have done.

These states are reported under the fault `power`. The states of `kill` are always tried too.

A run can miss a state that the file system could leave, for two reasons: the kernel seldom writes pages back within so
short a run, and a write in progress can finish while the app waits for each copy.

`sweep -- CMD` derives its rules for moved files, logs and databases only from the original recording.
"""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.process import pool, turnstile
from harness.process.host import host
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.cuts import Cutter
from harness.sweep.faults.base import fault_named
from harness.sweep.faults.kill import Kill
from harness.sweep.faults.power import Power
from harness.sweep.model.content import Content
from harness.sweep.model.history import Moment, State, walk
from harness.sweep.record.recorder import Recording
from harness.sweep.record.rerun import Rerun
from harness.sweep.recover.trials import Trial
from harness.wording import plural


def still_modelled(faults: list[str]) -> list[str]:
    """Return the faults that are still simulated when the power cuts are real. A kill always is."""
    return list(dict.fromkeys([Kill.name, *(name for name in faults if Power not in fault_named(name).with_milder())]))


class RealCuts:
    def __init__(self, kind: str, scratch: Path, store: FileStore) -> None:
        self._kind, self._disk, self._store = kind, host.scratch_disk(kind, scratch), store
        self._cuts: dict[Trial, Content] = {}
        self._mounted = 0

    @property
    def remark(self) -> str:
        return f"the power cuts were {plural(self._mounted, 'copy', 'copies')} of a real {self._kind} disk"

    def plan(self, rerun: Rerun, since: Callable[[Recording], int]) -> list[Trial]:
        """Run the recorded steps on a real file system, and return a trial for each distinct snapshot of its disk.

        The trials do not have their files yet. Mounting a snapshot is slow, so `finish` does that only for the trials
        that are chosen.
        """
        for commits in (False, True):
            taken: list[tuple[int, Content]] = []
            with self._in_place_of_sandbox(rerun):
                made, _ = rerun.run(watch=self._cutting(rerun.recorder.path, taken, commits=commits))
            self._place(made, taken, rerun.counts, since(made))
        return list(self._cuts)

    def _place(
        self, made: Recording, taken: list[tuple[int, Content]], counts: Callable[[str], bool], since: int
    ) -> None:
        """Match each copy of the disk to the last crash point at which the disk looked like that."""
        operations, ends = made.history.operations, [end for end, _ in taken]
        latest: dict[tuple[int, int], tuple[State, Content]] = {}

        def note(moment: Moment) -> None:
            state = moment.whole._replace(fault=Power.name, is_real=True)
            recorded = operations[state.point - 1].data_at + operations[state.point - 1].length if state.point else 0
            cut = taken[max(bisect_right(ends, recorded) - 1, 0)][1]
            if earlier := latest.get(cut.key):
                state = state._replace(occasion=state.occasion | earlier[0].occasion)
            latest[cut.key] = state, cut

        found = walk(made.history, counts, since, at_each_point=note)
        self._cuts |= {Trial(made, found, state): cut for state, cut in latest.values()}

    def finish(self, trials: list[Trial]) -> list[Trial]:
        """Mount each chosen copy to read its files. Return the trials without those that repeat another state."""
        cutter = Cutter(self._disk, self._store)
        killed = {trial.state.image.key for trial in trials if trial.state.fault == Kill.name}
        latest: dict[object, Trial] = {}
        for trial in filter(self._cuts.__contains__, trials):
            trial.state = trial.state._replace(image=cutter.files_in(self._cuts[trial], trial.state.whole.paths))
            self._mounted += 1
            if trial.state.has_losses or trial.state.image.key not in killed:
                latest[trial.recording, trial.state.image.key] = trial
        kept = set(latest.values())
        return [trial for trial in trials if trial in kept or trial not in self._cuts]

    @contextmanager
    def _in_place_of_sandbox(self, rerun: Rerun) -> Iterator[None]:
        restorer = rerun.restorer
        with self._disk.fresh() as folder:
            pool.close_idle()  # Idle supervisors started before this mount, and cannot see it.
            like = restorer.root.stat()
            os.chown(folder, like.st_uid, like.st_gid)
            host.bind_mount(folder, restorer.root)
            try:
                restorer.image = None
                yield
            finally:
                restorer.image = None
                pool.close_idle()  # The supervisors' own copies of the mounts would still show this disk.
                host.unmount(restorer.root)

    @contextmanager
    def _cutting(self, trace: Path, taken: list[tuple[int, Content]], *, commits: bool) -> Iterator[None]:
        """Copy the disk after each change, and add the copy to `taken` with the length of the trace at that moment."""
        cutter, is_renaming = Cutter(self._disk, self._store), False

        def before_rename() -> None:
            nonlocal is_renaming
            is_renaming = True
            self._disk.slow_down()

        def cut() -> None:
            nonlocal is_renaming
            was_rename, is_renaming = is_renaming, False
            if commits:
                self._disk.commit()
            elif was_rename and self._disk.writes() is None:
                # The disk is still busy after a rename. A rename guarantees no durability, so the app's next call may
                # reach the disk first. Keep the previous copy rather than wait for the disk.
                return
            taken.append((trace.stat().st_size, cutter.cut()))

        self._disk.sync()
        cut()
        with turnstile.looking(str(trace), cut, before_rename):
            yield
