"""Judges the processes that an app's launcher starts. The launcher's exit status may hide that one has died."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import Failed, Problem, Unknown
from harness.gate.build import Build
from harness.gate.run.app import AppUnderTest
from harness.process import interpreters
from harness.runtime import transcript
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.observers.loaded_files import Loads
from harness.runtime.observers.traced_processes import TracedProcess
from harness.signals import show_status
from harness.syntax.readers import read_regex

_BROKEN_PIPE = -13
"""The status of a process that SIGPIPE ended, which is how the first command of a pipeline normally ends."""
_MOST_ERRORS_SHOWN = 5
"""The most error lines that the row of a failed start quotes, so that the row stays short."""
_HOW_TO_TELL = "That process may be the server: give --ready-port to tell"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@contextmanager
def checking_children(app: AppUnderTest, build: Build, context: RunContext) -> Iterator[None]:
    """After the `with` block, raise a problem if a server process that the app's launcher started has died.

    If the block itself failed, this problem is raised in place of that failure.
    """
    loads = context.observers.of(Loads)
    loads.gather()
    running = [each for each in loads.traced.by_pid.values() if each.status is None]
    try:
        yield
    except Ended:
        if not (death := hidden_death(app, build, context)):
            raise
    else:
        death = hidden_death(app, build, context) or _quiet_exit(app, build, context, running)
    if death:
        raise death


def hidden_death(app: AppUnderTest, build: Build, context: RunContext) -> Problem | None:
    """Return the problem to report if the server that printed the `--ready` line has died since, or may have."""
    loads, launch = context.observers.of(Loads), context.processes.latest()
    loads.gather()
    if not app.ready or launch.main_status:  # The runner itself reports the death of the main process.
        return None
    processes = list(loads.traced.by_pid.values())
    speakers = _speakers(processes, read_regex(app.ready, context.variables), context)
    if dead := next(filter(_has_failed, speakers), None):
        return Failed(f"{dead.name} printed the ready line, and then {_ending(dead)}")
    last = loads.traced.last_to_end if launch.child.gone else None
    if last and last is not loads.traced.by_pid.get(launch.child.pid or 0):
        outlived = f"{last.name} outlived its launcher, and then {_ending(last)}"
        if _has_failed(last) or speakers == [last]:
            return Failed(outlived)
        # A process that ran no program of its own was only forked, as a daemon is, so it too may be the server.
        if not last.programs or _may_be_server(last, build):
            return Unknown(f"{outlived}. {_HOW_TO_TELL}")
    # If a shell script printed the ready line, any of the script's children may be the server.
    if not app.only_says_ready or any(each.programs and not _is_shell(each) for each in speakers):
        return None
    servers = [each for each in processes if each not in speakers and _may_be_server(each, build)]
    if (dead := next(filter(_has_failed, servers), None)) and all(each.status is not None for each in servers):
        return Unknown(f"{dead.name} {_ending(dead)} behind the launcher. {_HOW_TO_TELL}")
    return None


def _quiet_exit(app: AppUnderTest, build: Build, context: RunContext, running: list[TracedProcess]) -> Unknown | None:
    """Return an UNKNOWN if the process that seems to be the server has exited with 0, while its launcher lives on.

    `running` holds the processes that were alive when the app had come up.
    """
    if not (app.ready and app.only_says_ready) or context.processes.latest().child.gone:
        return None
    processes = list(context.observers.of(Loads).traced.by_pid.values())
    speakers = _speakers(processes, read_regex(app.ready, context.variables), context)
    servers = [each for each in speakers if _may_be_server(each, build)]
    # If the launcher script itself printed the ready line, any program that the script had running may be the server.
    if all(each.status is None and _is_shell(each) for each in servers):
        servers = [each for each in processes if _may_be_server(each, build) and each not in speakers]
        servers = [each for each in servers if each.status is None or each in running]
    has_daemon = any(each.status is None and not each.programs for each in processes)
    if has_daemon or not servers or any(each.status is None for each in servers):
        return None
    return Unknown(f"{servers[-1].name} {_ending(servers[-1])} behind the launcher. {_HOW_TO_TELL}")


def _speakers(processes: list[TracedProcess], ready: re.Pattern[str], context: RunContext) -> list[TracedProcess]:
    """Return the processes that printed the line that `--ready` waits for, directly or through a program like `tee`.

    A line that went into a pipe and never reached the app's output does not count, because a script may only have
    captured it with `$(…)`.
    """
    output = context.output.printed(context.processes.latest(), unfinished=True)
    shown = {f" {line}" for each in output for line in each.lines if ready.search(line)}

    def is_speaker(process: TracedProcess) -> bool:
        piped = tuple(f" {line}" for line in _lines(process.piped) if ready.search(line))
        return any(map(ready.search, _lines(process.printed))) or any(line.endswith(piped) for line in shown)

    return list(filter(is_speaker, processes))


def _may_be_server(process: TracedProcess, build: Build) -> bool:
    """Return whether the process ran a program of the build, or an interpreter that may have run one."""
    if any(path.startswith(f"{build.unpacked.root}/") for path in process.programs):
        return True
    # Only the first program is tested, so that a system script such as `which` does not count as an interpreter.
    return any(map(interpreters.runs_other_code, process.programs[:1]))


def _ending(process: TracedProcess) -> str:
    return show_status(process.status or 0)


def last_errors(context: RunContext) -> list[str]:
    """Return the last error that each process of the app printed. Without a tracer, all processes count as one."""
    loads = context.observers.of(Loads)
    loads.gather()
    errors = [
        f"{each.name}{f' {show_status(each.status)}' if each.status else ''}: {error}"
        for each in loads.traced.by_pid.values()
        if (error := transcript.error_among(context, ((line, _has_failed(each)) for line in _lines(each.printed))))
    ]
    if not loads.traced.by_pid and (error := transcript.last_error(context)):
        errors.append(f"its last error: {error}")
    return list(dict.fromkeys(errors))[-_MOST_ERRORS_SHOWN:]


def _lines(text: str) -> list[str]:
    return _COLOUR.sub("", text).splitlines()


def _has_failed(process: TracedProcess) -> bool:
    return process.status not in (None, 0, _BROKEN_PIPE)


def _is_shell(process: TracedProcess) -> bool:
    return interpreters.is_shell(process.programs[-1])
