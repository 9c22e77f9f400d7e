"""Applies a command's rules to one state, in a sweep or in a replay."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.data.again import Endings
from harness.data.grouping import grouped
from harness.data.proof import Loss, listed, worst
from harness.data.rules import AnyRule, Done
from harness.errors import Misuse
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.transcript import last_error
from harness.signals import shell_status
from harness.steps.base import Step
from harness.steps.sequence import perform, recording
from harness.sweep.command.clean_runs import answer_of
from harness.sweep.command.files import StateFiles
from harness.sweep.disk.restoring import Restorer
from harness.sweep.model.image import Image
from harness.sweep.record.past import Past
from harness.syntax.forms import Spec

RULES = "rules.json"
_ASK_THE_PROGRAM = "only the program can tell whether that is damage, so add --again or --check"
_ENDS_OTHERWISE = "the second run of the command does not end as a clean run does:"
_ASK_FOR_A_CHECK = "that proves no loss, so add a --check that reads the data"


class Demands(Struct):
    """Holds every requirement for a state. It is saved as `rules.json`, beside the state's `case.json`."""

    rules: list[AnyRule]
    again: Endings | None = None


class Rulebook:
    """Checks states against rules. For each new state, only the rules whose files have changed are checked again."""

    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self._watching = grouped((path, number) for number, rule in enumerate(demands.rules) for path in rule.watched())
        self._image: Image | None = None
        self._faults: dict[int, Loss] = {}

    def losses(self, files: StateFiles) -> dict[int, Loss]:
        """Return the loss for each rule that the files break, by the rule's index."""
        rules, last, self._image = self.demands.rules, self._image, None
        due = set(range(len(rules)))
        if last and files.image and last.paths is files.image.paths:
            due = {number for path in last.changed(files.image) for number in self._watching.get(path, ())}
        for number in due:
            self._faults.pop(number, None)
            if fault := rules[number].loss(files):
                self._faults[number] = fault
        self._image = files.image
        return dict(sorted(self._faults.items()))

    def require(self, files: StateFiles) -> None:
        """Raise FAIL if the files prove a loss. Raise UNKNOWN if a rule is broken but no loss is proved."""
        if told := self._worst_losses(files):
            groups = itertools.groupby(told, lambda each: each[0].lead)
            text = "; ".join(lead + listed([loss for _, loss in group]) for lead, group in groups)
            has_said_so = any(isinstance(rule, Done) for rule, _ in told)
            raise Loss(text + ("" if has_said_so else self._false_success()), told[0][1].is_proved).problem(
                _ASK_THE_PROGRAM, of=self._faults.values()
            )

    def headline(self, files: StateFiles) -> str:
        """Say in few words which losses the files prove, or return "" if they prove none."""
        proved = listed(loss for _, loss in self._worst_losses(files) if loss.is_proved)
        return proved and proved + self._false_success()

    def _worst_losses(self, files: StateFiles) -> list[tuple[AnyRule, Loss]]:
        """Return the proved losses, or else the unproved ones, each with its rule.

        A broken `Done` rule is left out if another loss already names its file.
        """
        losses = [(self.demands.rules[number], loss) for number, loss in self.losses(files).items()]
        shown = set(worst(loss for _, loss in losses))
        losses = [(rule, loss) for rule, loss in losses if loss in shown]
        told = {path for rule, _ in losses if not isinstance(rule, Done) for path in rule.watched()}
        return [(rule, loss) for rule, loss in losses if not (isinstance(rule, Done) and rule.path in told)]

    def _false_success(self) -> str:
        """Return a clause for the message if the last checked state broke a `Done` rule, and otherwise "".

        Such a rule is broken when the command exited with status 0 without having made its changes.
        """
        is_untrue = any(isinstance(self.demands.rules[number], Done) for number in self._faults)
        return ", yet the command exited with status 0" if is_untrue else ""

    def damaged(self, files: StateFiles) -> list[str]:
        """Return the paths of the rules whose loss is proved."""
        return [self.demands.rules[number].path for number, loss in self.losses(files).items() if loss.is_proved]

    def save(self, folder: Path) -> None:
        # msgspec's encoder would reject a file name that is not valid UTF-8.
        (folder / RULES).write_text(json.dumps(msgspec.to_builtins(self.demands)) + "\n")


@dataclass
class RuleCheck:
    """The last step of a command's recovery: it checks the rules, and with `--again` runs the command once more."""

    work: Sequence[Spec[Step]]
    usual: Rulebook
    of_other_runs: dict[Path, Rulebook] = field(default_factory=dict)
    """The rules for states that a further run of the command left, by the path of that run's journal."""
    of_second_crashes: Rulebook | None = None
    """The rules for states that a crash of the second run left, with `--depth 2`."""

    @classmethod
    def saved_in(cls, folder: Path, work: Sequence[Spec[Step]]) -> "RuleCheck | None":
        if not (file := folder / RULES).exists():
            return None
        try:
            return cls(work, Rulebook(msgspec.convert(json.loads(file.read_text(encoding="utf-8-sig")), Demands)))
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise Misuse(f"the saved state is damaged: {file}: {error}") from None

    def rulebook(self, past: Past) -> Rulebook:
        if self.of_second_crashes and len(past.ran) > 1:
            return self.of_second_crashes
        return self.of_other_runs.get(past.journals[-1][0], self.usual)

    def use_after(self, past: Past, book: Rulebook) -> None:
        self.of_other_runs[past.journals[-1][0]] = book

    def __call__(self, context: RunContext, restorer: Restorer, past: Past) -> None:
        book, record = self.rulebook(past), StepResult(title="judge the files")
        context.evidence.result.steps.append(record)
        context.clock.begin_step(None)
        context.coverage.unjudged_crash = None
        try:
            with recording(record, self.work[0].node.place, context):
                book.require(StateFiles(context, restorer.image))
                if book.demands.again:
                    self._again(book.demands.again, context, restorer, record)
        finally:
            context.evidence.progress.step_finished(record)

    def _again(self, endings: Endings, context: RunContext, restorer: Restorer, record: StepResult) -> None:
        record.title = "run it again"
        crashed = endings.before(StateFiles(context, None))
        perform(self.work, context, record.steps)
        second = context.processes.all[-1]
        assert second.child.status is not None
        status = shell_status(second.child.status)
        context.processes.kill_all()
        context.clock.begin_step(None)
        disturbed = restorer.disturbed()
        files = StateFiles(context, None if disturbed is None else restorer.image, frozenset(disturbed or ()))
        still = worst(endings.still_lost(crashed, files))
        others = worst(endings.differences(status, answer_of(context) if endings.answers else "", crashed, files))
        if not (losses := still if still and still[0] in worst(still + others) else others):
            return
        lead = "even after a second run," if losses is still else _ENDS_OTHERWISE
        error = last_error(context, {second.source}) if status not in endings.statuses else None
        raise Loss(f"{lead} {listed(losses)}", losses[0].is_proved).problem(_ASK_FOR_A_CHECK, error, still + others)
