"""The step by which the upgrade's sweep checks, after each kill, that the previous release's data is still there.

Scenario files cannot name this step. A swept scenario has the key `KEY`, which the loader ignores, and
`with_data_steps` adds the step that the key asks for. A saved crash state keeps the key, so `replay` adds it too.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from harness.data.contents import StoredData, is_of_a_page
from harness.data.wanted import RequiredData
from harness.gate.run.observation import AppObservation, read_content
from harness.gate.upgrade.pair import ASK_THE_APP
from harness.record.run import StepResult
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.processes import Role
from harness.steps.base import Step
from harness.steps.sequence import perform, sleep
from harness.syntax.forms import Spec
from harness.syntax.nodes import Items, Node, Pairs, show

KEY = "x-upgrade-data"
"""The value of this key is a mapping with two entries.

`listing` is the path of the file that holds a `Listing`. `stops_app` is true if the scenario's last step stops the app.
"""
_POLL_SECONDS = 0.1
"""The pause between two looks at the data. Each look reads every file, so a shorter pause would slow the app down."""
_OLD_CHECK = "from harness.gate.stored.wanted import main"
"""Identifies the data check in a crash state that release e49479f of the harness saved.

That release checked the data with a Python command that contained this text. The module it imports no longer exists.
"""


class Listing(msgspec.Struct):
    """Says which data must survive a kill, and how to look for it."""

    wanted: Sequence[Any]
    """The fields of a `RequiredData`."""
    is_chromium: bool
    patience: float
    """The number of seconds that a running app gets to restore the data."""
    not_data: Sequence[str] = ()
    reports_doubts: bool = False
    """Whether a possible but unproved loss makes the state UNKNOWN. It is false if the user's checks judge states."""

    def required(self) -> RequiredData:
        fields = list(self.wanted)
        if len(fields) > len(RequiredData._fields):
            # Convert the older format of release e49479f, which had two more fields for the names of places.
            items, moved, sizes, homes, _, recurring, figures = fields
            fields = [items, moved, sizes, [own if set(own) <= set(recurring) else [] for own in homes], figures]
        return msgspec.convert(fields, RequiredData)


class _ExpectData(Step):
    """Gives a running app time to finish its migration, stops it, and fails if some of the old data is missing."""

    listing: Path
    stop: Sequence[Spec[Step]]

    def perform(self, context: RunContext, record: StepResult) -> None:
        # The JSON reader of msgspec refuses half a surrogate pair, which a file name that is not UTF-8 contains.
        listing = msgspec.convert(json.loads(self.listing.read_bytes()), Listing)
        wanted, seen, deadline = listing.required(), AppObservation(), time.monotonic() + listing.patience

        def stored() -> StoredData:
            root = str(context.sandbox.root)
            return StoredData(root, is_chromium=listing.is_chromium, pages=seen.page_data, not_data=listing.not_data)

        context.processes.refresh()
        if context.processes.pids(Role.APP):
            while True:
                if wanted.needs_pages or any(is_of_a_page(item.place) for item in wanted.items):
                    read_content(context, seen := AppObservation())
                if not wanted.loss_in(stored()) or time.monotonic() >= deadline:
                    break
                sleep(context, _POLL_SECONDS)
            perform(self.stop, context, [])  # The app may save when it quits.
        context.coverage.unjudged_crash = None
        if (loss := wanted.loss_in(stored())) and (loss.is_proved or listing.reports_doubts):
            lead = "what the previous build had stored is lost: " if loss.is_proved else ""
            raise loss._replace(text=lead + loss.text).problem(ASK_THE_APP)


def with_data_steps(scenario: Scenario) -> Scenario:
    """Return the scenario with the step that checks the old data, if the scenario has the key `KEY`.

    In a crash state that release e49479f saved, that step replaces the commands that used to check the data. Any other
    scenario is returned unchanged.
    """
    root, steps = scenario.keys.node, list(scenario.steps)
    asked = root.get(KEY) if isinstance(root, Pairs) else None
    if isinstance(asked, Pairs):
        values = {key.text: show(value) for key, value in asked.pairs}
        listing, stop = values["listing"], [steps.pop()] if values["stops_app"] == "true" else []
        return replace(scenario, steps=[*steps, _data_step(listing, stop, asked)])
    if not (old_listing := _listing_of_old_check(steps[-1])):
        return scenario
    # The first of the old commands waited for the data. If there is a second, the step between the two stopped the app.
    at = next(at for at, step in enumerate(steps) if _listing_of_old_check(step))
    return replace(scenario, steps=[*steps[:at], _data_step(old_listing, steps[at + 1 : -1], steps[-1].node)])


def _data_step(listing: str, stop: Sequence[Spec[Step]], node: Node) -> Spec[Step]:
    return Spec(_ExpectData, node, {"name": "its data", "listing": Path(listing), "stop": stop}, {})


def _listing_of_old_check(step: Spec[Step]) -> str | None:
    """Return the listing's path if the step is a command by which release e49479f checked the data."""
    command = (step.node.get("run") or step.node.get("expect")) if isinstance(step.node, Pairs) else None
    if isinstance(command, Pairs):
        command = command.get("command")
    is_old_check = isinstance(command, Items) and len(command.items) == 8 and _OLD_CHECK in show(command.items[3])
    return show(command.items[-2]).replace("$$", "$") if isinstance(command, Items) and is_old_check else None
