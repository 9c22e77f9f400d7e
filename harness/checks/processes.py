"""Defines the checks that test how the app's main process ended, and how many of its processes are alive."""

from harness.checks.base import Check
from harness.errors import Failed, Unknown
from harness.process import table
from harness.runtime.context import Context
from harness.runtime.monitor import EXIT_STATUS
from harness.runtime.processes import Role
from harness.signals import shell_status, show_status
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, REGEX, STATUS
from harness.wording import plural, some


class Exit(Check):
    """Passes if the main process of the latest launch ended with this status.

    Give a signal by its name, or as 128 plus its number.
    """

    needs = (EXIT_STATUS,)

    exit = argument(STATUS)

    def judge(self, context: Context) -> str:
        launch = context.processes.latest()
        launch.child.refresh()
        launch.follow_main()
        if not launch.main_ended:
            raise Failed("the app is still running", expected=f"exit {self.exit}", actual="running")
        status = launch.main_status
        if status is None:
            raise Unknown("the main process has ended, but this system does not tell how", final=False)
        launch.examined = True
        if shell_status(status) not in self.exit:
            message = f"the app {show_status(status)}"
            raise Failed(message, expected=f"exit {self.exit}", actual=f"exit {shell_status(status)}", final=True)
        return ""

    def refute(self, context: Context, title: str) -> str:
        launch = context.processes.latest()
        was_examined = launch.examined
        seen = super().refute(context, title)
        # Under `not`, the check does not accept the app's exit, so an unexpected exit must still be reported.
        launch.examined = was_examined
        return seen


class ProcessCount(Check):
    """Passes if that many of the app's processes are alive, counting all its launches."""

    processes = argument(COUNTS)
    matching = option(REGEX, "Counts only the processes whose command line matches.")

    @property
    def holds_of_an_idle_app(self) -> bool:
        return self.processes.low <= 1 <= self.processes.high or bool(self.matching and 0 in self.processes)

    def judge(self, context: Context) -> str:
        context.processes.latest()
        # List Chromium's helpers last in the message. They matter least, as they end when the app's own processes do.
        pids = sorted(context.processes.pids(Role.APP), key=table.is_chromium_helper)
        lines = {pid: table.command_line(pid) for pid in pids}
        found = [
            f"{line} (pid {pid})" for pid, line in lines.items() if not self.matching or self.matching.search(line)
        ]
        if len(found) not in self.processes:
            which = f" matching /{self.matching.pattern}/" if self.matching else ""
            raise Failed(
                f"the app has {plural(len(found), 'living process', 'living processes')}{which}",
                expected=str(self.processes),
                actual=some(found) or "none",
                final=not lines and not context.processes.living(Role.APP),
            )
        return f"{len(found)} alive"
