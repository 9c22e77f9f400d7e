"""The `not` check negates another check."""

from harness.checks.base import CHECK, Check
from harness.runtime.context import Context
from harness.syntax.kinds import argument, title


class Not(Check):
    """Passes if the inner check fails. If the inner check could not be judged, the result is UNKNOWN.

    If the inner check has options about content, such as `contains`, only those are negated, for each file. Its other
    conditions, such as that the file exists, must still pass.

    So `not: {command: CMD, prints: ERROR}` needs the command to succeed, and `not: {http: URL, contains: ERROR}` needs
    a 200. Of several options about content, each must fail. Beside another one, a file's `size` and `parses` must still
    pass.

    Two mistakes pass unnoticed. `not: {command: grep -q ERROR log}` passes for a missing file too, so write `status: 1`
    without `not`. A JMESPath query with a mistyped name gives null, so use that query once without `not` as well.
    """

    not_ = argument(CHECK)

    @property
    def holds_of_an_idle_app(self) -> bool:
        return True

    def only_reads_traces(self, context: Context) -> bool:
        return self.not_.bind(context.variables).only_reads_traces(context)

    def is_about(self, path: str, context: Context) -> bool:
        return self.not_.bind(context.variables).is_about(path, context)

    def judge(self, context: Context) -> str:
        return self.not_.bind(context.variables).refute(context, title(self.not_))

    def refute(self, context: Context, title: str) -> str:
        return self.not_.bind(context.variables).judge(context)
