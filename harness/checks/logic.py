"""Checks made of checks."""

from harness.checks.base import CHECK, Check
from harness.errors import Failed, NoAnswer, Unknown
from harness.live.context import Context
from harness.syntax.kinds import argument, title


class Not(Check):
    """The check fails. UNKNOWN stays UNKNOWN, and so does a check that only ran out of time."""

    not_ = argument(CHECK)

    def judge(self, context: Context) -> str:
        launch = context.processes.latest_launch
        was_examined = bool(launch and launch.examined)
        try:
            seen = self.not_.bind(context.variables).judge(context)
        except NoAnswer as silence:
            raise Unknown(f"cannot tell whether it fails: {silence.message}") from None
        except Failed as failed:
            if launch:  # an `exit` that fails has accepted no death, and here nobody hears of it
                launch.examined = was_examined
            return failed.message
        raise Failed(f"{title(self.not_)} holds, and should not", expected="that it fails", actual=seen or "it holds")
