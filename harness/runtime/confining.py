"""Confines a run to its sandbox, and explains to the user any write that was refused as a result."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import PurePath

from harness.errors import Misuse
from harness.process.child import why_untraceable
from harness.process.confinement import Confinement, NoConfinement, UnknownPath
from harness.process.fence import OPEN, Fence
from harness.process.ledger import unstored_run
from harness.runtime.sandbox.folders import Sandbox
from harness.syntax.needs import Need
from harness.wording import repeated_option, some, with_options

CONFINEMENT = Need("that the app cannot change any file outside the sandbox")


@contextmanager
def confined(sandbox: Sandbox, *, is_sweep: bool = True) -> Iterator[Sandbox]:
    """Yield a copy of the sandbox whose commands can change only the paths that `sandbox.fence` marks as writable."""
    for folder, rule in sandbox.fence.rules.items():
        if rule == OPEN and not os.path.isdir(folder):
            raise Misuse(f"allow_write: there is no folder {folder}")
    try:
        confinement = Confinement(sandbox.fence, sandbox.scratch, has_tracer=not why_untraceable())
    except NoConfinement as refusal:
        who = "a sweep" if is_sweep else "the app"
        risk = "A sweep runs the app many times, and kills it while it writes. " if is_sweep else ""
        raise NoConfinement(
            f"nothing was run, because nothing here can keep {who} from changing your real files: {refusal.message}. "
            f"{risk}"
            "If damage to any file on this machine is acceptable, as in a throwaway container, add --allow-write /"
        ) from None
    with closing(confinement):
        yield replace(sandbox, confinement=confinement)


def try_confinement() -> str:
    """Return the name of the mechanism that would confine a sweep on this machine, or raise `NoConfinement`."""
    with unstored_run() as (_, folder):
        confinement = Confinement(Fence.around([str(folder)]), folder, has_tracer=not why_untraceable())
        confinement.close()
    return confinement.mechanism


def refusal_message(paths: Sequence[str], advice: str) -> str:
    """Return a message that says which writes were refused, followed by the advice."""
    if any(isinstance(path, UnknownPath) for path in paths):
        return f"one of the app's processes hides which files it changes, so all its changes were refused. {advice}"
    return f"a change to {some(list(paths), 3)} was refused, because that is outside the sandbox. {advice}"


def folders_of(paths: Sequence[str]) -> list[str]:
    """Return the nearest existing folder of each path, leaving out any that lies inside another."""
    found: list[str] = []
    for path in sorted(paths, key=len):
        while not os.path.isdir(path):
            path = os.path.dirname(path)
        if not any(map(PurePath(path).is_relative_to, found)):
            found.append(path)
    return found


def options_to_allow(paths: Sequence[str]) -> str:
    return shlex.join(repeated_option("--allow-write", folders_of(paths)))


def advice_to_allow(paths: Sequence[str], command_line: str) -> str:
    """Return advice on how to run again with these paths writable.

    `command_line` is the command that repeats the run. Under pytest there is none, and it is empty.
    """
    options = options_to_allow(paths)
    how = f"run: {with_options(command_line, options)}" if command_line else f"add {options}"
    return f"To let the app make such changes, and be killed in the middle of them, {how}"
