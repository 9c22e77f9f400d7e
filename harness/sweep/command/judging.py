"""Judges the crash states of a command that has no scenario, by rules that are derived from its clean runs."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from msgspec import structs

from harness.data.again import Endings
from harness.data.chromium_profile import FileRole
from harness.data.proof import MOST_NAMED
from harness.data.rules import AnyRule, Database, Repository, Whole
from harness.errors import Unknown
from harness.process.ledger import remove_folder
from harness.record.sweep import Finding
from harness.record.verdict import Verdict
from harness.runner.loading.sweep_settings import Request
from harness.runtime.context import RunContext
from harness.runtime.sandbox.folders import RUNTIME
from harness.sweep import patterns
from harness.sweep.command import deriving, remarks
from harness.sweep.command.advice import CommandAdvice
from harness.sweep.command.changes import Changes, is_file_in, size_in
from harness.sweep.command.clean_runs import CleanRun, CleanRuns, status_of
from harness.sweep.command.copying import copy_in
from harness.sweep.command.endings import find_endings
from harness.sweep.command.files import StateFiles
from harness.sweep.command.letter import Letter, version_of
from harness.sweep.command.remarks import named
from harness.sweep.command.reproducing import reproduction
from harness.sweep.command.rulebook import Demands, Rulebook, RuleCheck
from harness.sweep.explain.findings import Confirmed
from harness.sweep.faults.disk_full import DiskFull
from harness.sweep.model.history import walk
from harness.sweep.stages.judging import ScenarioJudge, SweepTarget
from harness.sweep.stages.planning import Planned
from harness.sweep.stages.recording import Recorded
from harness.sweep.stages.workspace import path_filter
from harness.wording import some


def prepare_command(request: Request, context: RunContext) -> SweepTarget:
    """Copy the user's folder into the sandbox, and return what the sweep needs to know about the command."""
    command, sandbox = request.command, context.sandbox
    assert command and request.source
    copy_in(request.source, request.skipped, command.lent, sandbox.data)
    if command.home:  # As a symlink, HOME is part of every state, and of every saved one.
        remove_folder(sandbox.home)
        sandbox.home.symlink_to(sandbox.data.name)
    advice = CommandAdvice(command, request.source, sandbox)
    return SweepTarget(
        make_judge=partial(CommandJudge, advice),
        # Unless a program runs in each state, only the copy is judged, so only changes to the copy make crash points.
        default_folder="" if request.check or command.again else "data/",
        advise_on_refusal=advice.on_refusal,
        nothing_to_judge=advice.no_crash_point,
        widen=_with_home,
    )


def _with_home(recorded: Recorded) -> Recorded:
    """Sweep changes to HOME too if the command removed or emptied a file, whose content may have moved there."""
    workspace, history = recorded.workspace, recorded.work.history
    if workspace.settings.only or not any(each.subject.startswith("home/") for each in history.operations):
        return recorded
    end, at_home = walk(history, lambda path: False).end, path_filter([], workspace.settings.ignore, workspace.context)
    if not any(size_in(history.start, path) and not size_in(end, path) for path in history.start.changed(end)):
        return recorded

    def counts(path: str) -> bool:
        return workspace.counts(path) or (path.startswith("home/") and at_home(path))

    return replace(recorded, workspace=replace(workspace, counts=counts))


@dataclass
class _Derived:
    """The requirements for every crash state, as derived from the clean runs."""

    rules: list[AnyRule] = field(default_factory=list)
    endings: Endings | None = None
    """How the second run must end. This and the next field are set only with `--again`."""
    mendable: list[AnyRule] = field(default_factory=list)
    """The rules that are not enforced with `--again`, because the second run may repair the files.

    A PASS has a remark that names the files which break these rules until the second run.
    """
    dropped: list[str] = field(default_factory=list)
    """The user's files that a failing command removed without keeping their content, even with no crash."""


