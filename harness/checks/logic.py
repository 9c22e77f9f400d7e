"""Checks made of checks."""

from harness.checks.base import CHECK, Check
from harness.runtime.context import Context
from harness.syntax.kinds import argument, title


class Not(Check):
    """The check was judged, and does not hold. What could not be judged is UNKNOWN.

    An option about content is turned round alone, for each file, and the rest of the check must still hold.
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
