"""Runs the gates that test the upgrade from the previous release to the new one, and the way back."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import structs

from harness.data.contents import StoredData, change_times, describe
from harness.data.experiments import take_away
from harness.data.formats import Item
from harness.data.migration import Migration, PreviousData, growing
from harness.data.proof import Loss
from harness.errors import Problem
from harness.gate.build import Build
from harness.gate.run.app import AppUnderTest, describe_app
from harness.gate.run.children import checking_children
from harness.gate.run.observation import AppObservation, observe
from harness.gate.run.session import GateSession, failure_row, not_run_row, skipped_row
from harness.gate.upgrade import comparison, releases
from harness.gate.upgrade.downgrade import judge_downgrade
from harness.gate.upgrade.experiments import DataCopy
from harness.gate.upgrade.losses import hidden, judge_data, on_show
from harness.gate.upgrade.pair import DataFinding, ReleasePair
from harness.gate.upgrade.releases import OLD, Release, ReleaseTurn, shared_scenario, turn_of
from harness.gate.upgrade.sweeping import UpgradeSweep
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import deaths_so_far
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.observers.windows import Windows
from harness.screen.chromium.launching import PROFILE_FOLDER
from harness.units import show_duration
from harness.wording import plural

NAMES = ("upgrade", "data-kept", "upgrade-after-kill", "upgrade-sweep", "downgrade", "same-window")
LIMITS = (*releases.LIMITS, "upgrade_states")
_MOST_FINDINGS = 5
"""The most findings that the row of `data-kept` shows. The number was chosen to keep the table readable."""
_MOST_DOUBTS_TRIED = 10
"""The most UNKNOWN findings that `_ask_scenario` tries to settle. Each takes one run, so this bounds the time."""


class UpgradeGates:
    """Runs the upgrade gates from the build `old` to the session's build, and adds their rows to `result`.

    `can_quit` is false if the new build failed the gate `quit`. The sweep then kills the app and does not wait for it.
    """

    def __init__(
        self, session: GateSession, old: Build, app: AppUnderTest, result: GateResult, *, can_quit: bool
    ) -> None:
        self._session, self._request, self._result, self._can_quit = session, session.request, result, can_quit
        old_app = describe_app(session.request, old)
        # Both releases run in the same scenarios. So if either could load this machine's files in place of its own,
        # both are traced.
        app = replace(app, has_stand_ins=app.has_stand_ins or old_app.has_stand_ins)
        old_app = replace(old_app, has_stand_ins=app.has_stand_ins)
        self._old, self._new, self._app = old, session.build, app
        # The new build's first start may have shown that the app wraps Chromium or is a command-line tool. Assume the
        # same of the old build.
        wraps_chromium = app.takes_switches and not describe_app(session.request, self._new).takes_switches
        self._old_app = replace(old_app, is_tool=app.is_tool, takes_switches=old_app.takes_switches or wraps_chromium)
        self._rows: list[GateRow] = []

    def judge(self, scenarios: Sequence[Scenario]) -> None:
        """Test the upgrade on the data that each user scenario makes, or else on the data of a plain start."""
        by_file = {each.file: each for each in reversed(scenarios) if not each.xfail}
        pairs = [self._pair(each) for each in reversed(by_file.values())] or [self._pair(None)]
        try:
            failed = [pair for pair in pairs if not self._upgrade(pair)]
            shown = (failed or pairs)[0]  # The comparison is most useful where the upgrade failed.
            if shown.observations and self._result.previous:
                self._rows += comparison.compare_observations(self._session, self._result.previous, *shown.observations)
            if failed:
                self._note_not_run()
            else:
                self._judge_further(pairs)
                self._compare_names(pairs)
        finally:
            data_rows = [row for pair in pairs for row in _data_rows(pair.findings)]
            self._result.gates += map(Masker().record, self._merged([*data_rows, *self._rows]))

    def _compare_names(self, pairs: list[ReleasePair]) -> None:
        """Make `data-kept` UNKNOWN if the Electron app was renamed, and the gate gave both builds the same profile.

        Electron names the profile folder after the app, so a renamed app starts with an empty profile on a user's
        machine. The gate cannot see that loss if the gate itself chose the folder.
        """
        with suppress(Problem):
            self._old.inspection.electron.main()
        old, new = self._old.inspection.electron.app_name, self._new.inspection.electron.app_name
        share_ours = any(each.profile == f"home/{PROFILE_FOLDER}" for pair in pairs for each in pair.observations)
        if old != new and self._app.is_electron and (share_ours or not self._app.chooses_profile):
            doubt = f"the app's name was {old!r}, and is now {new!r}, so its profile may be a new, empty one"
            self._add("data-kept", Verdict.UNKNOWN, f"{doubt}; only a gate on Linux, with a private HOME, can try that")

    def _note_not_run(self) -> None:
        for name in NAMES[1:-1]:
            if not (name == "upgrade-after-kill" and self._app.is_tool):
                advisory = name == "downgrade" and not self._request.strict
                self._rows.append(not_run_row(name, "the gate upgrade did not pass", advisory=advisory))

    def _judge_further(self, pairs: list[ReleasePair]) -> None:
        gates: dict[str, Callable[[ReleasePair], None]] = {
            "data-kept": self._finish_scenario,
            "upgrade-after-kill": self._after_kill,
            "upgrade-sweep": self._sweep,
        }
        for name, gate in gates.items():
            for pair in [] if name in self._request.skipped else pairs:
                gate(pair)

    def _merged(self, every_row: list[GateRow]) -> Iterable[GateRow]:
        """Yield one row for each gate. A gate that ran several times shows the runs with the worst verdict."""
        for name in NAMES:
            rows = [row for row in every_row if row.name == name]
            if name in self._request.skipped:
                yield skipped_row(name)
            elif rows := [row for row in rows if not row.advisory] or rows:
                verdict = worst(row.verdict for row in rows)
                rows = [row for row in rows if row.verdict is verdict]
                evidence = "\n".join(dict.fromkeys(row.evidence for row in rows))
                files = [path for row in rows for path in row.files]
                yield GateRow(name=name, verdict=verdict, evidence=evidence, advisory=rows[0].advisory, files=files)

    def _pair(self, own: Scenario | None) -> ReleasePair:
        old = Release.load(self._session, self._old, self._old_app, own)
        return ReleasePair(own, old, Release.load(self._session, self._new, self._app, own))

    def _add(self, name: str, verdict: Verdict, evidence: str) -> None:
        self._rows.append(GateRow(name=name, verdict=verdict, evidence=evidence))

    def _passed(self, name: str, result: ScenarioResult, occasion: str) -> bool:
        """Return whether the scenario passed. If it did not, add a row with its failure for the gate `name`."""
        if result.failures:
            self._rows.append(failure_row(name, result, occasion=occasion))
        return not result.failures

    def _run(self, name: str, pair: ReleasePair, test: Callable[[RunContext], None]) -> ScenarioResult:
        return self._session.run(
            shared_scenario(pair.title(name), pair.old, pair.new.scenario), lambda _, context: test(context)
        )

    def _upgrade(self, pair: ReleasePair) -> bool:
        """Start the new build on the old build's data, and return whether it came up. This also tries the downgrade."""
        downgrade: list[GateRow] = []

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, only_prepares=True) as old:
                previous, before = self._previous_data(old)
            old_files = DataCopy(context)
            with turn_of(pair.new, context) as new:
                first = Migration(previous, self._first_start(pair, new, before, previous))
                is_changed = first.written or first.old.places.keys() - first.now.places.keys()
                seen, now = (
                    self._second_start(pair, new) if is_changed or previous.has_page_items else (None, first.now)
                )
            now.opened |= first.now.opened & previous.stored.outlines.keys()
            pair.migration = Migration(previous, now, growing(first.now, now))
            if "data-kept" not in self._request.skipped:
                pair.findings = judge_data(pair, first, seen or pair.observations[1], old_files)
            if "downgrade" not in self._request.skipped:
                downgrade.append(judge_downgrade(pair, context, advisory=not self._request.strict))
            context.evidence.masker().record([pair.findings, downgrade])

        if not self._passed("upgrade", self._run("upgrade", pair, test), f"on the data of {OLD}"):
            return False
        took = show_duration(pair.observations[1].seconds)
        self._add("upgrade", Verdict.PASS, f"{self._app.up_word} after {took} on the data of {OLD}")
        self._rows += downgrade
        return True

    def _previous_data(self, old: ReleaseTurn) -> tuple[PreviousData, AppObservation]:
        """Let the old build create its data, and start it again. Return that data and what the last start showed.

        Starting again reveals which data the old build itself keeps, and how the app looks when it has that data.
        """
        old.leave_data()
        old.stop()
        first = old.stored()
        seen, stored = old.visit()
        # A third start is needed in two cases. The storage of web pages can be read only from a running page, so
        # `first` lacks it. And a file or table that grew once may not be a log, which grows at every start.
        if PreviousData(first, stored).has_page_items or growing(first, stored):
            first, (seen, stored) = stored, old.visit()
        return PreviousData(first, stored, self._session.copies), seen

    def _first_start(
        self, pair: ReleasePair, new: ReleaseTurn, before: AppObservation, previous: PreviousData
    ) -> StoredData:
        """Start, watch and stop the new build, and return the data that it leaves."""
        new.context.observers.of(Windows).latest = None  # Discard the diagnosis of the old build's window.
        new.context.processes.watches_closely |= self._app.only_says_ready and "steady" not in self._request.skipped
        try:
            after = new.start()
        except Ended:
            pair.observations = [before, observe(new.context)]
            raise
        pair.observations = [before, after]
        if "steady" not in self._request.skipped:
            with checking_children(self._app, self._new, new.context):
                new.perform(pair.new.steady)
        changes = change_times(str(new.context.sandbox.root))
        new.stop()
        now = new.stored(after)
        homes = {name for own in Migration(previous, now).homes.values() for name in own} - previous.logs
        files = {now.places[name].file for name in homes}.difference(now.page_files)
        pair.lag = max([0, *(changes[name] - after.up_at for name in files & changes.keys())])
        return now

    def _second_start(self, pair: ReleasePair, new: ReleaseTurn) -> tuple[AppObservation, StoredData]:
        """Start the new build again, because a migration may do harm if it runs a second time."""
        try:
            return new.visit(pair.lag)
        except Ended as ended:
            failures = [*ended.failures, *deaths_so_far(new.context)]
            raise Ended(
                [structs.replace(each, message=f"started a second time: {each.message}") for each in failures]
            ) from None

    def _finish_scenario(self, pair: ReleasePair) -> None:
        """Split the user's scenario: the old build runs the steps that make data, the new build those that check it."""
        half = pair.old.second_half()
        if not pair.own or half is None:
            return
        line, result = pair.new.user_steps[half].node.place.line, self._in_halves(pair, half)
        occasion = f"{pair.own.file}, begun by {OLD} and from line {line} on by the new one"
        if result:
            self._session.adopt(result)
            if self._passed("data-kept", result, occasion):
                pair.scenario_passed = True
                self._add("data-kept", Verdict.PASS, f"{occasion}, passes")
                tried = pair.findings[:_MOST_DOUBTS_TRIED]
                pair.findings[:_MOST_DOUBTS_TRIED] = map(partial(self._ask_scenario, pair, half), tried)

    def _in_halves(self, pair: ReleasePair, half: int, without: Sequence[Item] = ()) -> ScenarioResult | None:
        """Run the user's steps before the index `half` on the old build, and the remaining steps on the new build.

        The data items in `without` are deleted between the two halves. Return None if the second half never began, as
        when the scenario runs two launches at once and so cannot be split.
        """
        ran = []

        def test(_: Scenario, context: RunContext) -> None:
            with turn_of(pair.old, context, only_prepares=True) as old:
                old.leave_data(half)
                if old.is_alive:
                    return
            take_away(pair.migration.old, without, context.sandbox.root)
            with turn_of(pair.new, context) as new:
                ran.append(True)
                new.perform(pair.new.user_steps[half:])

        assert pair.own
        name = f"upgrade in {pair.own.name}" + (", with some data taken away" if without else "")
        result = self._session.try_out(shared_scenario(name, pair.old, pair.new.scenario), test)
        return result if ran else None

    def _ask_scenario(self, pair: ReleasePair, half: int, finding: DataFinding) -> DataFinding:
        """Try to settle an UNKNOWN finding, by running the user's scenario again without the data in question.

        The scenario has already passed after the upgrade. If it fails without that data, then it does check the data,
        and the finding becomes a PASS.
        """
        if not finding.items:
            return finding
        if (result := self._in_halves(pair, half, finding.items)) and result.verdict is Verdict.FAIL:
            return DataFinding(Verdict.PASS, f"left to the scenario, which fails without that data: {finding.observed}")
        return structs.replace(finding, observed=f"{finding.observed}; the scenario also passes without that data")

    def _after_kill(self, pair: ReleasePair) -> None:
        """Kill the old build, and check that the new build starts on what is left and keeps the data."""
        losses, sought = list[Loss](), list[Item]()

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, only_prepares=True) as old:
                old.leave_data(pair.old.first_stop())
                if not old.is_alive:
                    old.perform(pair.old.start)
                old.perform(pair.old.kill)
                recovered = None
                if pair.has_page_items:
                    # Start the old build once more, to learn how much of its pages' storage had reached the disk before
                    # the kill.
                    with DataCopy(context).restoring():
                        recovered = old.visit()[0]
                # An app may put data that it recovered after a crash in another place than usual.
                wanted = pair.required().anywhere(old.stored(recovered))
            with turn_of(pair.new, context) as new:
                seen, now = new.visit(pair.lag)
            sought.extend(wanted.items)
            shown = on_show(wanted.items, pair.observations[1])
            if loss := wanted.loss_in(now):
                losses.append(Loss(f"the new one lost {loss.text}") if loss.is_proved else loss)
            elif shown and hidden(shown, seen) == shown:
                losses.append(Loss(f"the new one shows none of {describe(shown)}"))

        name, occasion = "upgrade-after-kill", f"after SIGKILL to {OLD}"
        if self._app.is_tool or not self._passed(name, self._run("upgrade after a kill", pair, test), occasion):
            return
        if losses:
            self._add(name, losses[0].verdict, f"{occasion}, {_masked(pair, losses[0].text)}")
        else:
            kept = f"found {plural(len(sought), 'value')} that it had left" if sought else "no data to look for"
            self._add(name, Verdict.PASS, f"{self._app.up_word} {occasion}; {kept}")

    def _sweep(self, pair: ReleasePair) -> None:
        self._rows.append(UpgradeSweep(self._session, pair, can_quit=self._can_quit).row())


def _data_rows(findings: Sequence[DataFinding]) -> list[GateRow]:
    """Make the rows of the gate `data-kept` from the first few findings that have the worst verdict."""
    verdict = worst(each.verdict for each in findings)
    shown = [each for each in findings if each.verdict is verdict][:_MOST_FINDINGS]
    return [
        GateRow(name="data-kept", verdict=verdict, evidence=each.evidence, advisory=each.advisory) for each in shown
    ]


def _masked(pair: ReleasePair, text: str) -> str:
    return Masker(pair.new.scenario.secrets).text(text)
