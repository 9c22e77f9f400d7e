"""A state, where it came from, and how its recovery went."""

import itertools
import random
from collections import defaultdict
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeVar

from harness.record.verdict import Verdict
from harness.sweep.faults.base import Fault, fault_named
from harness.sweep.model.history import Occasion, State, Survey
from harness.sweep.model.operations import Operation, shape
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Outcome
from harness.wording import plural

T = TypeVar("T")

REUSED_PID = Pattern(
    "the pid in {} is trusted, though after a restart it can be any process's",
    "hold flock or an fcntl lock on the file, which ends with the process; or store the boot id and the start time too",
)


@dataclass(eq=False, slots=True)
class Trial:
    recording: Recording
    survey: Survey
    state: State
    after: "Trial | None" = None
    """At depth 2: the state whose recovery this one interrupts."""
    rerun: Recording | None = None
    """Where the work ran again: the run that left the state, which is then the end of that run."""
    outcome: Outcome | None = None
    locks: tuple[str, ...] = ()
    """The paths that hold a pid which a stranger has by now. The state passed without that."""

    @property
    def pattern(self) -> Pattern | None:
        """The cause of its failure, if there can be only one."""
        return REUSED_PID if self.locks else self.fault.pattern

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
        if not self.fault.is_modelled and self.operation:
            moment = self.fault.moment(self.state, self.operation)
        elif self.state.torn:
            moment = f"{plural(self.state.torn, 'byte')} into {self.operation}"
        else:
            moment = f"after {self.operation}" if self.operation else "before the first change"
        moment += ", and a stranger has the pid" if self.locks else ""
        return f"{self.after.moment}, and in the recovery {moment}" if self.after else moment


def sample(trials: list[Trial], limit: int, draw: random.Random) -> list[Trial]:
    """The first; then those where bugs show, up to three quarters; then each kind in turn. The order is kept."""
    if len(trials) <= limit:
        return trials
    others = trials[1:]
    lanes = [_on(occasion, others, draw) for occasion in (Occasion.AFTER_OUTPUT, Occasion.BEFORE_SYNC)]
    urgent = list(dict.fromkeys(_in_turn(lanes)))[: (limit - 1) * 3 // 4 or limit - 1]
    taken = set(urgent)
    rest = _rare_first([trial for trial in others if trial not in taken], draw)
    chosen = {trials[0], *taken, *rest[: limit - 1 - len(taken)]}
    return [trial for trial in trials if trial in chosen]


def by_promise(trials: list[Trial], draw: random.Random) -> list[Trial]:
    """All of them, so that wherever they are cut off, those before make a sample. `first_of_each_fault` lead."""
    lanes = [_on(occasion, trials, draw) for occasion in (Occasion.AFTER_OUTPUT, Occasion.BEFORE_SYNC)]
    urgent = list(dict.fromkeys(_in_turn(lanes)))
    taken = set(urgent)
    rest = _rare_first([trial for trial in trials if trial not in taken], draw)
    ranked = _in_turn([urgent[::3], urgent[1::3], urgent[2::3], rest])
    # Those for which the work ran again are few, and were dear.
    ranked = _in_turn([[trial for trial in ranked if bool(trial.rerun) is ran_again] for ran_again in (False, True)])
    return list(dict.fromkeys([*trials[:1], *first_of_each_fault([*trials[:1], *ranked]), *ranked]))


def first_of_each_fault(trials: list[Trial]) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in trials:
        firsts.setdefault(trial.state.fault, trial)
    return list(firsts.values())


def first_after_each_kind_of_change(trials: list[Trial], most: int) -> list[Trial]:
    """Return the first state that follows each kind of operation on each file, up to `most` states."""
    firsts: dict[tuple[str, str], Trial] = {}
    for trial in itertools.takewhile(lambda _: len(firsts) < most, trials):
        operation = trial.operation or Operation("")
        firsts.setdefault((operation.kind, shape(operation.subject)), trial)
    return list(firsts.values())


def _on(occasion: Occasion, trials: list[Trial], draw: random.Random) -> list[Trial]:
    """Each such point in turn, and points that follow different operations before more of the same."""
    by_point: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.state.occasion & occasion:
            by_point[trial.recording, trial.state.point].append(trial)
    kinds: dict[object, list[list[Trial]]] = defaultdict(list)
    for group in draw.sample(list(by_point.values()), len(by_point)):
        draw.shuffle(group)
        if occasion is Occasion.AFTER_OUTPUT:  # a broken promise shows best where the most is lost
            group.sort(key=lambda trial: (not trial.state.loses_all, trial.state.has_losses))
        kinds[_kind(group[0]), shape((group[0].operation or Operation("")).subject)].append(group)
    return _in_turn(_in_turn(list(kinds.values())))


def _rare_first(trials: list[Trial], draw: random.Random) -> list[Trial]:
    kinds: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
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
    return _in_turn(lanes)


def _kind(trial: Trial) -> str:
    return trial.operation.kind if trial.operation else ""


def _in_turn(groups: list[list[T]]) -> list[T]:
    """The first of each, then the second of each, and so on."""
    turns = ((turn, item) for group in groups for turn, item in enumerate(group))
    return [item for _, item in sorted(turns, key=itemgetter(0))]
