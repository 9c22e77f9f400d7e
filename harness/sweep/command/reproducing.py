"""Builds a strace command that shows a finding without this tool.

A command that was tried and did not show the finding is never offered. One that could not be tried says so.
"""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness import trace
from harness.errors import Problem
from harness.record.verdict import Verdict
from harness.runtime.journal.capture import capture
from harness.sweep.command.clean_runs import CleanRuns
from harness.sweep.disk.restoring import read_image
from harness.sweep.faults.disk_full import DiskFull
from harness.sweep.model.operations import Operation
from harness.sweep.recover.trials import Trial

_CALLS = {
    trace.WRITE: "write,writev,pwrite64,sendfile,copy_file_range",
    trace.TRUNCATE: "ftruncate",
    trace.RENAME: "/^rename",
    trace.REMOVE: "'/^(unlink|rmdir)'",
    trace.CREATE: "'/^(open|creat|mkdir)'",
    trace.SYNC: "fsync,fdatasync",
}
_ORDER = "-y -e trace='/^(write|pwrite|rename|unlink|f.*sync)'"
_MOST_TRIES = 4
"""The most strace commands that are tried for one finding. It is a chosen bound, since each runs the command."""


class Reproduction(NamedTuple):
    line: str
    meaning: str


def reproduction(
    witness: Trial, clean_runs: CleanRuns, typed: Sequence[str], run: Sequence[str], *, home: bool
) -> Reproduction | None:
    """Return a strace command for the failed state, or None if none was found.

    `typed` is the command as the user gave it, and `run` is the command as it runs in the copy.
    """
    lead = 'HOME="$PWD" strace -f' if home else "strace -f"
    if witness.state.has_losses and witness.fault.is_modelled:
        meaning = "A power cut cannot be staged so simply. This shows the calls in their order, and which are synced."
        return Reproduction(f"{lead} {_ORDER} {shlex.join(typed)}", meaning)
    effect = "fills the disk for the command" if witness.fault is DiskFull else "kills the command"
    for injection in list(_injections(witness))[:_MOST_TRIES]:
        line = f"{lead} -o /dev/null {injection}"
        if obstacle := _obstacle(clean_runs):
            meaning = f"This should do it: it {effect} at that call. It was not tried, as {obstacle}."
            return Reproduction(f"{line} {shlex.join(typed)}", meaning)
        if _does_the_harm(f"{line} {shlex.join(run)}", witness, clean_runs):
            meaning = f"This {effect} at that call. It was tried, and what it left failed the same judgement."
            return Reproduction(f"{line} {shlex.join(typed)}", meaning)
    return None


def _obstacle(clean_runs: CleanRuns) -> str | None:
    """Return why a strace command cannot be tried here, or None if it can."""
    if clean_runs.recovery.refusals.confinement.needs_tracer:  # A process can have only one tracer.
        return "it could not be kept inside a sandbox on that machine"
    return None if shutil.which("strace") else "strace is not installed"


def _injections(witness: Trial) -> Iterator[str]:
    """Yield strace options that inject the fault at the next few calls after the crash point."""
    operations, point = witness.recording.history.operations, witness.state.point
    is_full = witness.fault is DiskFull
    if witness.locks or (witness.state.torn if is_full else not witness.fault.is_modelled):
        return
    for index in range(point, min(point + _MOST_TRIES, len(operations))):
        operation = operations[index]
        if operation.kind not in _CALLS or not operation.subject.startswith("data/"):
            continue
        action, onwards = ("error=ENOSPC", "+") if is_full else ("signal=KILL", "")
        # Of a rename, strace matches only the old name, which is often random. So all renames are counted.
        is_rename = operation.kind == trace.RENAME
        earlier = sum(
            each.kind == operation.kind and (is_rename or each.path == operation.path) for each in operations[:index]
        )
        when = f":when={earlier + 1}{onwards}" if earlier or not is_full else ""
        yield f"{'' if is_rename else _paths(operation) + ' '}-e inject={_CALLS[operation.kind]}:{action}{when}"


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
    if witness.rerun:  # That run's rules apply only if this one ended in the same way.
        is_struck = bool(done.status) == bool(past.ran[-1].status) and not done.stderr.startswith(b"strace:")
    else:
        is_struck = left.key != clean_runs.first.end.key or bool(done.status != clean_runs.first.status)
    return is_struck and recovery.run(left, past, witness.state.seen).verdict is Verdict.FAIL
