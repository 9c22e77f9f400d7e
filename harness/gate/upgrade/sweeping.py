"""Sweeps the new build's first start on the previous one's data."""

import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec import structs

import harness
from harness.data.contents import CHROMIUMS, WEB_STORAGE
from harness.data.wanted import LOST
from harness.errors import FailureCause, Misuse
from harness.gate.build import Build
from harness.gate.run import stages
from harness.gate.run.bench import Bench, failure_row
from harness.gate.run.subject import Keys
from harness.gate.upgrade.pair import Pair
from harness.gate.upgrade.releases import OLD, Release, shared, turn_of
from harness.record.gate import GateRow
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.suite.execution import Plan, choose_test
from harness.syntax.variables import literal
from harness.units import parse_count, parse_duration
from harness.wording import plural

NAME = "upgrade-sweep"
_SECONDS, _FEWEST_STATES, _MOST_STATES, _WEB_STORAGE_STATES = 20, 12, 200, 4
_NOT_UP = "traced for the sweep, it did not come up even before any kill"
_BOOT = "import sys; sys.path += sys.argv[1:2]; from harness.data.wanted import main; main(*sys.argv[2:])"


def states_asked(overrides: Mapping[str, str]) -> int | None:
    try:
        return max(parse_count(overrides["upgrade_states"]), 1) if "upgrade_states" in overrides else None
    except ValueError as error:
        raise Misuse(f"--var upgrade_states: {error}") from None


class UpgradeSweep:
    def __init__(self, bench: Bench, new: Build, pair: Pair, *, can_quit: bool) -> None:
        self._bench, self._new, self._pair, self._can_quit = bench, new, pair, can_quit
        self._subject = pair.new.subject

    def rows(self) -> Iterator[GateRow]:
        pair = self._pair
        assert pair.baseline
        limit = states_asked(self._bench.request.overrides)
        fitting = round(_SECONDS / (pair.sights[1].seconds + pair.lag + 0.2))
        limit = limit or min(max(fitting, _FEWEST_STATES), _MOST_STATES)
        if not pair.recurring and any(pair.kept.values()):
            self._bench.try_out(shared(pair.title("upgrade, once more"), pair.old, pair.new), self._find_recurring)
        pair.figures = pair.figures if pair.recurring else set()
        chromiums = [f"$home/**/{name}" for name in CHROMIUMS] if self._subject.takes_switches else []
        yield self._sweep("its own files", {"ignore": ["$tmp", "$home/.cache", *chromiums], "limit": limit})
        if pair.baseline.has_web_storage:
            only = [f"$home/**/{name}" for name in WEB_STORAGE]
            yield self._sweep("its pages' storage", {"only": only, "limit": min(limit, _WEB_STORAGE_STATES)})

    def _find_recurring(self, _: Scenario, context: RunContext) -> None:
        """Where `upgrade-after-kill` has not shown which names and numbers are the same each time."""
        with turn_of(self._pair.old, context) as old:
            old.leave_data()
            old.stop()
        with turn_of(self._pair.new, context) as new:
            new.start(self._pair.lag)
            new.stop()
            self._pair.learn_what_recurs(new.stored())

    def _steps(self, listing: Path) -> list[Keys]:
        def on_data(action: str) -> list[str]:
            words = [sys.executable, "-IS", "-c", _BOOT, str(Path(harness.__file__).parents[1]), action, str(listing)]
            return [*map(literal, words), "$data/.."]

        start: list[Keys] = ["launch", *self._subject.awaited]
        judge: Keys = {"expect": {"command": on_data("judge")}, "name": "its data"}
        has_data = self._pair.kept or self._pair.sizes
        if self._subject.is_tool:
            return [*start, "crash", *start, *([judge] if has_data else [])]
        # A migration may begin, or go on, once the app is up.
        late: list[Keys] = [{"sleep": f"{round(self._pair.lag * 1000) + 1}ms"}] if self._pair.lag else []
        mending: Keys = {"run": on_data("await"), "timeout": "$start_within", "name": "time to finish"}
        after = [*late, mending, stages.QUIT if self._can_quit else "crash", judge] if has_data else late
        return [*start, *late, {"sleep": "$settle_for"}, "crash", *start, *after]

    def _sweep(self, which: str, sweep: dict[str, object]) -> GateRow:
        pair, subject, folder = self._pair, self._subject, self._bench.store.folder.absolute() / "private"
        folder.mkdir(mode=0o700, exist_ok=True)
        listing = folder / f"stored-{len(self._bench.store.run.scenarios)}.json"
        steps = {"all": self._steps(listing)}
        new = Release.load(self._bench, self._new, subject, pair.own, steps, {"faults": "kill", **sweep})

        has_no_crash_point = False

        def test(scenario: Scenario, context: RunContext) -> None:
            nonlocal has_no_crash_point
            with turn_of(pair.old, context, prepares=OLD) as old:
                old.leave_data()
                old.stop()
                wanted = pair.wanted(old.stored(), with_pages=False)
            patience = parse_duration(context.variables.expand("$settle_for"))
            listing.write_text(wanted.listing(is_chromium=subject.takes_switches, patience=patience), encoding="utf-8")
            records = context.evidence.result.steps
            until_up = len(records) + 1 + len(subject.awaited)
            try:
                choose_test(scenario, Plan(scenarios=[]))(scenario, context)
            except Ended as ended:
                has_no_crash_point = any(each.cause is FailureCause.NO_CRASH_POINT for each in ended.failures)
                if len(records) <= until_up:  # the gate `upgrade` has seen this same start succeed
                    context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=f"{_NOT_UP}: "))
                raise

        result = self._bench.try_out(shared(pair.title(f"upgrade, swept in {which}"), pair.old, new), test)
        if result.verdict is not Verdict.FAIL:  # else `replay` needs it
            listing.unlink(missing_ok=True)
        return self._row(result, which, has_no_crash_point=has_no_crash_point)

    def _row(self, result: ScenarioResult, which: str, *, has_no_crash_point: bool) -> GateRow:
        row, swept = partial(GateRow, name=NAME), result.sweep
        if has_no_crash_point:
            if swept and (outside := [*swept.outside, *swept.refused]):
                evidence = f"its first start writes only outside the sandbox, to {outside[0]}"
                return row(verdict=Verdict.UNKNOWN, evidence=evidence, advisory=True)
            return row(verdict=Verdict.PASS, evidence=f"its first start changes nothing in {which}")
        _in_plain_words(result)
        self._bench.adopt(result)
        if result.failures:
            return failure_row(NAME, result, occasion="killed in its first start")
        assert swept
        sample = f", a sample of {swept.states + swept.left_out:,}" if swept.left_out else ""
        states = f"{plural(swept.states, 'state')} that a kill leaves {which} in{sample}"
        return row(verdict=Verdict.PASS, evidence=f"{self._subject.up} again from each of {states}")


def _in_plain_words(result: ScenarioResult) -> None:
    """The check on the data is a command, but what it printed is the news."""
    for index, failure in enumerate(result.failures):
        if said := re.search(f"{LOST}.*", failure.actual or ""):
            plain = partial(re.sub, r"its data: .* exited with status 1", said[0].replace("\\", r"\\"))
            result.failures[index] = structs.replace(
                failure, message=plain(failure.message), expected=None, actual=None
            )
            for finding in result.sweep.findings if result.sweep else []:
                finding.message = plain(finding.message) if finding.case == failure.case else finding.message
