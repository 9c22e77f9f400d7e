"""The gate `upgrade-sweep`: kills the new build at each point of its first start on the previous build's data."""

from collections.abc import Iterator, Mapping
from functools import partial

from harness.data.chromium_profile import HOUSEKEEPING, PAGE_STORAGE
from harness.data.contents import WEB_STORAGE
from harness.errors import FailureCause, Misuse
from harness.gate.run.app import StepKeys
from harness.gate.run.gates import QUIT
from harness.gate.run.session import GateSession, failure_row
from harness.gate.upgrade import data_steps
from harness.gate.upgrade.pair import ReleasePair
from harness.gate.upgrade.releases import load_scenario, shared_scenario, turn_of
from harness.record.gate import GateRow
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.units import parse_count, parse_duration
from harness.wording import plural

NAME = "upgrade-sweep"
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

    def rows(self) -> Iterator[GateRow]:
        """Sweep the changes to the app's own files, and then those to its web storage, if it has any."""
        pair = self._pair
        assert pair.previous_data
        limit = requested_states(self._session.request.overrides)
        sample = {"limit": limit} if limit else {}
        if not pair.recurring and any(pair.kept.values()):
            scenario = shared_scenario(pair.title("upgrade, once more"), pair.old, pair.new.scenario)
            self._session.try_out(scenario, self._upgrade_again)
        pair.figures = pair.figures if pair.recurring else set()
        names = [*HOUSEKEEPING, *PAGE_STORAGE, ".pki", "pki"] if self._app.takes_switches else []
        chromiums = [f"$home/**/{name}" for name in names]
        yield self._sweep("its own files", {"ignore": ["$tmp", "$home/.cache", *chromiums], **sample})
        if pair.previous_data.has_web_storage:
            only = [f"$home/**/{name}" for name in WEB_STORAGE]
            yield self._sweep("its pages' storage", {"only": only, **sample})

    def _upgrade_again(self, _: Scenario, context: RunContext) -> None:
        """Repeat the upgrade in a second sandbox, to learn which file names and numbers are the same every time."""
        with turn_of(self._pair.old, context) as old:
            old.leave_data()
            old.stop()
        with turn_of(self._pair.new, context) as new:
            new.start(self._pair.lag)
            new.stop()
            self._pair.learn_what_recurs(new.stored())

    def _steps(self, *, has_data: bool) -> list[StepKeys]:
        """Return the first start, the crash and the second start. The app is then stopped if data will be checked."""
        start = self._app.start_steps
        if self._app.is_tool:
            return [*start, "crash", *start]
        # A migration may begin, or go on, after the app is up.
        late: list[StepKeys] = [{"sleep": f"{round(self._pair.lag * 1000) + 1}ms"}] if self._pair.lag else []
        stop: list[StepKeys] = [QUIT if self._can_quit else "crash"] if has_data else []
        return [*start, *late, {"sleep": "$settle_for"}, "crash", *start, *late, *stop]

    def _sweep(self, which_files: str, settings: dict[str, object]) -> GateRow:
        # Only a gate with --previous needs the sweep, which is slow to load.
        from harness.sweep.exploring import sweep  # noqa: PLC0415

        session, pair, app = self._session, self._pair, self._app
        folder = session.store.folder.absolute() / "private"
        folder.mkdir(mode=0o700, exist_ok=True)
        listing = folder / f"stored-{len(session.store.run.scenarios)}.json"
        keys: dict[str, object] = {"sweep": {"faults": "kill", **settings}}
        if has_data := bool(pair.kept or pair.sizes):
            keys[data_steps.KEY] = {"listing": listing, "stops_app": not app.is_tool}
        swept = load_scenario(session, session.build, app, pair.own, self._steps(has_data=has_data), keys)

        def test(scenario: Scenario, context: RunContext) -> None:
            with turn_of(pair.old, context, only_prepares=True) as old:
                old.leave_data()
                old.stop()
                wanted = pair.wanted(old.stored(), with_pages=False)
            patience = parse_duration(context.variables.expand("$settle_for"))
            data_steps.write_listing(listing, wanted, is_chromium=app.takes_switches, patience=patience)
            records = context.evidence.result.steps
            steps_until_up = len(records) + len(app.start_steps)
            try:
                sweep(scenario, context, jobs=None)
            except Ended:
                if len(records) <= steps_until_up:  # The gate `upgrade` saw this same start succeed without a tracer.
                    context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=_NOT_UP))
                raise

        name = pair.title(f"upgrade, swept in {which_files}")
        result = session.try_out(shared_scenario(name, pair.old, data_steps.with_data_steps(swept)), test)
        if result.verdict is not Verdict.FAIL:  # After a FAIL, `replay` needs the listing.
            listing.unlink(missing_ok=True)
        return self._row(result, which_files)

    def _row(self, result: ScenarioResult, which_files: str) -> GateRow:
        row, swept = partial(GateRow, name=NAME), result.sweep
        if [each.cause for each in result.failures] == [FailureCause.NO_CRASH_POINT]:
            if swept and (outside := [*swept.outside, *swept.refused]):
                evidence = f"its first start writes only outside the sandbox, to {outside[0]}"
                return row(verdict=Verdict.UNKNOWN, evidence=evidence, advisory=True)
            return row(verdict=Verdict.PASS, evidence=f"its first start changes nothing in {which_files}")
        self._session.adopt(result)
        if result.failures:
            return failure_row(NAME, result, occasion="killed in its first start")
        assert swept
        sample = f", a sample of {swept.states + swept.left_out:,}" if swept.left_out else ""
        states = f"{plural(swept.states, 'state')} that a kill leaves {which_files} in{sample}"
        return row(verdict=Verdict.PASS, evidence=f"{self._app.up_word} again from each of {states}")
