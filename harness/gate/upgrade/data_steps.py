"""The steps by which the upgrade's sweep checks, after each kill, that the previous release's data is still there.

Scenario files cannot name these steps. A swept scenario has the key `KEY`, which the loader ignores, and
`with_data_steps` adds the steps that the key asks for. A saved crash state keeps the key, so `replay` adds them too.
"""

import json
import time
from dataclasses import replace
from pathlib import Path

from harness.data.contents import StoredData
from harness.data.formats import Item
from harness.data.wanted import RequiredData
from harness.errors import Failed
from harness.record.run import StepResult
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.steps.base import Step
from harness.steps.sequence import sleep
from harness.syntax.forms import Spec
from harness.syntax.nodes import Items, Node, Pairs, show

KEY = "x-upgrade-data"
"""The value of this key has `listing`, the file that `write_listing` wrote, and `stops_app`. The latter is true if
the scenario's last step stops the app."""
_POLL_SECONDS = 0.1
"""The pause between two looks at the data. Each look reads every file, so a shorter pause would slow the app down."""
_OLD_CHECK = "from harness.gate.stored.wanted import main"
"""Release e49479f checked the data with a Python command that held this text. That module no longer exists."""


def write_listing(path: Path, wanted: RequiredData, *, is_chromium: bool, patience: float) -> None:
    """Save which data must survive. `patience` is the number of seconds that a running app gets to restore it."""
    path.write_text(json.dumps({"is_chromium": is_chromium, "patience": patience, "wanted": wanted}), encoding="utf-8")


class _DataStep(Step):
    listing: Path

    def find_loss(self, context: RunContext, *, is_patient: bool) -> str | None:
        """Describe the data that is missing from the sandbox, or return None. If patient, wait for it to appear."""
        saved = json.loads(self.listing.read_text(encoding="utf-8"))
        items, copied, *rest = saved["wanted"]
        wanted = RequiredData(list(map(Item._make, items)), list(map(Item._make, copied)), *rest)
        deadline = time.monotonic() + (saved["patience"] if is_patient else 0)
        while True:
            loss = wanted.loss_in(StoredData(str(context.sandbox.root), is_chromium=saved["is_chromium"]))
            if not loss or time.monotonic() >= deadline:
                return loss
            sleep(context, _POLL_SECONDS)


class _AwaitData(_DataStep):
    """Gives the running app time to finish its migration. It never fails, because the app may save when it quits."""

    def perform(self, context: RunContext, record: StepResult) -> None:
        self.find_loss(context, is_patient=True)


class _ExpectData(_DataStep):
    """Fails if some of the previous release's data is missing."""

    def perform(self, context: RunContext, record: StepResult) -> None:
        context.coverage.unjudged_crash = None
        if loss := self.find_loss(context, is_patient=False):
            raise Failed(f"what the previous build had stored is lost: {loss}")


def with_data_steps(scenario: Scenario) -> Scenario:
    """Return the scenario with the data steps that it asks for. A scenario that asks for none is returned as it is.

    In a crash state that release e49479f saved, the data steps replace the commands that did their job.
    """
    root = scenario.keys.node
    asked = root.get(KEY) if isinstance(root, Pairs) else None
    if not isinstance(asked, Pairs):
        return replace(scenario, steps=[_migrated(step) for step in scenario.steps])
    values = {key.text: show(value) for key, value in asked.pairs}
    listing, steps = Path(values["listing"]), list(scenario.steps)
    if values["stops_app"] == "true":
        steps.insert(-1, _data_step(_AwaitData, listing, asked))
    return replace(scenario, steps=[*steps, _data_step(_ExpectData, listing, asked)])


def _data_step(form: type[Step], listing: Path, node: Node) -> Spec[Step]:
    name = "time to finish" if form is _AwaitData else "its data"
    return Spec(form, node, {"name": name, "listing": listing}, {})


def _migrated(step: Spec[Step]) -> Spec[Step]:
    """Return the data step that replaces a command of release e49479f. Any other step is returned as it is."""
    command = (step.node.get("run") or step.node.get("expect")) if isinstance(step.node, Pairs) else None
    if isinstance(command, Pairs):
        command = command.get("command")
    if not (isinstance(command, Items) and len(command.items) == 8 and _OLD_CHECK in show(command.items[3])):
        return step
    action, listing, _sandbox = map(show, command.items[-3:])
    return _data_step(_AwaitData if action == "await" else _ExpectData, Path(listing.replace("$$", "$")), step.node)
