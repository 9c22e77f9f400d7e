"""The gate `upgrade-sweep`: kills the new build at each point of its first start on the previous build's data.

The app has `settle_for` to write its data, plus the time for which the gate `upgrade` saw it go on changing the data
after it was up. Tracing slows the first start down, and the sweep is UNKNOWN if that start takes longer than
`start_within`. The app's writes are confined to the sandbox, the allowed folders and the gate's copy of the build.
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec

from harness.data.chromium_profile import HOUSEKEEPING, PAGE_STORAGE, is_below
from harness.data.contents import is_of_a_page
from harness.data.migration import Migration, PreviousData
from harness.data.wanted import RequiredData
from harness.errors import FailureCause, Misuse
from harness.gate.run.app import StepKeys
from harness.gate.run.follow_on import run_follow_on
from harness.gate.run.gates import QUIT
from harness.gate.run.session import GateSession, failure_row
from harness.gate.upgrade import data_steps
from harness.gate.upgrade.experiments import DataCopy
from harness.gate.upgrade.pair import ReleasePair
from harness.gate.upgrade.releases import load_scenario, shared_scenario, turn_of
from harness.record.gate import GateRow
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.syntax.nodes import Items, Node
from harness.units import parse_count, parse_duration
from harness.wording import plural

NAME = "upgrade-sweep"
_HOLDERS_OF_PAGE_STORAGE = ("Default", "Network")
"""Chromium's folders that hold both the storage of pages and some of Chromium's own internal files."""
_NOT_RECOVERED = "confined for the sweep, it failed even before any kill: "
_NOT_UP = "traced for the sweep, it did not come up even before any kill: "


def requested_states(overrides: Mapping[str, str]) -> int | None:
    """Return the number of crash states that `--var upgrade_states` asks for, or None if it was not given."""
    try:
        return max(parse_count(overrides["upgrade_states"]), 1) if "upgrade_states" in overrides else None
    except ValueError as error:
        raise Misuse(f"--var upgrade_states: {error}") from None


class UpgradeSweep:
    """Sweeps the upgrade between a pair of releases. The gate `upgrade` must have passed for that pair."""

    def __init__(self, session: GateSession, pair: ReleasePair, *, can_quit: bool) -> None:
        self._session, self._pair, self._can_quit = session, pair, can_quit
        self._app = pair.new.app
        self._half = pair.old.second_half() if pair.scenario_passed or "data-kept" in session.request.skipped else None
        """The index of the first user step that checks each crash state, or None if the user's steps are not used."""
        required = pair.required()
        self._has_data = bool(required.items or required.sizes)

    def _settings(self) -> dict[str, object]:
        """Return the sweep's settings.

        Changes to Chromium's caches are not crash points. Nor are changes to the storage of pages, unless the app keeps
        data there. An ignored folder hides all that is in it, so none is ignored in which either build has data.
        """
        pair, names = self._pair, [*HOUSEKEEPING, *PAGE_STORAGE, ".pki", "pki"] if self._app.takes_switches else []
        if pair.has_page_items or any(map(is_of_a_page, pair.migration.now.places)):
            names = [name for name in names if name not in (*PAGE_STORAGE, *_HOLDERS_OF_PAGE_STORAGE)]
        places = [*pair.migration.old.places.values(), *pair.migration.now.places.values()]
        files = {place.file for place in places if place.items}
        names = [name for name in names if not any(is_below(file, name) for file in files)]
        limit = requested_states(self._session.request.overrides)
        ignored = ["$tmp", "$home/.cache", *(f"$home/**/{name}" for name in names)]
        return {"faults": "kill", "ignore": ignored, **({"limit": limit} if limit else {})}

    def _scenario(self, listing: Path) -> Scenario:
        """Return the scenario to sweep, which starts the new build, crashes it, and then lets it recover.

        The recovery is the user's last launch and its checks, or else a plain start.
        """
        pair, app, half = self._pair, self._app, self._half
        keys: dict[str, object] = {"sweep": self._settings()}
        recovery: Sequence[StepKeys | Node] = app.start_steps
        if half is not None:
            recovery = [step.node for step in pair.new.user_steps[half:]]
            # The old build performs these steps. They are loaded only for the variables that they define.
            making = [step.node for step in [*pair.new.scenario.setup, *pair.new.user_steps[:half]]]
            keys["setup"] = Items(making, making[0].place)
        # A migration may begin, or go on, after the app is up.
        late: list[StepKeys] = [{"sleep": f"{round(pair.lag * 1000) + 1}ms"}] if pair.lag and not app.is_tool else []
        settle: list[StepKeys] = [] if app.is_tool else [{"sleep": "$settle_for"}]
        steps = [*app.start_steps, *late, *settle, "crash", *recovery, *late]
        if self._has_data:
            keys[data_steps.KEY] = {"listing": listing, "stops_app": not app.is_tool}
            steps += [] if app.is_tool else [QUIT if self._can_quit else "crash"]
        return data_steps.with_data_steps(load_scenario(self._session, self._session.build, app, pair.own, steps, keys))

    def _prepare(self, context: RunContext, listing: Path) -> None:
        """Let the old build create its data, and write to `listing` the part that the new build keeps with no kill."""
        pair = self._pair
        with turn_of(pair.old, context, only_prepares=True) as old:
            old.leave_data(self._half)
            old.stop()
            stored = old.visit()[1] if pair.has_page_items else old.stored()
        if not self._has_data:
            return
        previous, recovered = PreviousData(stored, stored, self._session.copies), []

        def recover(_: Scenario, follow_on: RunContext) -> None:
            with turn_of(pair.new, follow_on) as new:
                checks = None if self._half is None else pair.new.user_steps[self._half :]
                recovered.append(new.visit(pair.lag, checks)[1])

        with DataCopy(context).restoring():
            result = run_follow_on(context, pair.new.scenario, recover)
        if not recovered:
            context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=_NOT_RECOVERED))
            raise Ended(result.failures)
        wanted = RequiredData.after(Migration(previous, recovered[0], pair.migration.logs), pair.migration)
        patience = parse_duration(context.variables.expand("$settle_for"))
        saved = data_steps.Listing(wanted, self._app.takes_switches, patience, pair.new.not_data, self._half is None)
        listing.write_text(json.dumps(msgspec.to_builtins(saved)), encoding="utf-8")

    def row(self) -> GateRow:
        # Only a gate with --previous needs the sweep, which is slow to load.
        from harness.sweep.exploring import sweep  # noqa: PLC0415

        session, pair, app = self._session, self._pair, self._app
        folder = session.store.folder.absolute() / "private"
        folder.mkdir(mode=0o700, exist_ok=True)
        listing = folder / f"stored-{len(session.store.run.scenarios)}.json"

        def test(scenario: Scenario, context: RunContext) -> None:
            self._prepare(context, listing)
            records = context.evidence.result.steps
            steps_until_up = len(records) + len(app.start_steps)
            try:
                sweep(scenario, context, jobs=None)
            except Ended:
                if len(records) <= steps_until_up:
                    # The start failed only under the tracer: the gate `upgrade` saw the same start succeed.
                    context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=_NOT_UP))
                raise

        result = session.try_out(shared_scenario(pair.title("upgrade, swept"), pair.old, self._scenario(listing)), test)
        if result.verdict is not Verdict.FAIL:  # After a FAIL, `replay` needs the listing.
            listing.unlink(missing_ok=True)
        return self._row(result)

    def _row(self, result: ScenarioResult) -> GateRow:
        row, swept = partial(GateRow, name=NAME), result.sweep
        if [each.cause for each in result.failures] == [FailureCause.NO_CRASH_POINT]:
            if swept and (outside := [*swept.outside, *swept.refused]):
                evidence = f"its first start writes only outside the sandbox, to {outside[0]}"
                return row(verdict=Verdict.UNKNOWN, evidence=evidence, advisory=True)
            return row(verdict=Verdict.PASS, evidence="its first start changes none of its data")
        self._session.adopt(result)
        if result.failures:
            return failure_row(NAME, result, occasion="killed in its first start")
        assert swept
        sample = f", a sample of {swept.states + swept.left_out:,}" if swept.left_out else ""
        if swept.left_out and not requested_states(self._session.request.overrides):
            sample = f"; {swept.left_out:,} more of Chromium's housekeeping were not tried"
        states = f"{plural(swept.states, 'state')} that a kill leaves its data in{sample}"
        outcome = f"{self._app.up_word} again" if self._half is None else "the scenario's checks pass"
        return row(verdict=Verdict.PASS, evidence=f"{outcome} from each of {states}")
