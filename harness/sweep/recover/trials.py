"""A state, where it came from, and how its recovery went."""

import itertools
import random
import re
from collections import defaultdict
from dataclasses import dataclass

from harness.record.verdict import Verdict
from harness.sweep.faults.base import Fault, fault_named
from harness.sweep.model.history import State, Survey
from harness.sweep.model.operations import Operation
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Outcome
from harness.units import plural

_VARYING = re.compile(r"[0-9a-fA-F]{6,}|\d+|(?<=/)[0-9a-f]{2}(?=/|$)|(?<=[._-])[A-Za-z0-9]{6}$|(?<=tmp)\w+")


def shape(text: str) -> str:
    """Without its numbers, hashes and random parts."""
    return _VARYING.sub("#", text)


@dataclass(eq=False)
class Trial:
    recording: Recording
    survey: Survey
    state: State
    after: "Trial | None" = None
    """At depth 2: the state whose recovery this one interrupts."""
    rerun: Recording | None = None
    """Where the work ran again: the run that left the state, which is then the end of that run."""
    outcome: Outcome | None = None

    @property
    def fault(self) -> type[Fault]:
        return fault_named(self.state.fault)

    @property
    def verdict(self) -> Verdict | None:
        return self.outcome.verdict if self.outcome else None

    @property
    def line(self) -> int | None:
        return self.outcome.line if self.outcome else None

    @property
    def source(self) -> Recording:
        return self.rerun or self.recording

    @property
    def operation(self) -> Operation | None:
        """The one that was cut short or refused, or else the last one made."""
        state, operations = self.state, self.recording.history.operations
        if state.torn or not self.fault.is_modelled:
            return operations[state.point]
        index = self.survey.change_before(state.point)
        return None if index is None else operations[index]

    @property
    def moment(self) -> str:
        if not self.fault.is_modelled:
            moment = f"from {self.operation} on"
        elif self.state.torn:
            moment = f"{plural(self.state.torn, 'byte')} into {self.operation}"
        else:
            moment = f"after {self.operation}" if self.operation else "before the first change"
        return f"{self.after.moment}, and in the recovery {moment}" if self.after else moment


def sample(trials: list[Trial], limit: int, draw: random.Random) -> list[Trial]:
    """The first, and one of each kind in turn, rare kinds first. The order is kept."""
    if len(trials) <= limit:
        return trials
    kinds: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials[1:]:
        state, operation = trial.state, trial.operation or Operation("")
        kinds[state.fault, state.has_losses, bool(state.torn), operation.kind, shape(operation.subject)].append(trial)
    by_operation: dict[str, int] = defaultdict(int)
    for group in kinds.values():
        draw.shuffle(group)
        by_operation[_kind(group[0])] += len(group)
    groups = sorted(
        draw.sample(list(kinds.values()), len(kinds)), key=lambda group: (by_operation[_kind(group[0])], len(group))
    )
    # Each kind of operation gets its turn before any gets a second, however many files it was done to.
    lanes = [_in_turn(list(same)) for _, same in itertools.groupby(groups, key=lambda group: _kind(group[0]))]
    chosen = {trials[0], *_in_turn(lanes)[: limit - 1]}
    return [trial for trial in trials if trial in chosen]


def _kind(trial: Trial) -> str:
    return trial.operation.kind if trial.operation else ""


def _in_turn(groups: list[list[Trial]]) -> list[Trial]:
    return [trial for turn in itertools.zip_longest(*groups) for trial in turn if trial]
