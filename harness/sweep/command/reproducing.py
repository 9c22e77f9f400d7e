"""Builds a strace command that shows a finding without this tool.

A command that was tried and did not reproduce the finding is never offered. A command that was not tried is labelled as
untried. If there is no suitable command, the text says why.
"""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from harness import trace
from harness.errors import Problem
from harness.record.verdict import Verdict
from harness.runner.loading.command_settings import OneCommand
from harness.runtime.journal.capture import capture
from harness.sweep.command.clean_runs import CleanRuns
from harness.sweep.disk.restoring import read_image
from harness.sweep.faults.disk_full import DiskFull
from harness.sweep.model.operations import Operation
from harness.sweep.recover.trials import Trial

_CALLS = {
    trace.WRITE: "write,writev,pwrite64",
    trace.TRUNCATE: "ftruncate",
    trace.RENAME: "/^rename",
    trace.REMOVE: "'/^(unlink|rmdir)'",
    trace.CREATE: "'/^(open|creat|mkdir)'",
    trace.SYNC: "fsync,fdatasync",
}
_COPYING_CALLS = "sendfile,splice,copy_file_range"
"""The system calls that copy data between files.

A fault is injected into these calls only if one of them made the write, because strace's `-P` also matches the file
that they read.
"""
_ORDER = "-y -e trace='/^(write|pwrite|rename|unlink|f.*sync)'"
_HARMLESS = "So this line does no harm, and only shows the order of the calls."
_MOST_TRIES = 4
"""The most strace commands that are tried for one finding. It is a chosen bound, since each runs the command."""


class Reproduction(NamedTuple):
    lines: list[str]
    meaning: str
    does_harm: bool = True
    """Whether the lines cause the loss. If not, they only list the calls that the command makes."""


def reproduction(witness: Trial, clean_runs: CleanRuns, command: OneCommand, *, has_crash: bool) -> Reproduction:
    """Return the fewest shell commands that show the failed state, and what they do."""
    typed, run = shlex.join(command.argv), shlex.join(clean_runs.work.past.ran[-1].argv)
    home = 'HOME="$PWD" ' * command.home
    if not has_crash:
        return Reproduction([home + typed], "No strace line is needed: this happens with no crash.")
    order = [f"{home}strace -f {_ORDER} {typed}"]
    if reason := _why_not_staged(witness):
        return Reproduction(order, f"No strace line can stage the fault, as {reason}. {_HARMLESS}", does_harm=False)
    second_run, obstacle = [home + typed] * command.again, _obstacle(clean_runs, command)
    for line, effect in list(_attempts(witness))[:_MOST_TRIES]:
        if obstacle or _does_the_harm(f"{home}{line} {run}", witness, clean_runs):
            tried = f"It was not tried, as {obstacle}" if obstacle else "It was tried, and it did the same harm"
            return Reproduction([f"{home}{line} {typed}", *second_run], f"{effect} {tried}.")
    return Reproduction(order, f"No strace line was found that stages the fault. {_HARMLESS}", does_harm=False)


def _why_not_staged(witness: Trial) -> str | None:
    if witness.after:
        return "it takes two crashes in a row"
    if witness.locks:
        return "another process must have taken the pid"
    if witness.state.has_losses and witness.fault.is_modelled:
        return "the disk must lose what was not synced"
    return (
        None if witness.fault.is_modelled or witness.fault is DiskFull else "a real I/O error also drops cached writes"
    )


def _attempts(witness: Trial) -> Iterator[tuple[str, str]]:
    """Yield the beginnings of command lines that may stage the fault, each with a sentence that says what it does."""
    is_full, operation = witness.fault is DiskFull, witness.operation
    if is_full and witness.state.torn and operation:
        effect = "No strace line can cut a write short, so this lets no file grow past that byte, as a full disk would."
        yield f"env --ignore-signal=XFSZ prlimit --fsize={operation.number + witness.state.torn}", effect
        return
    verb = "makes the disk full" if is_full else "kills the command"
    for injection, call in _injections(witness):
        yield f"strace -f -o /dev/null {injection}", f"Here strace {verb} just before this call: {call}."


def _obstacle(clean_runs: CleanRuns, command: OneCommand) -> str | None:
    """Return why a strace command cannot be tried here, or None if it can."""
    if not command.letter:
        return "the sweep was run without --letter"
    if clean_runs.recovery.refusals.confinement.needs_tracer:  # A process can have only one tracer.
        return "it could not be kept inside a sandbox on that machine"
    return None if shutil.which("strace") else "strace is not installed"


def _injections(witness: Trial) -> Iterator[tuple[str, Operation]]:
    """Yield the next few calls after the crash point, each after the strace options that inject the fault there."""
    operations, point = witness.recording.history.operations, witness.state.point
    is_full = witness.fault is DiskFull
    for index in range(point, min(point + _MOST_TRIES, len(operations))):
        operation = operations[index]
        if not (calls := _calls_for(operation)) or not operation.subject.startswith("data/"):
            continue
        action, onwards = ("error=ENOSPC", "+") if is_full else ("signal=KILL", "")
        # For a rename, strace's `-P` matches only the old name, which is often random. So `-P` is left out, and the
        # call is identified by its position among all renames.
        is_rename = operation.kind == trace.RENAME
        earlier = sum(
            _calls_for(each) == calls and (is_rename or each.path == operation.path) for each in operations[:index]
        )
        when = f":when={earlier + 1}{onwards}" if earlier or not is_full else ""
        yield f"{'' if is_rename else _paths(operation) + ' '}-e inject={calls}:{action}{when}", operation


def _calls_for(operation: Operation) -> str | None:
    """Return the system calls that can have made the operation, as strace names them."""
    return _COPYING_CALLS if operation.flags & trace.COPIED else _CALLS.get(operation.kind)


def _paths(operation: Operation) -> str:
    """Return strace's `-P` options for the file. strace matches descriptors by full path, and arguments as spelled."""
    name = operation.path.removeprefix("data/")
    full = f'-P "$PWD/{name}"' if re.fullmatch(r"[\w./ -]+", name) else f'-P "$PWD"/{shlex.quote(name)}'
    by_descriptor = operation.kind in (trace.WRITE, trace.TRUNCATE, trace.SYNC)
    return full if by_descriptor else f"{full} -P {shlex.quote(name)}"


def _does_the_harm(script: str, witness: Trial, clean_runs: CleanRuns) -> bool:
    """Run the strace command in the sandbox, and return whether the state that it leaves fails too."""
    recovery, past = clean_runs.recovery, witness.source.past
    with clean_runs.looking_at(clean_runs.start) as files:
        context = files.context
        command = replace(context.command(["sh", "-c", script]), traced=False)
        try:
            done = capture(command, context.clock.deadline, context.sandbox.scratch, context.sandbox.ledger)
        except Problem:
            return False
    left = read_image(recovery.restorer.root, clean_runs.recorder.store, clean_runs.start.paths)
    recovery.restorer.image = None
    if witness.rerun:  # The witness's rules apply only if both runs succeeded or both failed.
        is_struck = bool(done.status) == bool(past.ran[-1].status) and not done.stderr.startswith(b"strace:")
    else:
        is_struck = left.key != clean_runs.first.end.key or bool(done.status != clean_runs.first.status)
    return is_struck and recovery.run(left, past, witness.state.seen).verdict is Verdict.FAIL
