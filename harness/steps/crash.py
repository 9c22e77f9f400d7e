"""Defines the steps that kill, stop and resume the app's processes."""

import time

from harness.errors import Unknown
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role, Started
from harness.runtime.safe_ending import spare_real_files
from harness.signals import Signal
from harness.steps.sequence import wait_until
from harness.steps.targets import CHROMIUM_PARTS, PART, Targeted
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import SIGNAL
from harness.syntax.reading import choice
from harness.units import show_duration
from harness.wording import plural, some

_SANDBOX_HINT = "; a renderer in Chromium's sandbox may outlive any signal but SIGKILL, so try reason: crashed"
Victims = dict[Started, list[int]]


def _waits_only_for_chromium(kind: str) -> Ignored:
    why = "this step waits only to find `renderer` or `gpu`; remove `timeout`"
    return Ignored("timeout", when=lambda step: step.part not in CHROMIUM_PARTS, depends_on=kind, why=why)


def _count(victims: Victims) -> str:
    return plural(sum(map(len, victims.values())), "process", "processes")


class Crash(Targeted):
    """Sends SIGKILL to every process of the app, so that none can clean up. An argument selects a part of the app."""

    crash = argument(PART, "all")
    signal = option(
        SIGNAL, "The signal to send. The processes must die of it within the timeout. Default: SIGKILL.", Signal.SIGKILL
    )
    reason = option(
        choice("crashed", "oom", "killed"),
        "How a renderer dies. `crashed`, the default, is a fatal trap; `oom` runs it out of memory; `killed` sends "
        "`signal`.",
    )

    ignores = (
        Ignored("reason", when=lambda step: step.part != "renderer", why="`reason` goes only with `crash: renderer`"),
        Ignored(
            "signal",
            when=lambda step: step.reason in ("crashed", "oom"),
            why="this `reason` sends no signal; remove `signal`, or use `reason: killed`",
        ),
    )

    def perform(self, context: RunContext, record: StepResult) -> None:
        if self.part == "renderer":
            self._crash_renderers(context, record)
        else:
            self._record_crash(context, *self._send_signal(context, record))

    def _record_crash(self, context: RunContext, text: str, moment: float) -> None:
        context.evidence.event("crash", text, moment)
        context.coverage.unjudged_crash, context.coverage.relaunch = self.place, None
        context.output.crash_position = context.output.end()
        context.snapshots.take("crash", list_files=True)

    def _crash_renderers(self, context: RunContext, record: StepResult) -> None:
        """Crash the renderers, and wait until Chromium has noticed each death, so that no later check sees the old
        page.
        """
        if not context.processes.living(Role.APP):
            raise self.nothing_there()
        drivers = [each for each in context.observers.of(Windows).drivers(self.window) if not each.window.crashed]
        if not drivers:
            raise self.nothing_there()
        try:
            answers = [driver.prepare_for_crash() for driver in drivers]
            began = moment = time.monotonic()
            if self.reason == "killed" or "signal" in vars(self) or not (self.reason or drivers[0].can_start_crash):
                _, moment = self._send_signal(context, record)
            else:
                spare_real_files(context.processes.living(Role.APP), context.sandbox, context.evidence.result)
                for driver, has_answered in zip(drivers, answers, strict=True):
                    driver.start_crash(out_of_memory=self.reason == "oom", answers=has_answered)
            if not wait_until(context, lambda: all(e.window.crashed_at > began or e.window.closed for e in drivers)):
                lived = show_duration(context.clock.step_timeout)
                raise Unknown(f"there was no crash: the renderer lived on for {lived}")
        finally:
            for driver in drivers:
                driver.window.is_about_to_crash = False
        record.detail = f"{record.detail or self.reason or 'crashed'}: {some([str(each.window) for each in drivers])}"
        self._record_crash(context, f"renderer {record.detail}", moment)

    def _send_signal(self, context: RunContext, record: StepResult) -> tuple[str, float]:
        """Signal the chosen processes. Return a description of what was done, and the time of the crash."""
        targets = self.targets(context)
        # Every launch is stopped before any is killed, so that none can react to the death of another.
        victims = {each: alive for each, pids in targets.items() if (alive := each.child.halt(pids))}
        moment = time.monotonic()
        if not victims:
            raise self.nothing_there()
        owners = list(victims) if self.from_ else context.processes.living(Role.APP)
        spare_real_files(owners, context.sandbox, context.evidence.result)
        for each, pids in victims.items():
            if each.main_pattern or len(pids) > 1:
                each.follow_main()
            each.asked |= each.main_pid in pids
            if self.signal == Signal.SIGKILL:
                each.child.kill(targets[each])
            else:
                each.child.signal(self.signal, pids)
                each.child.signal(Signal.SIGCONT, pids)
        if self.signal != Signal.SIGKILL and not wait_until(context, lambda: _are_dead(victims)):
            survived = (
                f"there was no crash: {self.signal.name} was survived for {show_duration(context.clock.step_timeout)}"
            )
            raise Unknown(survived + (_SANDBOX_HINT if self.part == "renderer" else ""))
        record.detail = f"{self.signal.name} to {_count(victims)}"
        return record.detail, moment


def _are_dead(victims: Victims) -> bool:
    return all(set(pids).isdisjoint(each.child.members()) for each, pids in victims.items())


class Freeze(Targeted):
    """Stops the app with SIGSTOP, to imitate a hang. To imitate a sleeping computer, use `suspend`."""

    ignores = (_waits_only_for_chromium("freeze"),)

    freeze = argument(PART, "all")

    def perform(self, context: RunContext, record: StepResult) -> None:
        victims = {each: each.child.halt(pids) for each, pids in self.targets(context).items()}
        if not any(victims.values()):
            raise self.nothing_there()
        record.detail = _count(victims)
        context.evidence.event("freeze", record.detail)


class Thaw(Targeted):
    """Resumes the app with SIGCONT after a `freeze`."""

    ignores = (_waits_only_for_chromium("thaw"),)

    thaw = argument(PART, "all")

    def perform(self, context: RunContext, record: StepResult) -> None:
        woken = {each: each.child.signal(Signal.SIGCONT, pids) for each, pids in self.targets(context).items()}
        if not any(woken.values()):
            raise self.nothing_there()
        record.detail = _count(woken)
        context.evidence.event("thaw", record.detail)
