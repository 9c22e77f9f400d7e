"""Files against a snapshot."""

import os

from harness.checks.base import Check, require_snapshot
from harness.errors import Failed, SawNothing, Unknown
from harness.live.context import Context
from harness.live.snapshots import FILE_CONTENTS
from harness.sandbox.listing import Differences, FileFacts, compare, digest
from harness.syntax.forms import option
from harness.syntax.globs import Glob
from harness.syntax.kinds import argument
from harness.syntax.readers import FLAG, GLOB, NAME
from harness.syntax.variables import Variables
from harness.units import plural, some


def describe(differences: Differences, context: Context) -> str:
    """Empty if there are none."""
    return "; ".join(
        f"{verb} {some([context.sandbox.show(path) for path in paths])}"
        for verb, paths in zip(differences._fields, differences, strict=True)
        if paths
    )


class Unchanged(Check):
    """The same files hold the same bytes as at a snapshot. A folder stands for all that is in it."""

    needs = (FILE_CONTENTS,)

    unchanged = argument(GLOB)
    since = option(NAME, "The snapshot. Default: `crash`.", "crash")
    appended = option(FLAG, "The files may have grown at their ends.", False)

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        if self.since not in context.snapshots.listings:
            raise Unknown(f"there is no snapshot {self.since!r} to compare with; `since: start` needs no crash")
        data = context.sandbox.data
        # The listing follows no link, so a folder behind one is watched where it really is.
        linked = [path.resolve() for path in self.unchanged.find(data) if path.is_symlink() and path.is_dir()]
        covers = [each.covering(data) for each in [self.unchanged, *(Glob.exactly(str(path)) for path in linked)]]

        def wanted(path: str) -> bool:
            return any(each.match(path) for each in covers)

        pattern = context.sandbox.show(str(self.unchanged))
        before = {path: entry for path, entry in context.snapshots.listings[self.since].items() if wanted(path)}
        after = context.snapshots.scan(wanted=wanted)
        if not before and not after:
            raise SawNothing(f"{pattern} matched no file in the sandbox, at {self.since} or now")
        differences = compare(before, after)
        if self.appended:
            differences.changed[:] = [
                path for path in differences.changed if not _only_grew(path, before[path], after[path], context)
            ]
        if what := describe(differences, context):
            raise Failed(
                f"{pattern} is not as it was at {self.since}: {what}",
                expected=f"the same {plural(len(before), 'file')}",
                actual=what,
            )
        return plural(len(before), "file")


def _only_grew(path: str, old: FileFacts, new: FileFacts, context: Context) -> bool:
    return (
        new.size > old.size and os.path.isfile(path) and digest(path, old.size, context.clock.patience()) == old.digest
    )
