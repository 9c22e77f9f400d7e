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
    """Mark as impossible to judge the files whose content differs from run to run.

    A run with an injected error may leave content that is neither the old nor the recorded new one. The steps are then
    run once more without an error. If that also gives different content, the difference is no proof of damage.
    """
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
    """Accept as valid the file contents that the runs on a real disk wrote.

    No error was injected into those runs, so the files that they wrote are complete.
    """
    for made, found in {trial.recording: trial.survey for trial in trials if trial.state.is_real}.items():
        versions.add(versions_of(made, found))
