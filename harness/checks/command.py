"""A check that any program can decide."""

import shlex

from harness.checks.base import Check
from harness.errors import Failed
from harness.live.context import Context
from harness.output.journal import plain_lines
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COMMAND, REGEX, STATUS
from harness.syntax.variables import Variables
from harness.units import ZERO, clip, shell_status, show_status


class CommandCheck(Check):
    """The command, run in `$data`, ends and prints so."""

    command = argument(COMMAND)
    status = option(STATUS, "Default: 0.", ZERO)
    prints = option(REGEX, "Matches a line of its standard output or error.")
    equals = option(EXPECTED, "Its standard output, trimmed; or a list of its lines.")

    def rehearse(self, variables: Variables) -> None:
        variables.require_program(self.command[0])

    def judge(self, context: Context) -> str:
        done = context.capture(self.command)
        name = clip(context.sandbox.show(shlex.join(self.command)), 120)
        if shell_status(done.status) not in self.status:
            actual = "\n".join(filter(None, [f"status {shell_status(done.status)}", done.last_words]))
            raise Failed(f"{name} {show_status(done.status)}", expected=f"status {self.status}", actual=actual)
        if self.prints:
            errors = plain_lines(done.stderr.removesuffix(b"\n")) if done.stderr else []
            if not any(map(self.prints.search, done.lines + errors)):
                raise Failed(f"{name} did not print /{self.prints.pattern}/", actual=done.last_words or "nothing")
        text = "\n".join(done.lines).strip()
        if self.equals and not self.equals.accepts_printed(text):
            raise Failed(f"{name} printed {show_value(text)}", expected=str(self.equals), actual=show_value(text))
        return ""
