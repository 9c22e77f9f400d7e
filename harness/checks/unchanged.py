"""The `unchanged` check compares files with a snapshot."""

import os

from harness.checks.base import Check, require_snapshot
from harness.errors import Failed, SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.sandbox.links import Reach
from harness.runtime.sandbox.listing import Differences, Listing, compare, digest, link_digest
from harness.runtime.snapshots import FILE_CONTENTS
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import FLAG, GLOB, NAME
from harness.syntax.variables import Variables
from harness.wording import plural, some


def describe(differences: Differences, context: Context) -> str:
    """Return a sentence that lists the removed, added and changed files, or empty text if there are none."""
    return "; ".join(
        f"{verb} {some([context.sandbox.show(path) for path in paths])}"
        for verb, paths in zip(differences._fields, differences, strict=True)
        if paths
    )


def require_untouched_outside(reach: Reach, since_ns: int) -> None:
    """Raise Unknown if a symlink leads to files outside the sandbox that were touched since the given time."""
    try:
        path = next(reach.changed_outside(since_ns), None)
    except OSError as error:
        raise Unknown(f"a link leads out of the sandbox, to {error.filename}, which cannot be read") from error
    if path:
        raise Unknown(f"a link leads out of the sandbox, to {path}, which may have changed, and is in no snapshot")


class Unchanged(Check):
    """Passes if the same files exist, with the same bytes, as at a snapshot.

    A folder stands for everything in it, including what its links lead to.
    """

    only_reads_files = True
    needs = (FILE_CONTENTS,)

    unchanged = argument(GLOB)
    since = option(NAME, "The snapshot to compare with. Default: `crash`.", "crash")
    appended = option(FLAG, "Allows the files to have grown at their ends.", False)

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        if self.since not in context.snapshots.listings:
            raise Unknown(
                f"there is no snapshot {self.since!r} to compare with; if the scenario has no crash, use `since: start`"
            )
        reach = Reach([self.unchanged], context.sandbox)
        pattern = context.sandbox.show(str(self.unchanged))
        snapshot = context.snapshots.listings[self.since]
        before = {path: entry for path, entry in snapshot.items() if reach.has(path)}
        after = context.snapshots.scan(wanted=reach.has)
        if not before and not after:
            raise SawNothing(f"{pattern} matched no file in the sandbox, at {self.since} or now")
        differences = compare(before, after)
        if self.appended:
            differences.changed[:] = [path for path in differences.changed if not _only_grew(path, snapshot, context)]
        if what := describe(differences, context):
            raise Failed(
                f"{pattern} is not as it was at {self.since}: {what}",
                expected=f"the same {plural(len(before), 'file')}",
                actual=what,
            )
        # In a sweep's recovery, the snapshots from before the crash have no time. Use the time of the `crash` snapshot,
        # which is when the recovery began.
        require_untouched_outside(
            reach, context.snapshots.taken_at.get(self.since) or context.snapshots.taken_at["crash"]
        )
        return plural(len(before), "file")


def _only_grew(path: str, before: Listing, context: Context) -> bool:
    """Return whether bytes were only added to the file's end. A link must still lead to the file that grew."""
    target = os.path.realpath(path) if os.path.islink(path) else path
    if target not in before or not os.path.isfile(target):
        return False
    old = before[target]
    if target != path and before[path].digest != link_digest(path, old.digest or b""):
        return False
    return os.path.getsize(target) > old.size and digest(target, old.size, context.clock.patience()) == old.digest
