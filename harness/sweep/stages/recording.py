"""The first stage: run the work once, and record every change that it makes to the sandbox."""

from dataclasses import dataclass

from harness import trace
from harness.errors import FailureCause, Unknown
from harness.record.run import Failure
from harness.runner.phases import deaths_so_far
from harness.runtime.failures import Doubt, Ended, failure
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines
from harness.steps.sequence import perform
from harness.sweep.disk.restoring import read_image
from harness.sweep.record import markers
from harness.sweep.record.recorder import Ongoing, Recording
from harness.sweep.record.rerun import Rerun, perform_work
from harness.sweep.recover.companions import Survivor, survivors
from harness.sweep.stages.workspace import Workspace

_MOST_OUTSIDE = 50
"""The most paths outside the sandbox that the result lists. The number only keeps `run.json` small."""


@dataclass(frozen=True)
class Recorded:
    workspace: Workspace
    work: Recording
    rerun: Rerun
    """Runs the same work again, for the faults that cannot be worked out from one recording."""
    survivors: list[Survivor]
    """The companions that each recovery starts again."""


def record(workspace: Workspace) -> Recorded:
    """Perform the steps up to the crash, and the crash itself. Raise `Ended` if one of them fails."""
    context = workspace.context
    setup_left_processes = bool(context.processes.pids())
    with context.processes.stilled():
        start = read_image(context.sandbox.root, workspace.recorder.store)
        ongoing = workspace.recorder.begin(context, start, gives_way=not workspace.request.command)
    workspace.refusals.confinement.take_refused()  # Forget what `setup` was refused, since it passed all the same.
    if failures := perform_work(workspace.work_steps, ongoing.context, context.evidence.result.steps):
        raise Ended(_failures_of_work(workspace, failures, ongoing, setup_left_processes))
    companions, left_out = survivors(workspace.scenario, context)
    workspace.swept.untried += [f"a recovery while {label} still runs" for label in left_out]
    _crash(workspace)
    work = ongoing.end()
    context.coverage.unjudged_crash = workspace.crash.node.place
    context.snapshots.listings.pop("crash", None)
    workspace.swept.outside = work.remarks[trace.OUTSIDE][:_MOST_OUTSIDE]
    workspace.swept.untried += work.untried()
    work = markers.with_logs_in_order(work, context, next(workspace.journals))
    return Recorded(workspace, work, _rerun(workspace, work, setup_left_processes), companions)


def _crash(workspace: Workspace) -> None:
    """Kill the app. Every other process is stopped first, so that none can tidy up after the app."""
    context = workspace.context
    for each in context.processes.living():
        if each.role is not Role.APP:
            each.child.halt()
    if context.processes.pids(Role.APP):
        try:
            perform([workspace.crash], context, [])
        except Ended:
            # If no signal was sent, the app has just ended by itself, which is no failure.
            was_signalled = any(each.asked for each in context.processes.live if each.role is Role.APP)
            if was_signalled or context.sandbox.has_real_home:
                raise


def _failures_of_work(
    workspace: Workspace, failures: list[Failure], ongoing: Ongoing, setup_left_processes: bool
) -> list[Failure]:
    """Return the failures to report when the steps that were being recorded failed.

    A sweep blocks writes outside the sandbox. If that may have caused the failure, an UNKNOWN comes first in the list.
    """
    context, refusals = workspace.context, workspace.refusals
    if workspace.request.source:  # With no scenario, nothing says how the command should behave.
        context.evidence.doubts.append(Doubt(FailureCause.COULD_NOT_START))
    try:
        refusals.require_no_complaint(last_lines(context))
        if refusals.confinement.has_refused:
            failures = deaths_so_far(context) + failures
            work = ongoing.end()
            _rerun(workspace, work, setup_left_processes).require_harmless_refusals(work, failures)
    except Unknown as refusal:
        context.evidence.doubts.append(Doubt(FailureCause.REFUSED_WRITE))
        return [failure(refusal, None), *failures]
    return failures


def _rerun(workspace: Workspace, work: Recording, setup_left_processes: bool) -> Rerun:
    return Rerun(
        parent=workspace.context,
        first=work,
        setup=workspace.scenario.setup if setup_left_processes else [],
        work=workspace.work_steps,
        restorer=workspace.restorer,
        recorder=workspace.recorder,
        counts=workspace.counts,
        journals=workspace.journals,
        budget=workspace.budget,
        refusals=workspace.refusals,
    )
