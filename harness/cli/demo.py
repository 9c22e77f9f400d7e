"""Defines the command `crash-harness demo`."""

import re
import shutil
from dataclasses import replace
from typing import Any, NamedTuple

import click
from msgspec.structs import replace as replace_fields

from harness.cli import demo_scenarios
from harness.cli.options import OutputOptions, output_options
from harness.cli.running import stored_run
from harness.cli.stale_outputs import StoringCommand
from harness.process.fence import EVERYWHERE
from harness.process.host import host
from harness.record.store import RunStore
from harness.report import styles
from harness.report.sweep_text import sweep_lines
from harness.report.terminal import TerminalProgress
from harness.runner.loading.load import load
from harness.suite.execution import Plan, execute


class Act(NamedTuple):
    """One part of the demo: a scenario file, the bug to plant, and a regex for the failure that should catch it."""

    story: str
    file: str
    bug: str = "none"
    caught_as: str = ""


_WITH_FFMPEG = [
    Act("A recovery that holds.", "recovery.yaml"),
    Act("The same app with a bug: its video plays, but is too long.", "recovery.yaml", "repeated-frame", "too long"),
]
_WITHOUT_FFMPEG = [
    Act("A recovery that holds.", "offer.yaml"),
    Act("The same app with a bug: all recordings share a manifest.", "offer.yaml", "global-manifest", "can recover"),
]
_SWEEP = Act(
    "A bug that a kill at the checkpoint misses, so every crash point is tried.",
    "every-point.yaml",
    "in-place-manifest",
    "not valid json|exited with status 1",
)
_INSTALL = (
    "FFmpeg is not installed, so no video was recovered. To see that too: apt install ffmpeg, or brew install ffmpeg."
)


@click.command("demo", cls=StoringCommand)
@output_options
def command(**given: Any) -> int:
    """Kill a small sample app: see it recover its data, and see planted bugs being caught."""

    return stored_run(OutputOptions.take(given), None, _perform).exit_code


def _perform(store: RunStore, terminal: TerminalProgress) -> None:

    has_ffmpeg = shutil.which("ffmpeg") and shutil.which("ffprobe")
    acts = [*(_WITH_FFMPEG if has_ffmpeg else _WITHOUT_FFMPEG), *([_SWEEP] if host.has_tracer else [])]
    for number, act in enumerate(acts, 1):
        terminal.write([click.style(f"{number}. {act.story}", fg="cyan", bold=True), ""])
        (scenario,) = load(
            demo_scenarios.FOLDER / act.file, {"recorder": str(demo_scenarios.recorder()), "bug": act.bug}
        )
        if act.caught_as:
            scenario = replace(scenario, name=f"{scenario.name} (bug: {act.bug})", xfail=[re.compile(act.caught_as)])
        # The sample app is our own and writes only in its sandbox. Allowing all writes lets the demo run on machines
        # that cannot confine a sweep.
        execute(Plan(scenarios=[scenario], invocation="crash-harness demo", allow_write=[EVERYWHERE]), store, terminal)
        result = store.run.scenarios[-1]
        if caught := result.expected_failures:
            terminal.write(["  The bug was caught. In your own run it would read:"])
            if result.sweep:
                terminal.write([*sweep_lines(replace_fields(result, failures=caught, file=act.file)), ""])
            else:
                terminal.write([*(line for each in caught for line in styles.failure_lines(each, act.file)), ""])
    if not has_ffmpeg:
        terminal.write([_INSTALL, ""])
