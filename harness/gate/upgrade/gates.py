"""The gates on going from the previous release to this one, and back."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from harness.data.contents import StoredData, change_times, describe, describe_record
from harness.data.formats import Item
from harness.data.wanted import shape_of
from harness.errors import Problem
from harness.gate.build import Build
from harness.gate.run import sight
from harness.gate.run.bench import Bench, failure_row
from harness.gate.run.sight import Sight
from harness.gate.run.subject import Subject, subject_of
from harness.gate.upgrade import comparison, releases
from harness.gate.upgrade.losses import HINT, Baseline, hidden, on_show
from harness.gate.upgrade.pair import Pair
from harness.gate.upgrade.releases import OLD, Release, Turn, shared, turn_of
from harness.gate.upgrade.sweeping import UpgradeSweep
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runner.loading.scenario import Scenario
from harness.runner.session import deaths_so_far
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.observers.windows import Windows
from harness.screen.chromium.launching import PROFILE_FOLDER
from harness.signals import show_status
from harness.units import show_duration
from harness.wording import plural

NAMES = ("upgrade", "data-kept", "upgrade-after-kill", "upgrade-sweep", "downgrade", "same-window")
LIMITS = (*releases.LIMITS, "upgrade_states")


class Upgrade:
    def __init__(
        self, bench: Bench, old: Build, new: Build, subject: Subject, result: GateResult, *, can_quit: bool
    ) -> None:
        self._bench, self._request, self._result, self._can_quit = bench, bench.request, result, can_quit
        self._old, self._new, self._subject = old, new, subject
        earlier = subject_of(bench.request, old)
        # What only running the new build has shown holds for the old one too.
        wraps = subject.takes_switches and not subject_of(bench.request, new).takes_switches
        self._earlier = replace(earlier, is_tool=subject.is_tool, takes_switches=earlier.takes_switches or wraps)
        self._rows: list[GateRow] = []

    def judge(self, scenarios: Sequence[Scenario]) -> None:
        by_file = {each.file: each for each in reversed(scenarios) if not each.xfail}
        pairs = [self._pair(each) for each in reversed(by_file.values())] or [self._pair(None)]
        try:
            came_up = all([self._upgrade(pair) for pair in pairs])  # noqa: C419 (each is run, whatever the others do)
            shown = next((pair for pair in pairs if not pair.finished), pairs[0])  # one that failed says more
            if shown.sights and self._result.previous:
                self._rows += comparison.of_sights(self._bench, self._result.previous, *shown.sights)
            if came_up:
                self._judge_further(pairs)
                self._compare_names(pairs)
            else:
                self._note_not_run()
        finally:
            self._result.gates += map(Masker().record, self._merged())

    def _compare_names(self, pairs: list[Pair]) -> None:
        """Electron names the profile after the app. Where both builds are given one profile, a new name goes unseen."""
        with suppress(Problem):
            self._old.inspection.main()
        old, new = self._old.inspection.app_name, self._new.inspection.app_name
        share_ours = any(each.profile == f"home/{PROFILE_FOLDER}" for pair in pairs for each in pair.sights)
        if old != new and self._subject.is_electron and (share_ours or not self._subject.chooses_profile):
            doubt = f"the app's name was {old!r}, and is now {new!r}, so its profile may be a new, empty one"
            self._add("data-kept", Verdict.UNKNOWN, f"{doubt}; only a gate on Linux, with a private HOME, can try that")

    def _note_not_run(self) -> None:
        for name in NAMES[1:-1]:
            if not (name == "upgrade-after-kill" and self._subject.is_tool):
                is_aside = name == "downgrade" and not self._request.strict
                self._add(name, Verdict.UNKNOWN, "not run: the gate upgrade did not pass", advisory=is_aside)

    def _judge_further(self, pairs: list[Pair]) -> None:
        gates: dict[str, Callable[[Pair], None]] = {
            "data-kept": self._finish_scenario,
            "upgrade-after-kill": self._after_kill,
            "upgrade-sweep": self._sweep,
        }
        for name, gate in gates.items():
            for pair in [] if name in self._request.skipped else pairs:
                gate(pair)

    def _merged(self) -> Iterable[GateRow]:
        """One row for each gate: of several, those with the worst verdict."""
        for name in NAMES:
            rows = [row for row in self._rows if row.name == name]
            if name in self._request.skipped:
                yield GateRow(name=name, verdict=Verdict.UNKNOWN, evidence="skipped", advisory=True)
            elif rows := [row for row in rows if not row.advisory] or rows:
                verdict = worst(row.verdict for row in rows)
                rows = [row for row in rows if row.verdict is verdict]
                evidence = "\n".join(dict.fromkeys(row.evidence for row in rows))
                files = [path for row in rows for path in row.files]
                yield GateRow(name=name, verdict=verdict, evidence=evidence, advisory=rows[0].advisory, files=files)

    def _pair(self, own: Scenario | None) -> Pair:
        old = Release.load(self._bench, self._old, self._earlier, own)
        return Pair(own, old, Release.load(self._bench, self._new, self._subject, own))

    def _add(self, name: str, verdict: Verdict, evidence: str, *, advisory: bool = False) -> None:
        self._rows.append(GateRow(name=name, verdict=verdict, evidence=evidence, advisory=advisory))

    def _passed(self, name: str, result: ScenarioResult, occasion: str) -> bool:
        """Adds the row of one that did not."""
        if result.failures:
            self._rows.append(failure_row(name, result, occasion=occasion))
        return not result.failures

    def _run(self, name: str, pair: Pair, test: Callable[[RunContext], None]) -> ScenarioResult:
        return self._bench.run(shared(pair.title(name), pair.old, pair.new), lambda _, context: test(context))

    def _upgrade(self, pair: Pair) -> bool:
        found = pair.rows

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=OLD) as old:
                old.leave_data()
                old.stop()
                first = old.stored()
                # Started once more, it shows what it keeps from one start to the next, and how it looks on its data.
                before = old.start()
                old.stop()
                pair.baseline = Baseline(first, old.stored(before), before, _text_of(pair.own), self._folders())
            with turn_of(pair.new, context) as new:
                now = self._first_start(pair, new, before)
                found.append(pair.baseline.judge(now, pair.sights[1]))
                if now.digests != pair.baseline.digests or pair.baseline.has_web_storage:
                    found.extend(self._second_start(pair, new))
            if "downgrade" not in self._request.skipped:
                found.append(self._downgrade(pair, context))
            found[:] = map(context.evidence.masker().record, found)

        if not self._passed("upgrade", self._run("upgrade", pair, test), f"on the data of {OLD}"):
            return False
        took = show_duration(pair.sights[1].seconds)
        self._add("upgrade", Verdict.PASS, f"{self._subject.up} after {took} on the data of {OLD}")
        self._rows += found
        return True

    def _first_start(self, pair: Pair, new: Turn, before: Sight) -> StoredData:
        new.context.observers.of(Windows).latest = None  # it is of the old build's window
        try:
            after = new.start()
        except Ended:
            pair.sights = [before, sight.look(new.context)]
            raise
        pair.sights = [before, after]
        if "steady" not in self._request.skipped:
            new.perform("steady")
        changes = change_times(str(new.context.sandbox.root))
        new.stop()
        now = new.stored(after)
        pair.learn(now, {name: moment - after.up_at for name, moment in changes.items()})
        return now

    def _second_start(self, pair: Pair, new: Turn) -> list[GateRow]:
        """A migration that does not know that it is done may do harm when it runs again."""
        try:
            seen = new.start(pair.lag)
        except Ended as ended:
            failures = [*ended.failures, *deaths_so_far(new.context)]
            raise Ended(
                [structs.replace(each, message=f"started a second time: {each.message}") for each in failures]
            ) from None
        new.stop()
        now = new.stored(seen)
        pair.finished |= set(map(shape_of, now.places))
        altered = sorted(pair.figures - pair.figures_in(now))
        pair.figures.difference_update(altered)
        # Like the old one's, its binary files may be ones that each start replaces.
        if not (lost := now.lacks([item for item in pair.kept if item.kind != "file"])):
            doubts = [f"started a second time, it no longer has {describe_record(each)}; {HINT}" for each in altered]
            return [GateRow(name="data-kept", verdict=Verdict.UNKNOWN, evidence=doubt) for doubt in doubts[:1]]
        pair.kept = {item: homes for item, homes in pair.kept.items() if item not in lost}
        pair.sizes = {}
        evidence = f"started a second time, the new build lost {describe(lost)}"
        return [GateRow(name="data-kept", verdict=Verdict.FAIL, evidence=evidence)]

    def _folders(self) -> list[str]:
        return [str(build.unpacked.root) for build in (self._old, self._new)]

    def _finish_scenario(self, pair: Pair) -> None:
        """The user's own checks know best what has to be there."""
        half = pair.old.second_half()
        if not pair.own or half is None:
            return
        ran = []

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=OLD) as old:
                old.leave_data(half)
                if old.is_alive:  # it is about two launches at once
                    return
            with turn_of(pair.new, context) as new:
                ran.append(True)
                new.perform(pair.new.parts["own"][half:])

        line = pair.new.parts["own"][half].node.place.line
        occasion = f"{pair.own.file}, begun by {OLD} and from line {line} on by the new one"
        result = self._bench.try_out(shared(f"upgrade in {pair.own.name}", pair.old, pair.new), lambda _, c: test(c))
        if ran:
            self._bench.adopt(result)
            if self._passed("data-kept", result, occasion):
                for row in (row for row in pair.rows if (row.name, row.verdict) == ("data-kept", Verdict.UNKNOWN)):
                    row.verdict, row.advisory = Verdict.PASS, False
                    row.evidence = f"left to the scenario: {row.evidence.rpartition('; ')[0]}"
                self._add("data-kept", Verdict.PASS, f"{occasion}, passes")

    def _after_kill(self, pair: Pair) -> None:
        losses, sought = list[str](), list[Item]()

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=OLD) as old:
                old.leave_data(pair.old.first_stop())
                if not old.is_alive:
                    old.perform("start")
                old.perform("kill")
                # What is saved from a crash may be put in a place of its own.
                wanted = pair.wanted(old.stored(), with_pages=True)._replace(homes=(), figures=())
            with turn_of(pair.new, context) as new:
                seen = new.start(pair.lag)
                new.stop()
                now = new.stored(seen)
            pair.learn_what_recurs(now)
            sought.extend(wanted.items)
            shown = on_show(wanted.items, pair.sights[1])
            if loss := wanted.loss_in(now):
                losses.append(f"lost {loss}")
            elif shown and hidden(shown, seen) == shown:
                losses.append(f"shows none of {describe(shown)}")

        name, occasion = "upgrade-after-kill", f"after SIGKILL to {OLD}"
        if self._subject.is_tool or not self._passed(name, self._run("upgrade after a kill", pair, test), occasion):
            return
        if losses:
            self._add(name, Verdict.FAIL, f"{occasion}, the new one {_masked(pair, losses[0])}")
        else:
            kept = f"found {plural(len(sought), 'value')} that it had left" if sought else "no data to look for"
            self._add(name, Verdict.PASS, f"{self._subject.up} {occasion}; {kept}")

    def _sweep(self, pair: Pair) -> None:
        self._rows += UpgradeSweep(self._bench, self._new, pair, can_quit=self._can_quit).rows()

    def _downgrade(self, pair: Pair, context: RunContext) -> GateRow:
        """In the sandbox of the upgrade. It may not count, so it leaves that scenario's steps and verdict alone."""
        occasion, told = f"{OLD}, on the new one's data", f"{OLD} starts on the new one's data"
        row = partial(GateRow, name="downgrade", advisory=not self._request.strict)
        try:
            with turn_of(pair.old, context, records=[]) as old:
                try:
                    old.start()
                except Ended:
                    status = context.processes.latest().main_status
                    if status is None or status < 0:
                        raise
                    deaths_so_far(context)  # this one is accepted
                    told = f"{OLD} refuses the new one's data (it {show_status(status)})"
                old.stop()
            occasion = f"{told}; then the new one, started again"
            with turn_of(pair.new, context, records=[]) as new:
                seen = new.start(pair.lag)
                new.stop()
                lost = new.stored(seen).lacks(sorted(pair.kept))
        except Ended as ended:
            failure = [*deaths_so_far(context), *ended.failures][0]
            with suppress(Ended):
                Turn(pair.new, context, []).stop()
            return row(verdict=failure.verdict, evidence=f"{occasion}: {failure.message.splitlines()[0]}")
        harm = f"loses {describe(lost)}" if lost else "does it no harm"
        return row(verdict=Verdict.FAIL if lost else Verdict.PASS, evidence=f"{told}, and {harm}")


def _masked(pair: Pair, text: str) -> str:
    return Masker(pair.new.scenario.secrets).text(text)


def _text_of(scenario: Scenario | None) -> str:
    return Path(scenario.file).read_text(encoding="utf-8-sig") if scenario else ""
