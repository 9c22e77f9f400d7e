"""Applies a command's rules to one state, in a sweep or in a replay."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.errors import Failed, Misuse
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.signals import shell_status
from harness.steps.base import Step
from harness.steps.sequence import perform, recording
from harness.sweep.command.again import Endings
from harness.sweep.command.files import Files
from harness.sweep.command.rules import AnyRule, Done
from harness.sweep.disk.restoring import Restorer
from harness.sweep.model.image import Image
from harness.sweep.record.past import Past
from harness.syntax.forms import Spec

RULES = "rules.json"
MOST_NAMED = 20
"""The most files that one message names, so that it stays readable."""


class Demands(Struct):
    """All that a state must meet. This is saved as `rules.json`, beside the state's `case.json`."""

    rules: list[AnyRule]
    again: Endings | None = None


class Rulebook:
    """Checks states against rules. For each new state, only the rules whose files have changed are checked again."""

    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self._watching: dict[str, list[int]] = defaultdict(list)
        for number, rule in enumerate(demands.rules):
            for path in rule.watched():
                self._watching[path].append(number)
        self._image: Image | None = None
        self._faults: dict[int, str] = {}

    def broken(self, files: Files) -> list[str]:
        """Return messages that say which rules the files break."""
        rules, last, self._image = self.demands.rules, self._image, None
        due = set(range(len(rules)))
        if last and files.image and last.paths is files.image.paths:
            due = {number for path in last.changed(files.image) for number in self._watching.get(path, ())}
        for number in due:
            self._faults.pop(number, None)
            if fault := rules[number].fault(files):
                self._faults[number] = fault
        self._image = files.image
        said = {fault for number, fault in self._faults.items() if not isinstance(rules[number], Done)}
        news = [each for each in self._faults.items() if not (isinstance(rules[each[0]], Done) and each[1] in said)]
        groups = itertools.groupby(sorted(news), lambda each: rules[each[0]].lead)
        return [lead + _listed([fault for _, fault in group]) for lead, group in groups]

    def damaged(self, files: Files) -> list[str]:
        """Return the paths of the rules that the files break."""
        self.broken(files)
        return [self.demands.rules[number].path for number in self._faults]

    def save(self, folder: Path) -> None:
        # msgspec's encoder would reject a file name that is not valid UTF-8.
        (folder / RULES).write_text(json.dumps(msgspec.to_builtins(self.demands)) + "\n")


def _listed(faults: list[str]) -> str:
    more = f" and {len(faults) - MOST_NAMED:,} more" if len(faults) > MOST_NAMED else ""
    return ", ".join(faults[:MOST_NAMED]) + more


@dataclass
class RuleCheck:
    """The last step of a command's recovery: it checks the rules, and with `--again` runs the command once more."""

    work: Sequence[Spec[Step]]
    usual: Rulebook
    of_other_runs: dict[Path, Rulebook] = field(default_factory=dict)
    """The rules for states that a further run of the command left, by the path of that run's journal."""

    @classmethod
    def saved_in(cls, folder: Path, work: Sequence[Spec[Step]]) -> "RuleCheck | None":
        if not (file := folder / RULES).exists():
            return None
        try:
            return cls(work, Rulebook(msgspec.convert(json.loads(file.read_text(encoding="utf-8-sig")), Demands)))
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise Misuse(f"the saved state is damaged: {file}: {error}") from None

    def rulebook(self, past: Past) -> Rulebook:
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
                if broken := book.broken(Files(context, restorer.image)):
                    raise Failed("; ".join(broken))
                if book.demands.again:
                    self._again(book.demands.again, context, restorer, record)
        finally:
            context.evidence.progress.step_finished(record)

    def _again(self, endings: Endings, context: RunContext, restorer: Restorer, record: StepResult) -> None:
        record.title = "run it again"
        logs = {log.path: Files(context, None).read(log.path) for log in endings.logs}
        lost = [move for move in endings.moves if move.fault(Files(context, None))]
        context.clock.outer_limit = time.monotonic() + endings.patience, endings.patience
        try:
            perform(self.work, context, record.steps)
        finally:
            context.clock.outer_limit = None
        status = context.processes.all[-1].child.status
        assert status is not None
        context.processes.kill_all()
        context.clock.begin_step(None)
        disturbed = restorer.disturbed()
        files = Files(context, None if disturbed is None else restorer.image, frozenset(disturbed or ()))
        if still := [fault for move in lost if (fault := move.fault(files))]:
            raise Failed(f"even after a second run, {_listed(still)}")
        if faults := endings.faults(shell_status(status), logs, files):
            raise Failed(f"the second run of the command does not end as a clean run does: {_listed(faults)}")
