"""Checks that the app's outcome does not depend on what is installed on this machine.

The gate runs an unpacked copy of the build. The app may use files of another release that is installed here, or fail
because its own files are not at their installed paths. Either makes the result UNKNOWN.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import FailureCause, Unknown
from harness.gate.build import Build
from harness.gate.inspect import depends
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.runtime.observers.loaded_files import Loads
from harness.wording import plural, some

_ADVICE = "Install this build on a machine that can be thrown away, and gate it there"


@contextmanager
def checking_origins(build: Build, context: RunContext, *, is_start: bool = False) -> Iterator[None]:
    """Make the outcome of the block UNKNOWN if the app used the machine's files in place of the build's.

    With `is_start`, also make a failure UNKNOWN if the app looked for its files where they would be installed.
    """
    try:
        yield
    except Ended:
        if why := _stand_in_used(build, context) or (is_start and _only_not_installed(build, context)):
            context.processes.latest().examined = True
            context.evidence.doubts.append(Doubt(FailureCause.COULD_NOT_START, after=f". {why[0].upper()}{why[1:]}"))
        raise
    if why := _stand_in_used(build, context) or (is_start and _program_missed(build, context)):
        raise Unknown(why, cause=FailureCause.COULD_NOT_START)


def _stand_in_used(build: Build, context: RunContext) -> str | None:
    if not (build.machine.stand_ins and context.processes.latest_launch):
        return None
    loads = context.observers.of(Loads)
    loads.gather()
    # A file counts as used even if the app only looked it up. Python, for example, only looks up a source file, and
    # then loads the compiled copy beside it.
    if used := build.machine.stand_ins_among(loads.executed | loads.read | loads.looked_up):
        others = f", and {plural(len(used) - 1, 'more such file')}" if used[1:] else ""
        return f"it used this machine's {used[0]}{others}. {_ADVICE}"
    if loads.blind and build.unpacked.package:
        return f"another release is installed here, and it is not known which one ran: {loads.blind}. {_ADVICE}"
    return None


def _program_missed(build: Build, context: RunContext) -> str | None:
    """Return the reason to doubt a start, if the app did not find a program that the package would install."""
    loads = context.observers.of(Loads)
    loads.gather()
    for path, own in build.machine.missed(loads.looked_up, loads.listed):
        if os.path.isfile(own) and os.access(own, os.X_OK):
            return _needs_installing(path)
    return None


def _only_not_installed(build: Build, context: RunContext) -> str | None:
    """Return the reason to doubt a failed start, if the app may only need to be installed with its dependencies."""
    package, launch, loads = build.unpacked.package, context.processes.latest_launch, context.observers.of(Loads)
    if not (package and launch):
        return None
    if why := _program_missed(build, context):
        return why
    if missed := dict(build.machine.missed(loads.looked_up, loads.listed)):
        return _needs_installing(next(iter(missed)))
    if path := next(build.machine.missed_neighbours(loads.looked_up | loads.listed), None):
        return f"it looks beside its own files for {path}, which belongs to another package. {_ADVICE}"
    if launch.main_status and (absent := depends.absent_dependencies(package)):
        return f"it depends on {some(absent)}, which this machine lacks; install that here and gate again"
    return "it was not fully traced, so it is not known whether it only needs to be installed" if loads.blind else None


def _needs_installing(path: str) -> str:
    return f"it looks for {path}, which is there only once the package is installed. {_ADVICE}"
