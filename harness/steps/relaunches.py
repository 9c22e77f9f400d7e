"""Decides whether a check that passed after a relaunch shows that the relaunched app has done any work."""

from harness.checks.base import Check
from harness.runtime.context import RunContext
from harness.runtime.sandbox.listing import Listing
from harness.syntax.needs import Need

FILES_AT_LAUNCH = Need("a list of the files at each relaunch, to tell whether the app has changed any")


def note_relaunch(check: Check, context: RunContext, *, waited: bool) -> None:
    """After a check that held at once: did it need the app to have done anything?"""
    if not context.coverage.relaunch or (check.covers_whole_run and not waited):
        return
    launch, before = context.processes.latest(), context.coverage.files_at_relaunch
    has_ended = launch.child.gone and not (launch.asked and launch.main_status)
    if has_ended or not check.holds_of_an_idle_app:
        awaited = True
    elif before is None:  # a first launch may be tested only for being there
        awaited = waited or not check.only_reads_traces(context)
    else:  # a quick app is done before the first look
        awaited = waited and any(check.is_about(path, context) for path in _rewritten(before, context))
    context.coverage.note_relaunch(awaited=awaited)


def list_files(context: RunContext) -> Listing:
    """The files' names and sizes; none, if the app has locked a folder, or if no step will ask."""
    if not context.blueprint.needs.may_have(FILES_AT_LAUNCH):
        return {}
    try:
        return context.snapshots.scan(content=False)
    except PermissionError:
        return {}


def _rewritten(before: Listing, context: RunContext) -> set[str]:
    """Added, removed, replaced or resized. A file that was only touched is not."""
    old, new = (
        {(path, facts.size, facts.stamp[0]) for path, facts in listing.items()}
        for listing in (before, list_files(context))
    )
    return {path for path, _, _ in old ^ new}
