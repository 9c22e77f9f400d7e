"""Adjusts what `old_or_new` allows when the work ran more than once, since each run may write other bytes."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from harness.errors import Problem
from harness.sweep.model.history import Survey, walk
from harness.sweep.model.image import substance
from harness.sweep.record.recorder import Recording
from harness.sweep.record.rerun import Rerun
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.versions import Versions

VersionsOf = Callable[[Recording, Survey], Versions]


def doubt_varying_files(versions: Versions, trials: Sequence[Trial], rerun: Rerun, versions_of: VersionsOf) -> None:
    """Mark as unsure the unknown contents that a run with an injected error left, if clean runs differ there too."""
    left = {
        (path, substance(entry))
        for trial in trials
        if trial.rerun
        for path, _, entry in trial.recording.history.start.differences(trial.state.image)
        if entry and entry.content.size and path in versions.allowed and substance(entry) not in versions.allowed[path]
    }
    if left:
        with suppress(Problem):
            made, _ = rerun.run()
            again = versions_of(made, walk(made.history, rerun.counts)).allowed
            varying = {path for path, _ in left if again.get(path, set()) - versions.allowed[path] - {None}}
            versions.unsure = {held for path, held in left if path in varying}


def add_real_runs(versions: Versions, trials: Sequence[Trial], versions_of: VersionsOf) -> None:
    """Allow the contents that the runs on a real disk wrote. Those runs met no error, so their files are whole."""
    for made, found in {trial.recording: trial.survey for trial in trials if trial.state.is_real}.items():
        versions.add(versions_of(made, found))
