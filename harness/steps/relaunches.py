"""Decides whether a check that passed after a relaunch shows that the relaunched app has done any work."""

from harness.checks.base import Check
from harness.runtime.context import RunContext
from harness.runtime.sandbox.listing import Listing
from harness.syntax.needs import Need

FILES_AT_LAUNCH = Need("a list of the files at each relaunch, to tell whether the app has changed any")


def note_relaunch(check: Check, context: RunContext, *, waited: bool) -> None:
    """Record whether the check that has just passed shows that the app did something after its latest launch.

    A check that would also pass if the app had done nothing does not show that the app recovered.
    """
    if not context.coverage.relaunch or (check.covers_whole_run and not waited):
        return
    launch, before = context.processes.latest(), context.coverage.files_at_relaunch
    has_ended = launch.child.gone and not (launch.asked and launch.main_status)
    if has_ended or not check.holds_of_an_idle_app:
        awaited = True
    # The first launch has nothing to recover, so it is enough to see that the app is running.
    elif before is None:
        awaited = waited or not check.only_reads_traces(context)
    # A quick app may finish before the check is first judged, so look for files that it has changed.
    else:
        awaited = waited and any(check.is_about(path, context) for path in _rewritten(before, context))
    context.coverage.note_relaunch(awaited=awaited)


def list_files(context: RunContext) -> Listing:
    """List the sandbox's files without reading them. Return nothing if no step needs the list or a folder is
    unreadable.
    """
    if not context.blueprint.needs.may_have(FILES_AT_LAUNCH):
        return {}
    try:
        return context.snapshots.scan(content=False)
    except PermissionError:
        return {}


def _rewritten(before: Listing, context: RunContext) -> set[str]:
    """Return the paths that were added, removed, replaced or resized since `before`. A new timestamp alone does not
    count.
    """
    old, new = (
        {(path, facts.size, facts.stamp[0]) for path, facts in listing.items()}
        for listing in (before, list_files(context))
    )
    return {path for path, _, _ in old ^ new}
