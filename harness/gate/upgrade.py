"""The gates on going from the previous release to this one, and back."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.errors import Misuse
from harness.gate import comparison, releases, stages, stored
from harness.gate.bench import Bench, failure_row
from harness.gate.build import Build
from harness.gate.losses import Baseline
from harness.gate.releases import Release, Turn, shared, turn_of
from harness.gate.sight import Sight
from harness.gate.subject import Keys, Subject, subject_of
from harness.live.context import RunContext
from harness.live.failures import Ended
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runner.session import deaths_so_far
from harness.scenario.model import Scenario
from harness.suite.execution import Plan, choose_test
from harness.syntax.variables import literal
from harness.units import parse_count, plural, show_duration, show_status

NAMES = ("upgrade", "data-kept", "upgrade-after-kill", "upgrade-sweep", "downgrade", "same-window")
LIMITS = (*releases.LIMITS, "upgrade_states")
_OLD = "the previous build"
_SWEEP_SECONDS, _FEWEST_STATES, _MOST_STATES, _WEB_STORAGE_STATES = 20, 12, 200, 4
_NOT_UP = "traced for the sweep, it did not come up even before any kill"
_NO_CRASH_POINT = "there is no crash point"


@dataclass
class _Pair:
    """The two releases under one of the user's scenarios, or under none; and what a clean upgrade showed."""

    own: Scenario | None
    old: Release
    new: Release
    baseline: Baseline | None = None
    kept: set[stored.Item] = field(default_factory=set)
    copied: set[stored.Item] = field(default_factory=set)
    """Into new files, from ones that stay behind."""
    sights: list[Sight] = field(default_factory=list)

    def title(self, name: str) -> str:
        return f"{name}, after {self.own.name}" if self.own else name


