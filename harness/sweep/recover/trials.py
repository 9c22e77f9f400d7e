"""Defines a trial: one crash state, the recording that it came from, and the outcome of its recovery."""

from dataclasses import dataclass

from harness.record.run import Failure
from harness.record.verdict import Verdict
from harness.sweep.faults.base import Fault, fault_named
from harness.sweep.model.classes import StateClass
from harness.sweep.model.history import State, Survey
from harness.sweep.model.operations import Operation
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Outcome
from harness.wording import plural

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
    """The state whose recovery was crashed to give this one. It is set only with `depth: 2`."""
    rerun: Recording | None = None
    """The further run of the work that ended in this state, for a fault that needs one."""
    outcome: Outcome | None = None
    locks: tuple[str, ...] = ()
    """The files that hold a pid which an unrelated process has taken. The same state passed with the pid free."""
    state_class: StateClass = StateClass()  # noqa: RUF009
    turn: int = 0
    """The state's rank within its class. A sample must include all states of turn 0, and then takes higher turns."""
    is_repeat: bool = False
    """Whether the rerun of the work for this state ended exactly as another did, so the state need not be tried."""

    @property
    def pattern(self) -> Pattern | None:
        """Return the kind of bug that a failure in this state must be, or None if several kinds are possible."""
        return REUSED_PID if self.locks else self.fault.pattern

    @property
    def fault(self) -> type[Fault]:
        return fault_named(self.state.fault)

    @property
    def verdict(self) -> Verdict | None:
        return self.outcome.verdict if self.outcome else None

    @property
    def failures(self) -> list[Failure]:
        """Return the failures that are held against the app in this state. Each says when the fault struck."""
        found = self.outcome.failures if self.outcome else []
        return [
            each.followed_by(f"[{self.state.fault}, {self.moment}]") for each in found if each.verdict is Verdict.FAIL
        ]

    @property
    def line(self) -> int | None:
        return self.outcome.line if self.outcome else None

    @property
    def source(self) -> Recording:
        """Return the run whose output and processes the recovery inherits."""
        return self.rerun or self.recording

    @property
    def operation(self) -> Operation | None:
        """Return the operation that the fault cut short or refused, or else the last one before the crash."""
        state, operations = self.state, self.recording.history.operations
        if state.torn or not self.fault.is_modelled:
            return operations[state.point]
        index = self.survey.change_before(state.point)
        return None if index is None else operations[index]

    def is_incidental(self, operation: Operation) -> bool:
        """Return whether the operation changes only Chromium's internal files, while this state concerns others."""
        is_housekeeping = self.recording.history.chromium.housekeeping_of(operation.subject)
        return bool(is_housekeeping) and not self.state_class.is_housekeeping

    @property
    def moment(self) -> str:
        """Say when the fault struck, for example `after rename a to b`."""
        return self._when("after ")

    @property
    def last_change(self) -> str:
        """Say the same as `moment`, without a leading `after`. A report lists the states by this."""
        return self._when("")

    def _last_relevant_change(self) -> Operation | None:
        index, operations = self.survey.change_before(self.state.point), self.recording.history.operations
        while index is not None and self.is_incidental(operations[index]):
            index = self.survey.change_before(index)
        return None if index is None else operations[index]

    def _when(self, lead: str) -> str:
        if not self.fault.is_modelled and self.operation:
            moment = self.fault.moment(self.state, self.operation)
        elif self.state.torn:
            moment = f"{plural(self.state.torn, 'byte')} into {self.operation}"
        elif last := self._last_relevant_change():
            moment = f"after {last}" if self.after else f"{lead}{last}"
        else:
            moment = "before the first change"
        moment += ", and a stranger has the pid" if self.locks else ""
        return f"{self.after._when(lead)}, and in the recovery {moment}" if self.after else moment
