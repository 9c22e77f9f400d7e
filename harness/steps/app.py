"""Defines the steps that start the app, send keys to it, and ask it to quit."""

from dataclasses import replace

from harness.errors import Failed, Misuse, Stalled, Unknown
from harness.process import table
from harness.process.host import host
from harness.record.run import StepResult
from harness.runtime.app_settings import DEFAULT_TERMINAL
from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget
from harness.runtime.observers.terminals import Terminals
from harness.runtime.processes import Role, Started
from harness.runtime.safe_ending import quitting, spare_real_files
from harness.runtime.sandbox.search_paths import without_search_paths
from harness.screen.chromium import launching
from harness.signals import Signal, shell_status, show_status
from harness.steps.base import NEVER_WAITS, Pace, Step
from harness.steps.relaunches import list_files
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import ARGUMENTS, COMMAND, ENVIRONMENT, FLAG, SIGNAL, TEXT
from harness.syntax.variables import Variables
from harness.units import show_duration
from harness.wording import clip, plural, some

NO_APP = "launch needs an app at the top of the scenario, or a command of its own"
_CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS")


class Launch(Step):
    """Starts `app.command` with these arguments added, in a new process group."""

    gives_time = False
    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    launch = argument(ARGUMENTS, [])
    command = option(COMMAND, "Replaces `app.command`, for this launch only.")
    env = option(ENVIRONMENT, "Environment variables to add to `app.env`, for this launch only.", {})

    def rehearse(self, variables: Variables) -> None:
        if not self.command and not variables.has_app:
            raise ValueError(NO_APP)

    def perform(self, context: RunContext, record: StepResult) -> None:
        app = context.app
        program = self.command or (app.command if app else None)
        if not program:
            raise Misuse(NO_APP)
        terminal = app.terminal if app else DEFAULT_TERMINAL
        argv = [*program, *self.launch]
        if launching.has_debugging_port(argv):
            argv += [switch for switch in host.chromium_switches if switch not in argv]
        env = {**context.sandbox.environment, **({"TERM": "xterm-256color"} if terminal else {})}
        if app and app.search_paths == "system":
            env = without_search_paths(env)
        if user := app.other_user() if app else None:
            env |= {"USER": user.name, "LOGNAME": user.name}
        env |= (app.env if app else {}) | self.env
        for observer in context.observers:
            observer.before_launch(argv, env)
            observer.complete_environment(env)
        command = replace(
            context.command(argv, cwd=app.cwd if app else "."), env=env, terminal=terminal, interactive=True, user=user
        )
        command = replace(command, echo=context.observers.of(Terminals).echoes)
        context.evidence.event("launch", clip(context.sandbox.show(" ".join(self.launch or argv)), 120))
        context.coverage.relaunch = self.place
        context.coverage.files_at_relaunch = list_files(context) if context.processes.latest_launch else None
        launch = context.processes.start(Role.APP, command, self.place, self.name)
        launch.main_pattern = app.main if app else None
        for observer in context.observers:
            observer.launched(launch)


class Send(Step):
    """Sends keys to the latest launch's terminal or standard input. Nothing is added: end a line with `"\\n"`."""

    gives_time = False
    types_text = True
    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    send = argument(TEXT)

    def perform(self, context: RunContext, record: StepResult) -> None:
        context.observers.of(Terminals).send(context.processes.latest(), self.send.encode(errors="surrogateescape"))


class Quit(Step):
    """Sends a signal to the main process of each launch.

    The step fails if the app crashes, or if any of its processes is still alive after the timeout.
    """

    gives_time = False

    quit = argument(SIGNAL, Signal.SIGTERM)
    signal = option(SIGNAL, "The signal to send. Default: SIGTERM.")
    close = option(FLAG, "Close the app's windows instead, as a user would. With none open, send the signal.", False)

    def validate(self) -> None:
        if self.signal and "quit" in vars(self) and self.signal != self.quit:
            raise ValueError("`quit` and `signal` name different signals; keep one")

    def perform(self, context: RunContext, record: StepResult) -> None:
        number = self.signal or self.quit
        context.processes.refresh()
        context.processes.follow_mains()
        launches = context.processes.living(Role.APP)
        if not launches:
            raise Unknown("no process of the app was alive, so there was nothing to quit")
        if number.name in ("SIGKILL", *_CRASH_SIGNALS):
            running = {each: each.child.halt() for each in launches}
            spare_real_files(launches, context.sandbox, context.evidence.result)
            self._end(context, record, launches, running)
        else:
            with quitting(launches, number, context.sandbox, context.evidence.result):
                context.clock.begin_step(context.clock.step_timeout)  # The wait for a safe moment was not the app's.
                self._end(context, record, launches, {})

    def _end(
        self, context: RunContext, record: StepResult, launches: list[Started], frozen: dict[Started, list[int]]
    ) -> None:
        number = self.signal or self.quit
        windows = list(NativeTarget.find_all(context, None, dialogs_only=False)) if self.close else []
        request = "the closing of its windows" if windows else number.name
        context.evidence.event("quit", request)
        mains = [launch for launch in launches if not launch.main_ended]
        daemons = {launch: _daemons(launch) for launch in launches if launch not in mains}
        for launch in launches:
            launch.asked |= launch in mains
            if not windows:
                launch.child.signal(number, daemons.get(launch, [launch.main_pid]))
        for window in windows:
            window.ask_to_close()
        for launch, pids in frozen.items():
            launch.child.signal(Signal.SIGCONT, pids)
        if not wait_until(context, lambda: not context.processes.pids(Role.APP)):
            left = [f"{table.command_line(pid)} (pid {pid})" for pid in context.processes.pids(Role.APP)]
            raise Stalled(
                f"{plural(len(left), 'process', 'processes')} of the app outlived {request} "
                f"by {show_duration(context.clock.step_timeout)}",
                expected="none",
                actual=some(left),
            )
        if (status := launches[-1].main_status) is not None:
            record.detail = show_status(status)
        for launch, pids in daemons.items():
            for status in map(launch.child.orphan_status, pids):
                if status and _is_crash(status, number):
                    raise Failed(f"the app {show_status(status)} while it quit")
        for launch in mains:
            if (status := launch.main_status) and _is_crash(status, number):
                context.processes.unsettle(launch)
        context.monitor.keep_watch()


def _is_crash(status: int, sent: Signal) -> bool:
    """Return whether an exit status shows a crash signal other than the signal that was sent.

    No other status counts, because many programs exit with 1 or 255 on a signal. A wrapper script reports a signal as
    128 plus its number.
    """
    number = shell_status(status) - 128
    return number != sent and any(number == getattr(Signal, name, None) for name in _CRASH_SIGNALS)


def _daemons(launch: Started) -> list[int]:
    """Return the processes that a launcher left running after it exited successfully, without their descendants.

    Return none if the main process failed or was told to end, because its children are then only orphans.
    """
    if launch.asked or launch.main_status:
        return []
    members = launch.child.members()
    return [pid for pid in members if table.parent_of(pid) not in members]
