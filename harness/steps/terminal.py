"""The `resize` step changes the size of a terminal."""

from harness.errors import Unknown
from harness.record.run import StepResult
from harness.runtime.app_settings import TERMINAL_SIZE
from harness.runtime.context import RunContext
from harness.runtime.observers.terminals import require_terminal
from harness.steps.base import NEVER_WAITS, Step
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import NAME
from harness.syntax.variables import Variables


class Resize(Step):
    """Gives the latest launch's terminal this size, in columns and rows. The app gets SIGWINCH.

    As in xterm, long rows are cut, and are not wrapped again.
    """

    ignores = (NEVER_WAITS,)

    resize = argument(TERMINAL_SIZE)
    from_ = option(NAME, "Resizes the terminal of this companion instead.")

    def rehearse(self, variables: Variables) -> None:
        variables.require_name(self.from_)

    def perform(self, context: RunContext, record: StepResult) -> None:
        owner = context.processes.named(self.from_) if self.from_ else context.processes.latest()
        require_terminal(owner)
        owner.child.resize(*self.resize)
        if owner.child.gone:
            raise Unknown(f"{owner.label} has ended, so it has no terminal to resize")
