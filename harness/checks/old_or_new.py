"""The `old_or_new` check requires that a crash never leaves a file half written."""

from harness.checks.base import Check
from harness.errors import Aspect, Failed, SawNothing, Unknown
from harness.runtime.context import Context
from harness.syntax.kinds import argument
from harness.syntax.needs import Need
from harness.syntax.readers import GLOB
from harness.wording import plural, some

FILE_VERSIONS = Need("what the work put in each file, in saved states too")


class OldOrNew(Check):
    """Passes if each file has its old or its new content: from the start or the end of the steps before the crash.

    This check works only in a sweep. A finished version that a rename put in place is accepted too. Only files that
    exist at that start or end are judged. Links are followed, and being absent counts as a version. Do not use it for
    databases or logs.

    A file fails if it was renamed into place and then written on, or if it was emptied and is still open at the end. It
    is UNKNOWN if it is still open with unsynced changes, or if work that was killed or failed left it empty.
    """

    needs = (FILE_VERSIONS,)
    only_reads_files = True
    keeps_nothing = True

    old_or_new = argument(GLOB)

    def judge(self, context: Context) -> str:
        if not context.mode.versions:
            raise Unknown("`old_or_new` is judged only after the crash of a sweep: use `crash-harness sweep`")
        count, strays = context.mode.versions.strays(self.old_or_new.covering(context.sandbox.data))
        if strays:
            parts = [Aspect("", f"neither old nor new: {each}", way=each) for each in strays]
            raise Failed(f"neither old nor new: {some(strays)}", parts=parts)
        if not count:
            pattern = context.sandbox.show(str(self.old_or_new))
            raise SawNothing(f"{pattern} matched no file at the start or at the end of the work")
        return plural(count, "file")
