"""`--prove` in a sweep: the recovery runs once more, on the final state with the work's files destroyed."""

from harness.runner.proof import TITLE, conclusion
from harness.sweep.model.content import EMPTY
from harness.sweep.model.image import Image
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Recovery


def prove(recovery: Recovery, work: Recording, end: Image) -> str:
    """As in a plain run, files are emptied, and those that are empty already are removed."""
    wreck, destroyed = end, []
    for number, path in enumerate(sorted(work.history.start.changed(end))):
        if (entry := end.get(path)) and entry.is_file:
            is_empty = not entry.content.size
            wreck = wreck.put(path, None if is_empty else entry._replace(node=-2 - number, content=EMPTY))
            destroyed.append(recovery.blueprint.sandbox.show(f"{recovery.restorer.root}/{path}"))
    outcome = recovery.run(wreck, work.past, work.past.end)
    detail = conclusion(destroyed, outcome.failures, outcome.coverage.exercised, recovery.blueprint.foreseen)
    return f"{TITLE}: {detail}"
