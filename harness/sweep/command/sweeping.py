"""What a sweep of a command does at each stage, beyond what every sweep does."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.errors import Unknown
from harness.process.fence import OPEN_FOR_NEW_FILES
from harness.record.run import Failure
from harness.record.sweep import Finding, SweepResult
from harness.record.verdict import Verdict
from harness.runner.loading.sweep_settings import Request
from harness.runtime.confining import advice_to_allow, folders_of
from harness.runtime.context import RunContext
from harness.runtime.sandbox.folders import RUNTIME
from harness.steps.base import Step
from harness.sweep import patterns
from harness.sweep.command import deriving, remarks
from harness.sweep.command.again import find_endings
from harness.sweep.command.bench import Bench, CleanRun, status_of
from harness.sweep.command.changes import Changes, is_file_in
from harness.sweep.command.copying import copy_in
from harness.sweep.command.files import Files
from harness.sweep.command.judge import Demands, Judge, Rulebook
from harness.sweep.command.letter import letter, version_of
from harness.sweep.command.remarks import named
from harness.sweep.command.reproducing import reproduction
from harness.sweep.command.rules import AnyRule, Database, Moved, Repository, Whole
from harness.sweep.faults.disk_full import DiskFull
from harness.sweep.model.history import Survey
from harness.sweep.model.image import Image
from harness.sweep.record.recorder import Recorder, Recording
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.trials import Trial
from harness.syntax.forms import Spec
from harness.syntax.globs import Glob
from harness.wording import some

_MOST_NAMED = 20


class CommandSweep:
    def __init__(self, request: Request, steps: Sequence[Spec[Step]], context: RunContext) -> None:
        assert request.command and request.source
        self._request, self._command, self._source = request, request.command, request.source
        self._steps, self._context = steps, context
        self.only = [] if request.check or request.command.again else [Glob("**")]
        """Unless something runs in each state, only the copy is judged, so only changes to it make crash points."""
        self._judge: Judge | None = None
        self._rules: list[AnyRule] = []
        self._mendable: list[AnyRule] = []
        self._varying: set[str] = set()
        self._dropped: list[str] = []
        self._changes: Changes
        self._states: list[Image]

    def prepare(self) -> None:
        sandbox = self._context.sandbox
        copy_in(self._source, self._request.skipped, self._command.lent, sandbox.data)
        if self._command.home:  # as a link, it is part of every state, and of every saved one
            sandbox.home.rmdir()
            sandbox.home.symlink_to(sandbox.data.name)

    def nothing_to_judge(self, work: Recording, end: Image, lead: str) -> Unknown:
        changed = [path for path in sorted(work.history.start.changed(end)) if is_file_in(end, path)]
        made = [path for path in changed if path.startswith("data/") and not work.history.start.get(path)]
        if not self._request.check and "only" in lead and not {"--only", "--ignore"} & set(self._command.options):
            lead = "there is no crash point: the command changed nothing in the folder"
        parts = [lead, f"it exited with status {status_of(work)}"]
        if made:
            parts.append(f"it made {named(made, 5)}, which nothing judged (--again or --check would)")
        if at_home := [path.removeprefix("home/") for path in changed if path.startswith("home/")]:
            line = self._command_line("--home", without="--only")
            parts.append(
                f"in HOME, which starts empty, it wrote {some(at_home)}. "
                f"To judge that, have the folder hold it at the same path, and run: {line}"
            )
        return Unknown("; ".join(parts))

    def _command_line(self, *added: str, without: str = "") -> str:
        """Return the line that runs this sweep again, with some options added and one taken out."""
        words = list(self._command.options)
        kept = [word for at, word in enumerate(words) if not without or without not in words[max(at - 1, 0) : at + 1]]
        return shlex.join(["crash-harness", "sweep", *kept, *added, "--", *self._command.argv])

    def advise(self, refused: Sequence[str], changed_sandbox: bool) -> str:
        """Say how to sweep the command so that it can change these paths, or copies of them.

        If it changed nothing else, --allow-write would put real files at risk and still leave nothing to judge.
        """
        folder, *others = folders_of(refused)
        if all(Path(path).is_relative_to(self._source) for path in refused):
            lead = "That is the original folder, so have the command use a path relative to its working folder"
            return f"{lead}. {advice_to_allow(refused, self._command_line())}" if changed_sandbox else lead
        spelling = None if others else self._spelling_in_arguments(folder)
        if changed_sandbox and not spelling:
            return advice_to_allow(refused, self._command_line())
        is_shared = self._context.sandbox.fence.rule_for(folder) == OPEN_FOR_NEW_FILES
        if is_shared or Path.home().resolve().is_relative_to(folder):
            return "That folder is too large to copy. Put a copy of the file into a new folder, and sweep it there"
        if spelling:
            return f"To sweep a copy of that folder, run: {self._command_line('--from', spelling, without='--from')}"
        return f"A sweep judges a copy. Give {folder} to --from, and have the command use paths relative to that"

    def _spelling_in_arguments(self, folder: str) -> str | None:
        """Return the path by which the arguments name this folder, if --from would point all of them at a copy."""
        named = [Path(path) for word in self._command.argv[1:] if (path := word.rpartition("=")[2])]
        if any(not path.is_absolute() and os.path.lexists(self._source / path) for path in named):
            return None  # With another --from, that relative path would no longer be found.
        spellings = (each for path in named if path.is_absolute() for each in (path, *path.parents))
        return next((str(each) for each in spellings if os.path.realpath(each) == folder), None)

    def learn(
        self, trials: Sequence[Trial], recovery: Recovery, recorder: Recorder, counts: Callable[[str], bool]
    ) -> None:
        """Work out what the states must hold, and give the recovery its judge."""
        work, survey = trials[0].recording, trials[0].survey
        bench = Bench(work, CleanRun(status_of(work), survey.end), self._steps, recovery, recorder)
        self._states = [trial.state.image for trial in trials]
        changes = self._changes = Changes(
            bench, survey, lambda path: not path.startswith(("tmp/", f"{RUNTIME}/")) and counts(path), self._states
        )
        if self._request.check and not self._command.again:
            return
        rules = [] if self._request.check else deriving.derive(changes, recovery.versions)
        if bench.first.status and not self._request.check:
            self._dropped = deriving.dropped(changes, rules)
        endings = None
        if self._command.again:
            endings, self._varying = find_endings(changes)
            if not rules and all(endings.statuses) and not self._request.check:
                raise self._changed_nothing(work, survey)
            # A second run may mend what the first left broken. Where its result says nothing, the state has to do.
            left_to_again = [rule for rule in rules if not _outlasts_again(rule, self._varying)]
            rules = [rule for rule in rules if _outlasts_again(rule, self._varying)]
            endings.moves = [rule for rule in left_to_again if isinstance(rule, Moved)]
            self._mendable = [rule for rule in left_to_again if isinstance(rule, Whole)]
        judge = recovery.judge = self._judge = Judge(self._steps, Rulebook(Demands(rules, endings)))
        self._rules, recovery.judge_launches = rules, self._command.again
        if reruns := [trial for trial in trials if trial.rerun]:
            eased = deriving.for_other_runs(rules, changes)
            promised = [] if self._request.check or bench.first.status else deriving.on_success(changes)
            lenient, strict = Rulebook(Demands(eased, endings)), Rulebook(Demands(eased + promised, endings))
            for trial in reruns:
                claims_success = trial.fault is DiskFull and status_of(trial.source) == 0
                book = strict if claims_success else lenient
                renamed = deriving.as_named_in(trial.state.image, book.demands.rules, changes)
                is_same = renamed == book.demands.rules
                judge.use_after(trial.source.past, book if is_same else Rulebook(Demands(renamed, endings)))
        elif not rules and not endings:
            raise self._changed_nothing(work, survey)

    def _changed_nothing(self, work: Recording, survey: Survey) -> Unknown:
        return self.nothing_to_judge(work, survey.end, "this proves nothing: the command changed none of your files")

    def told(self, finding: Finding, witness: Trial, trials: list[Trial], number: int) -> None:
        """Save the rules with the state, and write the finding up."""
        bench, command, evidence = self._changes.bench, self._command, self._context.evidence
        if self._judge and finding.case:
            book = self._judge.rulebook(witness.source.past)
            book.save(Path(finding.case))
            if others := self._damaged_elsewhere(book, witness, trials):
                finding.notes.append(f"in other states it damages {named(others, _MOST_NAMED)}")
        run, seen = bench.work.past.ran[-1].argv, None
        if finding.title == patterns.NO_CRASH.title:
            finding.title = "the files are wrong even with no crash"
        else:
            seen = reproduction(witness, bench, command.argv, run, home=command.home)
        text = letter(finding, command.argv, self._version, seen, self._command_line())
        path = evidence.attach("report", f"Finding {number}: to send to the maintainer", f"finding-{number}.md")
        path.write_text(evidence.masker().text(text), encoding="utf-8")
        finding.report = str(path)

    @cached_property
    def _version(self) -> str | None:
        bench = self._changes.bench
        return version_of(bench.work.past.ran[-1].argv, bench)

    def _damaged_elsewhere(self, book: Rulebook, witness: Trial, trials: list[Trial]) -> list[str]:
        rules: list[AnyRule] = list(filter(_needs_only_an_image, book.demands.rules))
        plain = Rulebook(Demands(rules))
        shown, *rest = (set(plain.damaged(Files(self._context, each.state.image))) for each in [witness, *trials])
        others = set().union(*rest) - shown
        return list(dict.fromkeys(rule.path for rule in rules if rule.path in others))

    def conclude(self, failures: list[Failure], swept: SweepResult) -> None:
        changes, bench = self._changes, self._changes.bench
        if self._judge:
            again = ["how a second run ends"] if self._command.again else []
            swept.judged = [*(["--check"] if self._request.check else []), *remarks.judged(self._rules), *again]
        if failures:
            if self._command.again:
                self._require_steady_runs(swept)
            return
        if self._judge and not self._rules and not self._command.again:
            raise self._changed_nothing(bench.work, changes.survey)
        if self._dropped:
            raise Unknown(
                f"the command exits with status {bench.first.status}, and {named(self._dropped)} is gone with no "
                "successor, even with no crash; if it is meant to go, name it with --ignore"
            )
        swept.remarks[:0] = self._remarks()

    def _require_steady_runs(self, swept: SweepResult) -> None:
        """A file that holds the minute or the date can agree in four clean runs, and then differ in all the rest."""
        bench, judge = self._changes.bench, self._judge
        assert judge
        plain = Judge(self._steps, Rulebook(Demands([], judge.usual.demands.again)))
        past = bench.work.past
        outcome = replace(bench.recovery, steps=[], judge=plain).run(bench.start, past, past.setup_end)
        if outcome.verdict is not Verdict.PASS:
            swept.findings.clear()
            for point in swept.tried:
                point.verdict, point.finding = Verdict.UNKNOWN, None
            swept.failed = 0
            raise Unknown(f"--again needs clean runs that end alike, and with no crash: {outcome.failures[0].message}")

    def _remarks(self) -> list[str]:
        changes, rules, found = self._changes, self._rules, []
        if status := changes.bench.first.status:
            found.append(f"the command exits with status {status}")
        if self._command.lent:
            names = some([str(path.relative_to(self._source)) for path in self._command.lent])
            found.append(f"{names}, too large to copy, was linked and not judged")
        found += remarks.on_tmpdir(changes)
        if self._command.again:
            watched = {path for rule in rules for path in rule.watched()}
            if varying := sorted(self._varying - watched):
                found.append(f"nothing judged {named(varying)}, on which clean runs differ")
            book = Rulebook(Demands(self._mendable))
            if mended := {path for image in self._states for path in book.damaged(Files(self._context, image))}:
                found.append(f"a crash can damage {named(sorted(mended))}, and only the second run mends that")
        elif self._judge:
            if made := remarks.unjudged(changes, rules):
                found.append(f"it made {named(made, 5)}, which nothing judged")
            found += remarks.on_files_apart(changes, rules, self._states)
            found += remarks.on_leftovers(changes, rules, self._states)
            at_home = sorted(path for path in changes.everywhere if path.startswith("home/"))
            if at_home := [path for path in at_home if is_file_in(changes.end, path)]:
                found.append(f"it wrote {named(at_home, 2)}, which nothing judged (see --home)")
        rerun = rules if self._judge and self._judge.of_other_runs else []
        if loose := [rule.path for rule in rerun if isinstance(rule, Whole) and deriving.varies(changes, rule.path)]:
            found.append(f"no two runs write the same {named(loose)}, so after an error only its length counted")
        if loose := [rule.path for rule in rerun if isinstance(rule, Database) and deriving.varies(changes, rule.path)]:
            found.append(f"no two runs write the same {named(loose)}, so after an error only its old rows counted")
        return found


def _needs_only_an_image(rule: AnyRule) -> bool:
    """It can be asked of a state that is not on the disk."""
    if isinstance(rule, Moved):
        return not rule.pieces and all(map(_needs_only_an_image, rule.successors))
    return isinstance(rule, Whole) and not rule.begins


def _outlasts_again(rule: AnyRule, varying: set[str]) -> bool:
    is_wrecked = isinstance(rule, Whole) and bool(rule.aside)
    return is_wrecked or isinstance(rule, Repository) or not varying.isdisjoint(rule.watched())
