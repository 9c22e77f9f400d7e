"""Implements `init`: watches one launch of a command, writes a scenario for it, and tries that scenario."""

import itertools
import os
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.cli.onboarding.command import Placed, move_secrets_to_environment, place
from harness.cli.onboarding.proposal import propose
from harness.cli.onboarding.trial import try_to_prove
from harness.cli.onboarding.watching import Sighting, watch
from harness.errors import FailureCause, Misuse, Unknown
from harness.process import interpreters
from harness.process.child import why_untraceable
from harness.process.confinement import NoConfinement
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.report.inert import inert
from harness.runtime.confining import try_confinement
from harness.screen.chromium import launching
from harness.units import show_duration
from harness.wording import some


def app_name(argv: Sequence[str]) -> str:
    """Return a name for the app: the program's name or, if the program is an interpreter, the script's name."""
    for word in argv:
        name = Path(os.path.abspath(word)).name
        if re.fullmatch(r"\w[\w.-]{0,60}", name) and name != "electron" and not interpreters.runs_other_code(name):
            return Path(name).stem
    return "app"


def free_path(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for each in names if not os.path.lexists(path := Path("scenarios", f"{each}.yaml")))


def write_scenario(argv: Sequence[str], path: Path, limit: float, say: Callable[[str], None]) -> str:
    """Watch the command, write a proposed scenario to `path`, and return its text. No file is ever overwritten."""
    if os.path.lexists(path):
        raise Misuse(f"{path} is there already; remove it, or give another --output")
    whole = Path(os.path.abspath(path))
    # Watch the launch as if the scenario were in the current folder. The real folder may not exist yet, and a path
    # through `$here/..` would then not work.
    watched, written = place(argv, Path.cwd()), place(argv, whole.parent)
    where = "this folder" if watched.cwd else "a temporary folder"
    say(f"Watching one launch for {show_duration(limit)} at most. It starts in {where}, and can change real files.")
    if names := move_secrets_to_environment(written):
        say(f"The scenario takes the command's secrets from the environment. Set {some(names)} before you run it.")
    seen = watch(watched, Path.cwd() / whole.name, limit, say)
    if seen.is_chromium and not seen.has_debugger:
        say("It is built on Chromium, but has no debugging port. Watching it again with one.")
        seen, added = _watch_with_port(watched, Path.cwd() / whole.name, limit, say) or (seen, [])
        written.words += added
    text = propose(app_name(argv), written, seen, can_sweep=not why_untraceable())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Misuse(f"cannot write {path}: {error.strerror}") from None
    if obstacle := _obstacle_to_proof(watched):
        worth = f"It was not tried, because {obstacle}."
    else:
        say("Trying it in a sandbox, and again with its data destroyed at the crash.")
        worth = _worth(try_to_prove(path, limit))
    lines = textwrap.wrap(inert(worth), 116, break_long_words=False)
    remark = "".join(f"# {line}\n" for line in lines).encode(errors="replace").decode()
    with path.open("a", encoding="utf-8") as file:
        file.write(remark)
    return text + remark


def _watch_with_port(
    placed: Placed, path: Path, limit: float, say: Callable[[str], None]
) -> tuple[Sighting, list[str]] | None:
    """Launch the command with each way of passing Chromium's debugging switch, until the app opens the port.

    Return what that launch showed and the arguments that were added, or None if no way worked.
    """
    for words in launching.ways_to_pass(placed.words, [launching.DEBUGGING_PORT]):
        with suppress(Unknown):  # A launcher in the command has rejected the switch.
            if (seen := watch(replace(placed, words=words), path, limit, say)).has_debugger:
                return seen, words[len(placed.words) :]
    say("The switch did not reach it, so the scenario cannot see its pages. Set the switch in its main process.")
    return None


def _obstacle_to_proof(placed: Placed) -> str | None:
    if placed.cwd:
        return "it would crash the app on your project's real files. Point the app at $data before you run it"
    try:
        try_confinement()
    except NoConfinement:
        return "nothing on this machine can keep the app away from your real files while it is crashed"
    return None


def _worth(result: ScenarioResult) -> str:
    """Return a sentence for the user on how the proposed scenario did in its trial."""
    if result.verdict is Verdict.PASS:
        return (
            f"It passes `run --prove`: {result.steps[-1].detail}. That shows that it notices those files being "
            "emptied. It does not show that the user's work comes back: none was done, and no check looks for any."
        )
    if refusal := next((each.message for each in result.failures if each.cause is FailureCause.REFUSED_WRITE), None):
        return f"It could not be tried, and {refusal}"
    message = result.failures[0].message
    if result.failures[0].cause is FailureCause.NOT_PROVED:
        return f"It passes, but add a check on the user's data until `run --prove` passes too. So far it is {message}"
    messages = "; ".join(each.message for each in result.failures)
    return f"When it was tried, it was {result.verdict.name}: {messages}"
