"""Defines the steps that run programs other than the app, either until they end or in the background."""

from dataclasses import replace

from harness.errors import Failed, NoAnswer
from harness.process.child import Command
from harness.process.host import host
from harness.record.run import StepResult
from harness.runtime.app_settings import DEFAULT_TERMINAL, TERMINAL
from harness.runtime.context import RunContext
from harness.runtime.observers.terminals import Terminals
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines
from harness.signals import shell_status, show_status
from harness.steps.base import NEVER_WAITS, Pace, Step
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COMMAND, ENVIRONMENT, PATH, SCRIPT, STATUS
from harness.syntax.shell import strict
from harness.syntax.variables import Pending, Variables
from harness.units import ZERO, show_duration
from harness.wording import clip


class ProgramStep(Step):
    """Holds the options that `run`, `shell` and `start` share."""

    status = option(STATUS, "The exit statuses that are allowed. Default: 0.", ZERO)
    cwd = option(PATH, "The working directory. Default: `$data`.", ".")
    env = option(ENVIRONMENT, "Environment variables to add.", {})

    def rehearse(self, variables: Variables) -> None:
        variables.names.add(self.name or "")

    def run_to_end(self, command: Command, called: str, context: RunContext) -> None:
        """Run a command, and fail unless it ends in time with an allowed status.

        Any process that the command leaves running, such as a daemon, lives until the scenario ends.
        """
        started = context.processes.start(Role.COMMAND, command, self.place, self.name)
        called = self.name or clip(context.sandbox.show(called), 120)
        wait_until(context, lambda: started.child.status is not None)
        status = started.child.status
        if status is None or shell_status(status) not in self.status:
            said = last_lines(context, {started.source}, 5)
            if status is None:
                message = f"{called} did not end within {show_duration(context.clock.step_timeout)}"
                raise NoAnswer(message, actual="\n".join(said) or None, parts=[context.mode.ending(message, None)])
            actual = "\n".join([f"status {shell_status(status)}", *said])
            message = f"{called} {show_status(status)}"
            parts = [context.mode.ending(message, shell_status(status))]
            raise Failed(message, expected=f"status {self.status}", actual=actual, parts=parts)


class RunCommand(ProgramStep):
    """Runs a command without a shell, and waits for it to end."""

    run = argument(COMMAND)

    def rehearse(self, variables: Variables) -> None:
        super().rehearse(variables)
        if "PATH" not in self.env:
            variables.require_program(self.run[0])

    def perform(self, context: RunContext, record: StepResult) -> None:
        command = context.command(self.run, self.env, self.cwd)
        self.run_to_end(command, str(command), context)


class Shell(ProgramStep):
    """Runs a script with `sh -e`, so that a failing line fails the step. The script gets the variables in its
    environment.

    The step also fails on a `!` line whose command succeeds, and on a command before a `|` that is not found or is
    killed by a signal other than SIGPIPE. Any other status before a `|`, `&&` or `||` is ignored, as in sh, so give
    each test a line of its own.
    """

    shell = argument(SCRIPT)

    def perform(self, context: RunContext, record: StepResult) -> None:
        env = context.variables.environment(self.shell) | self.env
        argv = host.shell_command(self.shell, context.sandbox.scratch)
        if argv[0] == "/bin/sh":
            argv[-1] = strict(self.shell)
        self.run_to_end(context.command(argv, env, self.cwd), "the script", context)


class Start(ProgramStep):
    """Starts a companion, such as a client or a server, in the background. If it fails, the run is UNKNOWN."""

    gives_time = False
    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    start = argument(COMMAND)
    terminal = option(TERMINAL, "The companion's terminal, given in the same way as `app.terminal`.", DEFAULT_TERMINAL)

    def rehearse(self, variables: Variables) -> None:
        super().rehearse(variables)
        variables.pids[self.name or ""] = Pending()
        if "PATH" not in self.env:
            variables.require_program(self.start[0])

    def perform(self, context: RunContext, record: StepResult) -> None:
        command = replace(context.command(self.start, self.env, self.cwd), terminal=self.terminal, interactive=True)
        command = replace(command, echo=context.observers.of(Terminals).echoes)
        companion = context.processes.start(Role.COMPANION, command, self.place, self.name)
        companion.allowed = self.status
        if self.name:
            context.variables.pids[self.name] = companion.child.pid
