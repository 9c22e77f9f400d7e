"""A file is as it was before the work or after it, and never something in between."""

from harness.checks.base import Check
from harness.errors import Failed, SawNothing, Unknown
from harness.runtime.context import Context
from harness.syntax.kinds import argument
from harness.syntax.needs import Need
from harness.syntax.readers import GLOB
from harness.wording import plural, some

FILE_VERSIONS = Need("what the work put in each file, in saved states too")


class OldOrNew(Check):
    """In a sweep: each file that exists at the start or at the end of the work holds its content from
    one of the two, or one that a rename put in place once it was written. Links are followed, and absence counts
    as content. Not for databases or logs.
    """

    needs = (FILE_VERSIONS,)
    only_reads_files = True
    keeps_nothing = True

    old_or_new = argument(GLOB)

    def judge(self, context: Context) -> str:
        if not context.mode.versions:
            raise Unknown("old_or_new is judged only after the crash of a sweep: use `crash-harness sweep`")
        count, strays = context.mode.versions.strays(self.old_or_new.covering(context.sandbox.data))
        if strays:
            raise Failed(f"neither old nor new: {some(strays)}")
        if not count:
            pattern = context.sandbox.show(str(self.old_or_new))
            raise SawNothing(f"{pattern} matched no file at the start or at the end of the work")
        return plural(count, "file")
