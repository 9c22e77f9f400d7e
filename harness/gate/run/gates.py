"""Defines the gates that run the app. Each gate holds a few steps of an ordinary scenario.

Starting an app is slow, so the gates run one after another in one scenario, and share their starts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.gate.run.app import SETTINGS_FILES, AppUnderTest, StepKeys
from harness.record.run import StepResult
from harness.units import show_duration

LIMITS = {
    "start_within": "30s",
    "steady_for": "5s",
    "quit_within": "10s",
    "orphans_within": "5s",
    "recover_within": "3s",
}
"""The time limits that `docs/gate.md` documents. They are scenario variables, so `--var` changes them."""
NAMES = (
    *("starts", "steady", "page-errors", "self-contained", "quit", "relaunch", "orphans"),
    *("empty-settings", "renderer-crash"),
)
QUIT = {"quit": "SIGTERM", "timeout": "$quit_within"}


@dataclass(frozen=True)
class RunningGate:
    """One claim about the running app, and the steps that test it."""

    name: str
    claim: str
    steps: Sequence[StepKeys]
    evidence: str
    """The template for the text of a pass. `describe_pass` lists its fields."""
    preparation: Sequence[StepKeys] = ()
    """Steps that come before `steps` and only create the situation to test, such as a crashed renderer."""
    occasion: str = ""
    """Words that go in front of a failure's message, to say in which situation the app failed."""
    needs_stopped_app: bool = False
    """The gate begins while the app is not running. Every other gate begins while the app is up."""
    ends_app: bool = False
    vital: bool = False
    """If this gate does not pass, the later gates are not run, because they would fail for the same reason."""
    advisory: bool = False
    """The gate counts towards the verdict only with `--strict`."""
    is_repeat: bool = False
    """The gate repeats an earlier gate of the same name, to check what the app has done since the earlier one."""

    def describe_pass(self, records: Sequence[StepResult], app: AppUnderTest) -> str:
        """Fill in the `evidence` template from the records of the gate's preparation and steps.

        `start` is the time that the app took to come up, `took` is the time of the last step, and `all_took` is the
        time of all the steps. `said` is what the first step reported.
        """
        waits = len(app.start_steps) - 1
        timed = {"took": records[-1:], "all_took": records, "start": records[-waits:]}
        return self.evidence.format(
            said=records[0].detail or "".join(check.detail for check in records[0].steps),
            **{name: show_duration(sum(step.seconds for step in steps)) for name, steps in timed.items()},
        )


def gates_for(app: AppUnderTest) -> list[RunningGate]:
    """Return the gates that apply to this kind of app, in the order in which they run."""
    up, start = app.up_word, app.start_steps
    is_contained = {"expect": {"self_contained": "$build", **({"allow": app.allowed} if app.allowed else {})}}
    starts = RunningGate(
        "starts",
        f"the app is soon {up}",
        start,
        f"{'ready, and exited with 0' if app.is_tool else up} after {{start}}",
        needs_stopped_app=True,
        vital=True,
    )
    steady = RunningGate(
        "steady",
        "the app stays up; some apps hang after a few seconds",
        [{"watch": app.still_up, "for": "$steady_for"}],
        f"{'GREEN' if app.has_window else 'up'} for {{took}}, {{said}}",
        vital=True,
    )
    contained = RunningGate(
        "self-contained", "the app loads no code from outside itself and the system", [is_contained], "{said}"
    )
    quits = RunningGate("quit", "the app quits in time", [QUIT], "all gone {took} after SIGTERM", ends_app=True)
    relaunch = RunningGate(
        "relaunch",
        "after SIGKILL the app starts again on the same profile",
        ["crash", *start],
        f"{{said}}, then {up} after {{start}}",
        occasion="started again after SIGKILL",
    )
    still_contained = RunningGate(
        "self-contained", "that also held while the app quit and recovered", [is_contained], "{said}", is_repeat=True
    )
    orphans = RunningGate(
        "orphans",
        "killing only the main process leaves no other process behind",
        [{"crash": "main"}, {"wait": {"processes": 0}, "timeout": "$orphans_within"}],
        "all gone {took} after its main process",
        occasion="with its main process killed",
        ends_app=True,
    )
    damage = {"damage": app.settings, **({"any": True} if len(app.settings) > 1 else {})}
    # Each glob from `--settings` must match a file, so each glob gets its own `damage` step.
    first_damage = [damage] if app.settings == SETTINGS_FILES else [{"damage": glob} for glob in app.settings]
    # The settings are zeroed before they are emptied. The app might leave an emptied file empty, and then there would
    # be no bytes to overwrite with zeros.
    zeroed_settings = RunningGate(
        "empty-settings",
        "the app starts after a power cut has left its settings full of zeros",
        start,
        f"{up} after zeroing {{said}}",
        preparation=[{**each, "how": "zero"} for each in first_damage],
        occasion="with its settings full of zeros",
        needs_stopped_app=True,
        advisory=True,
    )
    empty_settings = RunningGate(
        "empty-settings",
        "the app starts after a crash has left its settings empty",
        start,
        f"{up} after zeroing and after emptying {{said}}",
        preparation=[{**damage, "how": "empty"}],
        occasion="with its settings emptied",
        needs_stopped_app=True,
        advisory=True,
        is_repeat=True,
    )
    renderer_crash = RunningGate(
        "renderer-crash",
        "the app brings back a window whose renderer crashed",
        [{"wait": {"not": {"screen": "renderer-crashed"}}, "timeout": "$recover_within"}, start[-1]],
        "GREEN again after {all_took}",
        preparation=[{"crash": "renderer"}],
        occasion="it did not recover",
        advisory=True,
    )
    if app.is_tool:
        return [starts, contained, zeroed_settings, empty_settings]
    gates = [starts, steady, contained, quits, relaunch, still_contained]
    gates += [*([] if app.has_bootloader else [orphans]), zeroed_settings, empty_settings]
    return [*gates, renderer_crash] if app.takes_switches and app.has_window else gates


def with_lead_ins(
    gates: Sequence[RunningGate], app: AppUnderTest, *, is_up: bool
) -> Iterator[tuple[RunningGate, Sequence[StepKeys]]]:
    """Yield each gate with its lead-in: the steps, if any, that start or stop the app as that gate needs.

    `is_up` says whether the app is running before the first gate.
    """
    for gate in gates:
        if gate.needs_stopped_app:
            yield gate, [QUIT] if is_up and not app.is_tool else []
        else:
            yield gate, [] if is_up else app.start_steps
        is_up = not gate.ends_app
