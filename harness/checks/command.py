"""The `command` check lets any program decide whether the check passes."""

import shlex
from contextlib import AbstractContextManager
from functools import partial

from harness.checks.base import Check, turn_round
from harness.errors import Aspect, Failed, Inconclusive
from harness.record.identity import spelled
from harness.runtime.context import Context
from harness.runtime.decoding import doubting_absence
from harness.runtime.journal.capture import Captured
from harness.runtime.journal.file import plain_lines
from harness.signals import shell_status, show_status
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.nodes import show
from harness.syntax.readers import COMMAND, REGEX, STATUS
from harness.syntax.shell import strict
from harness.syntax.variables import Variables
from harness.units import ZERO
from harness.wording import clip


class CommandCheck(Check):
    """Runs a command in `$data`, and passes if its exit status and its output are as expected."""

    keeps_nothing = True

    command = argument(COMMAND)
    status = option(STATUS, "The exit statuses that are allowed. Default: 0.", ZERO)
    prints = option(REGEX, "A line of the standard output or standard error must match this.")
    equals = option(EXPECTED, "The expected standard output, without surrounding white space, or a list of its lines.")

    script: str | None = None
    """The script of a sweep's `--check`. It runs as in a `shell` step, and `command` only names it in messages."""

    def rehearse(self, variables: Variables) -> None:
        variables.require_program(self.command[0])

    def judge(self, context: Context) -> str:
        done = self._run(context)
        self._judge_prints(done, context)
        self._judge_equals(done, context)
        return ""

    def refute(self, context: Context, title: str) -> str:
        if not (self.prints or self.equals):
            return super().refute(context, title)
        done = self._run(context)
        asked = [(self.prints, self._judge_prints), (self.equals, self._judge_equals)]
        return "; ".join(
            turn_round(partial(judge, done, context), f"{title} holds") for wanted, judge in asked if wanted
        )

    def _name(self, context: Context) -> str:
        return clip(context.sandbox.show(shlex.join(self.command)), 120)

    def _run(self, context: Context) -> Captured:
        done = context.capture(["sh", "-ec", strict(self.script)] if self.script else self.command)
        status = shell_status(done.status)
        if status in self.status:
            return done
        # The result is inconclusive if the program could not be started or was killed by a signal.
        never_ran = status in (126, 127) and done.stderr
        message = f"{self._name(context)} {show_status(done.status)}"
        raise (Inconclusive if done.status < 0 or never_ran else Failed)(
            message,
            parts=[Aspect(f"status {spelled(status)}", message)],
            expected=f"status {self.status}",
            actual="\n".join(filter(None, [f"status {status}", done.last_words])),
        )

    def _judge_prints(self, done: Captured, context: Context) -> None:
        errors = plain_lines(done.stderr.removesuffix(b"\n")) if done.stderr else []
        if self.prints and not any(map(self.prints.search, done.lines + errors)):
            message = f"{self._name(context)} did not print /{self.prints.pattern}/"
            with self._doubting([done.stdout, done.stderr], self.prints.pattern, context):
                raise Failed(message, actual=done.last_words or "nothing")

    def _judge_equals(self, done: Captured, context: Context) -> None:
        text = "\n".join(done.lines).strip()
        if self.equals and not self.equals.accepts_printed(text):
            shown = show_value(text)
            with self._doubting([done.stdout], show(self.equals.node), context):
                raise Failed(f"{self._name(context)} printed {shown}", expected=str(self.equals), actual=shown)

    def _doubting(self, printed: list[bytes], wanted: str, context: Context) -> AbstractContextManager[None]:
        return doubting_absence(f"the output of {self._name(context)}", printed, wanted)