def states_asked(overrides: Mapping[str, str]) -> int | None:
    try:
        return max(parse_count(overrides["upgrade_states"]), 1) if "upgrade_states" in overrides else None
    except ValueError as error:
        raise Misuse(f"--var upgrade_states: {error}") from None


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
            if all([self._upgrade(pair) for pair in pairs]):  # noqa: C419 (each is run, whatever the others do)
                self._judge_further(pairs)
            else:
                self._add("upgrade-sweep", Verdict.UNKNOWN, "not run: the gate upgrade did not pass")
        finally:
            self._result.gates += map(Masker([]).record, self._merged())

    def _judge_further(self, pairs: list[_Pair]) -> None:
        assert self._result.previous
        self._rows += comparison.of_sights(self._bench, self._result.previous, *pairs[0].sights)
        gates: dict[str, Callable[[_Pair], None]] = {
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

    def _pair(self, own: Scenario | None) -> _Pair:
        old = Release.load(self._bench, self._old, self._earlier, own)
        return _Pair(own, old, Release.load(self._bench, self._new, self._subject, own))

    def _add(self, name: str, verdict: Verdict, evidence: str, *, advisory: bool = False) -> None:
        self._rows.append(GateRow(name=name, verdict=verdict, evidence=evidence, advisory=advisory))

    def _passed(self, name: str, result: ScenarioResult, occasion: str, *, advisory: bool = False) -> bool:
        """Adds the row of one that did not."""
        if result.failures:
            self._rows.append(row := failure_row(name, result, advisory=advisory))
            row.evidence = f"{occasion}: {row.evidence}" if row.verdict is Verdict.FAIL else row.evidence
        return not result.failures

    def _run(self, name: str, pair: _Pair, test: Callable[[RunContext], None]) -> ScenarioResult:
        return self._bench.run(shared(pair.title(name), pair.old, pair.new), lambda _, context: test(context))

    def _upgrade(self, pair: _Pair) -> bool:
        found: list[GateRow] = []

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=_OLD) as old:
                old.leave_data()
                old.stop()
                first = old.stored()
                # Started once more, it shows what it keeps from one start to the next, and how it looks on its data.
                before = old.start()
                old.stop()
                pair.baseline = Baseline(first, old.stored(before), before, _text_of(pair.own), self._folders())
            with turn_of(pair.new, context) as new:
                after = new.start()
                if "steady" not in self._request.skipped:
                    new.perform("steady")
                new.stop()
                now = new.stored(after)
            pair.sights = [before, after]
            pair.kept = set(pair.baseline.items) - set(now.lacks(pair.baseline.items))
            pair.copied = set(pair.baseline.moves(now)[0])
            found.append(pair.baseline.judge(now, after))
            if "downgrade" not in self._request.skipped:
                found.append(self._downgrade(pair, context))
            found[:] = map(context.evidence.masker().record, found)

        if not self._passed("upgrade", self._run("upgrade", pair, test), f"on the data of {_OLD}"):
            return False
        took = show_duration(pair.sights[1].seconds)
        self._add("upgrade", Verdict.PASS, f"{self._subject.up} after {took} on the data of {_OLD}")
        self._rows += found
        return True

    def _folders(self) -> list[str]:
        return [str(build.unpacked.root) for build in (self._old, self._new)]

    def _finish_scenario(self, pair: _Pair) -> None:
        """The user's own checks know best what has to be there."""
        half = pair.old.second_half()
        if not pair.own or half is None:
            return
        ran = []

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=_OLD) as old:
                old.leave_data(half)
                if old.is_alive:  # it is about two launches at once
                    return
            with turn_of(pair.new, context) as new:
                ran.append(True)
                new.perform(pair.new.parts["own"][half:])

        line = pair.new.parts["own"][half].node.place.line
        occasion = f"{pair.own.file}, begun by {_OLD} and from line {line} on by the new one"
        result = self._bench.try_out(shared(f"upgrade in {pair.own.name}", pair.old, pair.new), lambda _, c: test(c))
        if ran:
            self._bench.adopt(result)
            if self._passed("data-kept", result, occasion):
                self._rows[:] = [row for row in self._rows if (row.name, row.verdict) != ("data-kept", Verdict.UNKNOWN)]
                self._add("data-kept", Verdict.PASS, f"{occasion}, passes")

    def _after_kill(self, pair: _Pair) -> None:
        lost: list[stored.Item] = []

        def test(context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=_OLD) as old:
                old.leave_data()
                if not old.is_alive:
                    old.perform("start")
                old.perform("kill")
                items = _still_there(pair, old.stored())
            with turn_of(pair.new, context) as new:
                new.perform("start")
                new.perform("settle")
                new.stop()
                lost.extend(new.stored().lacks(items))

        name, occasion = "upgrade-after-kill", f"after SIGKILL to {_OLD}"
        if self._subject.is_tool or not self._passed(name, self._run("upgrade after a kill", pair, test), occasion):
            return
        if lost:
            self._add(name, Verdict.FAIL, f"{occasion}, the new one lost {_masked(pair, stored.describe(lost))}")
        else:
            self._add(name, Verdict.PASS, f"{self._subject.up} {occasion}, with nothing lost")

    def _sweep(self, pair: _Pair) -> None:
        assert pair.baseline
        each = pair.sights[1].seconds + (1.2 if pair.copied else 0.2)
        limit = states_asked(self._request.overrides)
        limit = limit or min(max(round(_SWEEP_SECONDS / each), _FEWEST_STATES), _MOST_STATES)
        passing = ["$tmp", "$home/.cache"]
        chromiums = [f"$home/**/{name}" for name in stored.CHROMIUMS] if self._subject.takes_switches else []
        self._sweep_files(pair, "its own files", {"ignore": [*passing, *chromiums], "limit": limit})
        if pair.baseline.has_web_storage:
            only = [f"$home/**/{name}" for name in stored.WEB_STORAGE]
            self._sweep_files(pair, "its pages' storage", {"only": only, "limit": min(limit, _WEB_STORAGE_STATES)})

    def _sweep_files(self, pair: _Pair, which: str, sweep: dict[str, object]) -> None:
        subject, folder = self._subject, self._bench.store.folder / "private"
        folder.mkdir(mode=0o700, exist_ok=True)
        listing = folder / f"stored-{len(self._rows)}.json"
        start: list[Keys] = ["launch", *subject.awaited]
        settle: list[Keys] = [] if subject.is_tool else [{"sleep": "$settle_for"}]
        stop: list[Keys] = [] if subject.is_tool else [stages.QUIT if self._can_quit else "crash"]
        check = [*map(literal, [sys.executable, "-IS", stored.__file__, str(listing.absolute())]), "$data/.."]
        resume = [*start, *settle] if pair.copied else start  # it may copy only once it is up
        recovery = [*resume, *stop, {"expect": {"command": check}, "name": "its data"}] if pair.kept else start
        steps = {"all": [*start, *settle, "crash", *recovery]}
        new = Release.load(self._bench, self._new, subject, pair.own, steps, {"faults": "kill", **sweep})

        def test(scenario: Scenario, context: RunContext) -> None:
            with turn_of(pair.old, context, prepares=_OLD) as old:
                old.leave_data()
                old.stop()
                items = _still_there(pair, old.stored())
            copied = [item for item in items if item in pair.copied]
            wanted = {"is_chromium": subject.takes_switches, "items": items, "copied": copied}
            listing.write_text(json.dumps(wanted), encoding="utf-8")
            records = context.evidence.result.steps
            until_up = len(records) + len(start)
            try:
                choose_test(scenario, Plan(scenarios=[]))(scenario, context)
            except Ended as ended:
                if len(records) <= until_up:  # the gate `upgrade` has seen this same start succeed
                    ended.failures += deaths_so_far(context)
                    for each in (each for each in ended.failures if each.verdict is Verdict.FAIL):
                        each.verdict, each.message = Verdict.UNKNOWN, f"{_NOT_UP}: {each.message}"
                raise

        result = self._bench.try_out(shared(pair.title(f"upgrade, swept in {which}"), pair.old, new), test)
        if result.verdict is not Verdict.FAIL:  # else `replay` needs it
            listing.unlink(missing_ok=True)
        if any(failure.message.startswith(_NO_CRASH_POINT) for failure in result.failures):
            if result.sweep and result.sweep.outside:
                evidence = f"its first start writes only outside the sandbox, to {result.sweep.outside[0]}"
                return self._add("upgrade-sweep", Verdict.UNKNOWN, evidence, advisory=True)
            return self._add("upgrade-sweep", Verdict.PASS, f"its first start changes nothing in {which}")
        _in_plain_words(result)
        self._bench.adopt(result)
        if self._passed("upgrade-sweep", result, "killed in its first start") and (swept := result.sweep):
            sample = f", a sample of {swept.states + swept.left_out:,}" if swept.left_out else ""
            states = f"{plural(swept.states, 'state')} that a kill leaves {which} in{sample}"
            self._add("upgrade-sweep", Verdict.PASS, f"{subject.up} again from each of {states}")
        return None

    def _downgrade(self, pair: _Pair, context: RunContext) -> GateRow:
        """In the sandbox of the upgrade. It may not count, so it leaves that scenario's steps and verdict alone."""
        occasion, told = f"{_OLD}, on the new one's data", f"{_OLD} starts on the new one's data"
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
                    told = f"{_OLD} refuses the new one's data (it {show_status(status)})"
                old.stop()
            occasion = f"{told}; then the new one, started again"
            with turn_of(pair.new, context, records=[]) as new:
                seen = new.start()
                new.stop()
                lost = new.stored(seen).lacks(sorted(pair.kept))
        except Ended as ended:
            failure = [*deaths_so_far(context), *ended.failures][0]
            with suppress(Ended):
                Turn(pair.new, context, []).stop()
            return row(verdict=failure.verdict, evidence=f"{occasion}: {failure.message.splitlines()[0]}")
        harm = f"loses {stored.describe(lost)}" if lost else "does it no harm"
        return row(verdict=Verdict.FAIL if lost else Verdict.PASS, evidence=f"{told}, and {harm}")


def _still_there(pair: _Pair, now: stored.Stored) -> list[stored.Item]:
    """Of what a clean upgrade keeps in files. Each run has a sandbox of its own, where some values differ."""
    items = sorted(item for item in pair.kept if item.file != stored.LOCAL_STORAGE)
    return sorted(set(items) - set(now.lacks(items)))


def _in_plain_words(result: ScenarioResult) -> None:
    """The check on the data is a command, but what it printed is the news."""
    for failure in result.failures:
        if said := re.search(f"{stored.LOST}.*", failure.actual or ""):
            plain = partial(re.sub, r"its data: .* exited with status 1", said[0].replace("\\", r"\\"))
            failure.message, failure.expected, failure.actual = plain(failure.message), None, None
            for finding in result.sweep.findings if result.sweep else []:
                finding.message = plain(finding.message) if finding.case == failure.case else finding.message


def _masked(pair: _Pair, text: str) -> str:
    return Masker(pair.new.scenario.secrets).text(text)


def _text_of(scenario: Scenario | None) -> str:
    return Path(scenario.file).read_text(encoding="utf-8-sig") if scenario else ""
