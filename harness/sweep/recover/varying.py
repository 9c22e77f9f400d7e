"""Work that runs again may write other bytes, such as the time. `old_or_new` must not take those for damage."""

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
    """Where a run with an error left unknown bytes, a clean run shows whether every run does."""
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
    """A run on a real disk meets no error, so what it put in place is as whole as the first run's."""
    for made, found in {trial.recording: trial.survey for trial in trials if trial.state.is_real}.items():
        versions.add(versions_of(made, found))
