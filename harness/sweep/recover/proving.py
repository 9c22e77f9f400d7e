"""Shows that a sweep's checks can fail at all, by running them on the final state with the work's files destroyed."""

import random
import stat

from harness import trace
from harness.errors import Unknown
from harness.record.verdict import Verdict
from harness.runner.proof import TITLE, conclusion
from harness.sweep.disk.blocks import FileStore
from harness.sweep.model.content import BLOCK, EMPTY
from harness.sweep.model.history import Survey
from harness.sweep.model.image import Entry, Image
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Recovery
from harness.wording import some


def prove(recovery: Recovery, work: Recording, end: Image) -> str:
    """Test for `--prove` that the checks notice destroyed data, and return a note that says which check noticed.

    As in a run without a sweep, the files that the recorded steps changed are emptied, and those that are already empty
    are removed.
    """
    wreck, destroyed = end, []
    for number, path in enumerate(sorted(work.history.start.changed(end))):
        if (entry := end.get(path)) and entry.is_file:
            is_empty = not entry.content.size
            wreck = wreck.put(path, None if is_empty else entry._replace(node=-2 - number, content=EMPTY))
            destroyed.append(recovery.blueprint.sandbox.show(f"{recovery.restorer.root}/{path}"))
    outcome = recovery.run(wreck, work.past, work.past.end)
    detail = conclusion(destroyed, outcome.failures, outcome.coverage.exercised, recovery.blueprint.foreseen)
    return f"{TITLE}: {detail}"


def require_check_can_fail(check: Recovery, work: Recording, found: Survey, store: FileStore) -> None:
    """Raise UNKNOWN if `--check` still passes when the work's files are emptied, filled with garbage, or deleted."""
    changed = {
        path for each in work.history.operations if each.kind != trace.SYNC for path in (each.path, each.subject)
    }
    files = [
        path
        for path in sorted(changed | work.history.start.changed(found.end))
        if "/" in path
        and found.end.get(path.rpartition("/")[0])
        and ((entry := found.end.get(path)) is None or entry.is_file)
    ]
    garbage = store.write(EMPTY, 0, BLOCK, lambda length, offset: random.Random(offset).randbytes(length))
    for content in (EMPTY, garbage, None):
        wreck: Image = found.end
        for number, path in enumerate(files):
            like = found.end.get(path) or Entry(0, stat.S_IFREG | 0o644, 0)
            wreck = wreck.put(path, content and like._replace(node=-2 - number, content=content))
        if check.run(wreck, work.past, work.past.end).verdict is Verdict.FAIL:
            return
    names = some([check.blueprint.sandbox.show(f"{check.restorer.root}/{path}") for path in files], 3)
    raise Unknown(f"--check proves nothing: it also passes with {names} emptied, overwritten with garbage, or deleted")
