"""Builds the scenario of the `draft` command, and tests whether a clean quit keeps a draft that a crash lost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cli.onboarding.command import move_secrets_to_environment, place
from harness.cli.onboarding.proposal import draft_steps
from harness.cli.onboarding.trial import try_out
from harness.cli.options import Options
from harness.errors import FailureCause, Misuse, Unknown
from harness.process import table
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.runner.loading.builder import as_yaml, build, step_lines
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import Settings
from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.screen.chromium import launching
from harness.steps.sequence import perform, wait_until
from harness.suite.selection import require_programs
from harness.syntax.variables import literal
from harness.wording import some

Keys = dict[str, Any]
_TIME_TO_QUIT = "10s"
"""How long the app gets to quit after we close its windows. We chose the value.

An app that takes longer is probably asking a question, such as whether to save.
"""


@dataclass(frozen=True)
class DraftRequest(Options):
    argv: Sequence[str]
    into: str | None
    text: str
    answer: str
    within: float
    timeout: float
    allow_write: Sequence[str]

    def validate(self) -> None:
        """Validate the scenario with a placeholder app, so that a bad `--text` is refused before any launch."""
        build(self.keys({"app": "app"}), Path("draft"))

    def keys(self, start: Keys, ending: object = "crash") -> Keys:
        """Return the scenario's top-level keys.

        `start` holds the keys that start the app (`app` and `setup`), and `ending` is the step that ends the app.
        """
        into = self.into and literal(self.into)
        steps = draft_steps(literal(self.text), into, self.within, literal(self.answer), ending)
        allowed = {"allow_write": list(map(literal, self.allow_write))} if self.allow_write else {}
        name = "the app gives a draft back after a crash"
        return {"name": name, **start, "timeout": f"{self.timeout:g}s", **allowed, "steps": steps}


def scenario_text(keys: Keys) -> str:
    lines = []
    for key, value in keys.items():
        if key in ("setup", "steps"):
            lines += [f"{key}:", *(line for step in value for line in step_lines(step))]
        elif isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {name}: {as_yaml(each)}" for name, each in value.items())]
        else:
            lines.append(f"{key}: {as_yaml(value)}")
    return "\n".join(lines) + "\n"


def describe_app(request: DraftRequest, say: Callable[[str], None]) -> Keys:
    """Return the scenario's keys `app` and `setup` for the user's command.

    If the command is a script or an interpreter, launch it first. That shows whether it starts Chromium, and how to
    pass Chromium's debugging switch through it.
    """
    argv = [launching.PRIVATE_PROFILE if launching.profile_in([each]) else each for each in request.argv]
    if profile := launching.profile_in(request.argv):
        say(f"The app gets a new profile in place of {profile}.")
    may_run_code = launching.takes_switches(argv[0])
    placed = place(argv, None, may_run_code=may_run_code)
    if names := move_secrets_to_environment(placed):
        say(f"The scenario takes the command's secrets from the environment: {some(names)}.")

    def start_with(words: list[str]) -> Keys:
        is_native = not launching.has_debugging_port(words)
        env = placed.env | (launching.ENVIRONMENT if is_native else {})
        app = {"command": words, "cwd": placed.cwd, "env": env, "display": True, "native": is_native}
        setup = [{"copy": source, "to": target} for source, target in placed.copies.items()]
        return {"app": {key: value for key, value in app.items() if value}} | ({"setup": setup} if setup else {})

    plain = start_with(placed.words)
    require_programs([build(request.keys(plain), Path("draft"))])
    if not may_run_code or launching.has_debugging_port(argv):
        return plain
    switches = [launching.DEBUGGING_PORT, launching.PRIVATE_PROFILE, *launching.switches_for_root()]
    ways = [start_with(words) for words in launching.ways_to_pass(placed.words, switches)]
    if launching.is_chromium_program(argv[0]):
        return ways[0]
    say("Launching the command once, to see which kind of window it opens.")
    if (kind := _launch_once(request, plain)) in ("native", "page"):
        return plain
    if way := next((each for each in ways if _launch_once(request, each) == "page"), None):
        return way
    if not kind:
        return plain  # The run will say why there is no window.
    raise Unknown("the app runs Chromium, but its debugging switch did not arrive; set it in the main process")


def _launch_once(request: DraftRequest, start: Keys) -> str | None:
    """Launch the app, and return the kind of window that it opens, or None if it opens none.

    The kind is `page` if the app has a debugging port, `chromium` if it runs Chromium without one, and otherwise
    `native`.
    """
    kind = None

    def look(context: RunContext) -> object:
        nonlocal kind
        # The window is sought first, so that the list of processes cannot be older than the window.
        has_window = NativeTarget.find(context, None, dialogs_only=False)
        pids, endpoints = context.processes.pids(Role.APP), context.observers.of(Windows).endpoints
        kind = "chromium" if table.chromium_browser(pids) else kind
        endpoints.seek_at_once()
        kind = "page" if endpoints.has_had_port else kind or ("native" if has_window else None)
        return kind == "page" or has_window or launching.lacks_port([*map(table.command_line, pids)])

    def test(scenario: Scenario, context: RunContext) -> None:
        perform(scenario.steps[:1], context, context.evidence.result.steps)
        wait_until(context, lambda: look(context) or how_app_ended(context))

    result = try_out(request.keys(start), Path("draft"), test)
    if mistake := next((each for each in result.failures if each.misuse), None):
        raise Misuse(mistake.message)
    return kind


def try_clean_quit(request: DraftRequest, start: Keys, settings: Settings, result: ScenarioResult) -> None:
    """If the crash lost the draft, run again with a clean quit instead, and note the outcome in `result`."""
    if not any(each.cause in (FailureCause.DRAFT_LOST, FailureCause.DRAFT_NOT_SHOWN) for each in result.failures):
        return
    settings.progress.step_started("the same with a clean quit")
    ending = {"quit": "SIGTERM", "close": True, "timeout": _TIME_TO_QUIT}
    second = try_out(request.keys(start, ending), Path("draft"))
    if second.verdict is Verdict.PASS:
        note = (
            "After a clean quit the draft does come back. So the app keeps drafts, but a crash loses them.\n"
            "A longer --within shows whether it only saves late. Chromium can hold localStorage back for a minute.\n"
            "In Electron, session.flushStorageData() writes it at once."
        )
    elif second.failures[0].cause is FailureCause.DRAFT_LOST:
        note = "After a clean quit the draft does not come back either. So the app keeps no drafts at all."
    elif second.failures[0].cause is FailureCause.DRAFT_NOT_SHOWN:
        note = "After a clean quit the draft is on disk, but the app does not show it then either."
    elif second.failures[0].stalled and second.steps[-1].title.startswith("quit"):
        note = "The app does not quit when its window is closed on an unsaved draft. It may ask whether to save."
    else:
        note = f"Whether a clean quit keeps the draft is not known: {second.failures[0].message}"
    result.notes.insert(0, note)
