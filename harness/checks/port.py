"""The `port` check connects to a port that the app listens on."""

import time

from harness.checks.base import Check
from harness.runtime import port_owners
from harness.runtime.context import Context
from harness.syntax.kinds import argument
from harness.syntax.readers import PORT


def time_left(context: Context) -> float:
    """Return the seconds until the step's deadline, but at least 0.1, so that a last attempt can succeed."""
    return max(context.clock.deadline - time.monotonic(), 0.1)


class Port(Check):
    """Passes if a process that this run started accepts connections on that loopback port."""

    port = argument(PORT)

    def judge(self, context: Context) -> str:
        port_owners.connect(context, "localhost", self.port, time_left(context)).close()
        return ""