class CommandJudge:
    """Judges the crash states of a command, by the user's `--check` or by rules derived from a run with no crash.

    With `--again`, it also judges how the command ends when it is run a second time.
    """

    def __init__(self, advice: CommandAdvice, planned: Planned) -> None:
        workspace, work, checks = planned.workspace, planned.recorded.work, ScenarioJudge(planned)
        self._advice, self._command, self._planned, self._context = advice, advice.command, planned, workspace.context
        self._has_check, again = bool(workspace.request.check), self._command.again
        self._states = [trial.state.image for trial in planned.of_all_shards]
        first = CleanRun(status_of(work), planned.survey.end, work.history)
        self._clean_runs = CleanRuns(work, first, workspace.work_steps, checks.recovery, workspace.recorder)

        def counts(path: str) -> bool:
            is_scratch = (
                path.startswith(("tmp/", f"{RUNTIME}/")) or work.history.chromium.role(path) is FileRole.HOUSEKEEPING
            )
            return not is_scratch and workspace.counts(path)

        self._changes = Changes(self._clean_runs, planned.survey, counts, self._states)
        self._derived = self._derive()
        self._rule_check: RuleCheck | None = None
        self.criteria = checks.criteria
        if again or not self._has_check:
            self._rule_check = self._make_rule_check()
            self.criteria = ["--check"] if self._has_check else []
            self.criteria += remarks.judged(self._derived.rules) + (["how a second run ends"] if again else [])
        self.recovery = replace(checks.recovery, final_check=self._rule_check, final_check_launches=again)

    def _derive(self) -> _Derived:
        changes, derived = self._changes, _Derived()
        if not self._has_check:
            derived.rules = deriving.derive(changes, self._clean_runs.recovery.versions)
            derived.dropped = deriving.dropped(changes, derived.rules) if self._clean_runs.first.status else []
        if self._command.again:
            depth = self._planned.workspace.settings.depth
            derived.endings, varying = find_endings(changes, derived.rules, depth)
            if not derived.rules and all(derived.endings.statuses) and not self._has_check:
                raise self._nothing_to_judge()
            # A second run may repair what the first left broken, so most rules are replaced by a check of how the
            # second run ends.
            derived.mendable = [rule for rule in derived.rules if isinstance(rule, Whole) and not rule.aside]
            derived.rules = [rule for rule in derived.rules if _applies_with_again(rule, varying)]
        return derived

    def _make_rule_check(self) -> RuleCheck:
        """Return the check that applies the rules to each state.

        A state that comes from another run of the command gets looser rules, because each run may write other bytes.
        """
        changes, rules, endings = self._changes, self._derived.rules, self._derived.endings
        check = RuleCheck(self._clean_runs.steps, Rulebook(Demands(rules, endings)))
        if endings:  # The first run's contents say nothing about what the second run may leave.
            repositories: list[AnyRule] = [rule for rule in rules if isinstance(rule, Repository)]
            check.of_second_crashes = Rulebook(Demands(repositories, structs.replace(endings, moves=[])))
        if reruns := [trial for trial in self._planned.of_all_shards if trial.rerun]:
            eased = deriving.for_other_runs(rules, changes)
            promised = [] if self._has_check or self._clean_runs.first.status else deriving.on_success(changes)
            lenient, strict = Rulebook(Demands(eased, endings)), Rulebook(Demands(eased + promised, endings))
            for trial in reruns:
                claims_success = trial.fault is DiskFull and status_of(trial.source) == 0
                book = strict if claims_success else lenient
                renamed = deriving.as_named_in(trial.state.image, book.demands.rules, changes)
                is_same = renamed == book.demands.rules
                check.use_after(trial.source.past, book if is_same else Rulebook(Demands(renamed, endings)))
        elif not rules and not endings:
            raise self._nothing_to_judge()
        return check

    def _nothing_to_judge(self) -> Unknown:
        return self._advice.nothing_to_judge(self._clean_runs.work, self._changes.end)

    def write_up(self, finding: Finding, confirmed: Confirmed, number: int) -> Finding:
        """Save the rules beside the saved state, and write a letter about the finding to the program's maintainer."""
        clean_runs, command, evidence = self._clean_runs, self._command, self._context.evidence
        trial, lost = confirmed.trial, confirmed.failures[0].message
        if self._rule_check and finding.case:
            book = self._rule_check.rulebook(trial.source.past)
            book.save(Path(finding.case))
            with clean_runs.looking_at(trial.state.image) as files:
                lost = book.headline(files) or lost
            if others := self._damaged_elsewhere(book, confirmed):
                note = f"in other states it damages {named(others, MOST_NAMED)}"
                finding = structs.replace(finding, notes=[*finding.notes, note])
        error = confirmed.failures[0].actual
        # The failure already shows the error. The last lines of output would only add its stack trace.
        if error and command.again and not self._has_check:
            finding = structs.replace(finding, last_lines=[])
        if confirmed.cause.pattern is patterns.NO_CRASH:
            finding = structs.replace(finding, title="the files are wrong even with no crash")
        has_crash = confirmed.cause.pattern is not patterns.NO_CRASH
        steps = reproduction(trial, replace(clean_runs, recovery=self.recovery), command, has_crash=has_crash)
        invocation, torn = self._advice.command_line(), trial.state.torn
        text = Letter(finding, lost, error, command, self._version, steps, invocation, torn).text()
        path = evidence.attach("report", f"Finding {number}: to send to the maintainer", f"finding-{number}.md")
        path.write_text(evidence.masker().text(text), encoding="utf-8")
        return structs.replace(finding, report=str(path))

    @cached_property
    def _version(self) -> str | None:
        return version_of(self._clean_runs) if self._command.letter else None

    def _damaged_elsewhere(self, book: Rulebook, confirmed: Confirmed) -> list[str]:
        """Return the files that are whole in the confirmed state, but damaged in other states of the same cause."""
        rules: list[AnyRule] = list(filter(_needs_only_an_image, book.demands.rules))
        plain, trials = Rulebook(Demands(rules)), [confirmed.trial, *confirmed.cause.trials]
        shown, *rest = (set(plain.damaged(StateFiles(self._context, each.state.image))) for each in trials)
        others = set().union(*rest) - shown
        return list(dict.fromkeys(rule.path for rule in rules if rule.path in others))

    def doubt_about_failures(self) -> Unknown | None:
        """Check that a run with no crash still ends as the clean runs did, if the sweep has `--again`.

        A file that holds the minute or the date can agree in all four clean runs, and then differ in every later run.
        """
        if not self._derived.endings:
            return None
        clean_runs, past = self._clean_runs, self._clean_runs.work.past
        only_again = RuleCheck(clean_runs.steps, Rulebook(Demands([], self._derived.endings)))
        outcome = replace(self.recovery, steps=[], final_check=only_again).run(clean_runs.start, past, past.setup_end)
        if outcome.verdict is Verdict.PASS:
            return None
        return Unknown(f"--again needs clean runs that end alike, and with no crash: {outcome.failures[0].message}")

    def remarks_on_pass(self) -> list[str]:
        changes, rules, status = self._changes, self._derived.rules, self._clean_runs.first.status
        if not (rules or self._has_check or self._command.again):
            raise self._nothing_to_judge()
        if dropped := self._derived.dropped:
            raise Unknown(
                f"the command exits with status {status}, and {named(dropped)} is gone with no "
                "successor, even with no crash; if it is meant to go, name it with --ignore"
            )
        found = [f"the command exits with status {status}"] if status else []
        if self._command.lent:
            names = some([str(path.relative_to(self._advice.source)) for path in self._command.lent])
            found.append(f"{names}, too large to copy, was linked and not judged")
        found += remarks.on_tmpdir(changes)
        watched = {path for rule in rules for path in rule.watched()}
        if endings := self._derived.endings:
            if followed := [path for path in endings.followed if is_file_in(changes.end, path)]:
                found.append(f"the bytes of {named(followed)} cannot be compared, so the second run judged them")
            book = Rulebook(Demands([*filter(_needs_only_an_image, self._derived.mendable)]))
            if mended := {path for image in self._states for path in book.damaged(StateFiles(self._context, image))}:
                found.append(
                    f"a crash can damage {named(sorted(mended))}, and it stays damaged until the command runs again"
                )
        elif self._rule_check:
            if made := remarks.unjudged(changes, rules):
                found.append(f"it made {named(made, 5)}, which nothing judged")
            found += remarks.on_files_apart(changes, rules, self._states)
            found += remarks.on_leftovers(changes, rules, self._states)
            at_home = sorted(path for path in changes.everywhere if path.startswith("home/"))
            if at_home := [path for path in at_home if is_file_in(changes.end, path) and path not in watched]:
                found.append(f"it wrote {named(at_home, 2)}, which nothing judged (see --home)")
        rerun = rules if self._rule_check and self._rule_check.of_other_runs else []
        if loose := [rule.path for rule in rerun if isinstance(rule, Whole) and changes.varies(rule.path)]:
            found.append(f"no two runs write the same {named(loose)}, so after an error only its length counted")
        if loose := [rule.path for rule in rerun if isinstance(rule, Database) and changes.varies(rule.path)]:
            found.append(f"no two runs write the same {named(loose)}, so after an error only its old rows counted")
        return found


def _needs_only_an_image(rule: AnyRule) -> bool:
    """Return whether the rule can be checked on a state that has not been restored to the disk."""
    return isinstance(rule, Whole) and not (rule.begins or rule.shape)


def _applies_with_again(rule: AnyRule, varying: set[str]) -> bool:
    """Return whether the rule is still checked with `--again`, because the second run cannot show that it holds."""
    is_wrecked = isinstance(rule, Whole) and bool(rule.aside)
    return is_wrecked or isinstance(rule, Repository) or (isinstance(rule, Database) and rule.path in varying)
