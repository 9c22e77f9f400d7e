"""Builds the text of a commented scenario from what one launch showed. Nothing here reads or writes files.

The scenario waits for lines such as "listening" or "saved" and for a listening port. It requires a green window after
each launch, and that files of known formats are whole after the crash. A program that writes files and soon ends gets a
sweep, with the same command as its recovery.
"""

import glob
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from harness.cli.onboarding.command import Placed
from harness.cli.onboarding.markers import READY, WORK, markers
from harness.cli.onboarding.watching import Sighting
from harness.data.sqlite import SQLITE_MAGIC
from harness.report.inert import inert
from harness.runner.loading.builder import as_yaml, step_lines
from harness.syntax.variables import literal
from harness.units import show_duration
from harness.wording import clip

_ROOM_TO_CRASH = 1.0
"""A printed line is proposed as the moment to crash only if the app kept running for this many seconds after it."""
_MOST_LISTED = 8
"""The most markers, files or checks in one list. We chose the limit to keep the proposal short."""
_FIRST_EPHEMERAL_PORT = 32768
"""Linux picks free ports from this number upward, so such a port will probably differ in the next run."""
_PARSERS = {".json": "json", ".jsonl": "jsonl", ".toml": "toml", ".xml": "xml", ".zip": "zip"}
_MEDIA = (".mp4", ".mkv", ".mov", ".webm", ".mp3", ".wav")
_SCRATCH = re.compile(r"(^|/)\.(?!config/|local/)|te?mp\b|draft|\.part\b|\.lock$")
_VARYING_NAME = re.compile(r"(?<![^\W_])[0-9a-fA-F][0-9a-fA-F-]{5,}(?!\w)|\d+(?!\w*$)")
DEFAULT_TEXT = "Bring the seven copper lanterns"
"""The sentence that `draft` types by default. It is the same in every run.

It has no punctuation, because editors react to punctuation.
"""


def draft_steps(
    text: str, into: str | None, within: float, answer: str = "Enter", ending: object = "crash"
) -> list[Any]:
    """Return the steps that type a draft, end the app with the step `ending`, and look for the draft again."""
    field = {"into": into} if into else {}
    typing = {"draft": text, **field, "within": f"{within:g}s"}
    return ["launch", typing, ending, "launch", {"wait": {"restored": text, **field, "answer": answer}}]


def propose(name: str, placed: Placed, seen: Sighting, *, can_sweep: bool) -> str:
    lines = [*_observations(seen), f"name: {as_yaml(f'{name} starts again after a crash')}", *_app(placed, seen)]
    moments = [each for each, at in markers(seen.lines).items() if seen.seconds - at >= _ROOM_TO_CRASH]
    if not seen.exited or moments:
        lines += _crash_and_relaunch(moments, placed, seen)
    elif _own_files(seen) and can_sweep:
        lines += _sweep(seen)
    else:
        lines += _no_crash(seen)
    if seen.has_text_field:
        lines += _draft_offer()
    return "\n".join(lines) + "\n"


def _draft_offer() -> Iterator[str]:
    yield "# It has a text field. To learn whether typed text survives a crash, use `crash-harness draft`, or these:"
    yield from (f"# {line}" for step in draft_steps(DEFAULT_TEXT, None, 10) for line in step_lines(step))


def _listing(title: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield f"# {title}"
        yield from (
            f"#   {inert(clip(each, 100).encode(errors='replace').decode())}" for each in entries[:_MOST_LISTED]
        )
    if len(entries) > _MOST_LISTED:
        yield f"#   and {len(entries) - _MOST_LISTED:,} more"


def _observations(seen: Sighting) -> Iterator[str]:
    ending = "exited with status 0 after" if seen.exited else "was still running after"
    yield f"# Proposed by `crash-harness init` from one launch, which {ending} {show_duration(seen.seconds)}."
    yield "# This is only a start: only you know what a user must get back after a crash, so add checks for that."
    found = markers(seen.lines).items()
    yield from _listing("Lines that a `wait` can use:", [f"{at:4.1f}s  {each}" for each, at in found])
    yield from _listing("Files that it wrote:", _own_files(seen))
    if not seen.files:
        yield "# It wrote nothing under $data or $home. If it keeps data elsewhere, point it at $data."


def _own_files(seen: Sighting) -> list[str]:
    """Return the files that the app wrote, without temporary files, caches and Chromium's profiles."""
    is_browser = seen.is_chromium or seen.has_debugger
    profiles = [PurePath(name).parent.parent for name in seen.files if is_browser and "/Default/" in f"/{name}"]
    profiles += [PurePath(name).parent for name in seen.files if is_browser and PurePath(name).name == "Local State"]
    inside = {each for each in profiles if each.name}
    inside |= {PurePath("$tmp"), PurePath("$home/.cache")}
    return [name for name in seen.files if inside.isdisjoint(PurePath(name).parents)]


def _app(placed: Placed, seen: Sighting) -> Iterator[str]:
    words = placed.words
    is_simple = all(shlex.quote(bare) == bare for bare in (word.replace("$", "") for word in words))
    yield "app:"
    yield f"  command: {as_yaml(' '.join(words) if is_simple else words)}"
    if placed.cwd:
        yield f"  cwd: {as_yaml(placed.cwd)}  # it needs its project, so a crash can damage what it keeps there"
    if placed.env:
        yield f"  env: {as_yaml(placed.env)}"
    if seen.has_native_window:
        yield "  display: true  # a virtual one, so that keys and clicks can reach its window"
    if placed.copies:
        yield "setup:  # the app gets copies, so that no crash reaches your own files"
        yield from (f"  - {as_yaml({'copy': source, 'to': target})}" for source, target in placed.copies.items())


def _crash_and_relaunch(moments: list[str], placed: Placed, seen: Sighting) -> Iterator[str]:
    is_up = _signs_of_life(placed, seen)
    work = [each for each in moments if WORK.search(each)]
    yield "steps:"
    yield "  - launch"
    yield from is_up
    if work or (moments and not is_up):
        yield f"  - wait: {as_yaml(work[0] if work else moments[0])}  # the moment of the crash"
    elif not is_up:
        yield "  - sleep: 1s  # it printed nothing to wait for; a line at the risky moment would be better"
    yield "  # Make it do its work here, with run, send, click or type."
    yield "  - crash"
    yield "  - launch"
    if seen.exited:
        yield "  - wait: {exit: 0}"
    elif is_up:
        yield from is_up
    else:
        yield "  - {watch: {processes: 1..}, for: 1s}  # better: wait for the line that says it has recovered"
    yield from (f"  - wait: {as_yaml(check)}" for check in _file_checks(seen))
    if seen.screen:
        yield from _listing("Its window did not pass `screen: green`:", [seen.screen])


def _signs_of_life(placed: Placed, seen: Sighting) -> list[str]:
    """Return steps that wait for signs that the app is up, such as its window, its port or a ready line."""
    if seen.exited:
        return []
    if seen.has_native_window:
        return ["  - wait: {screen: green}  # its window shows something"]
    if seen.screen is not None:
        return ["  - wait: {screen: green}  # a window has painted; add shows: SELECTOR for its content"]
    typed = set(re.findall(r"\d+", " ".join(placed.words)))
    ports = [
        variable or port
        for port, variable in seen.ports.items()
        if variable or port < _FIRST_EPHEMERAL_PORT or str(port) in typed
    ]
    hint = "" if "$port" in ports else "  # with $port here and in the command, runs can go side by side"
    ready = [each for each in markers(seen.lines) if READY.search(each)]
    return [
        *(f"  - wait: {as_yaml(each)}" for each in ready[-1:]),
        *(f"  - wait: {as_yaml({'port': each})}{hint}" for each in ports[:1]),
    ]


def _sweep(seen: Sighting) -> Iterator[str]:
    yield "# It ends by itself, so this is a sweep: the steps after `crash` run on each state that a crash could leave."
    yield from ("sweep:", "  limit: 20  # a sample; without the limit, every state")
    for each in list(filter(WORK.search, markers(seen.lines)))[:1]:
        yield f"  # from: {as_yaml(each)}  # only crashes after this line"
    yield from ("steps:", "  - launch", "  - wait: {exit: 0}", "  - crash")
    yield "  - launch  # the recovery; give it another command if running the same one again makes no sense"
    yield "  - wait: {exit: 0}"
    yield from (f"  - expect: {as_yaml(check)}" for check in _file_checks(seen))


def _no_crash(seen: Sighting) -> Iterator[str]:
    yield from ("steps:", "  - launch")
    yield "  # It ended too soon for a crash. Give it longer work, then add here: a wait, crash and launch."
    yield "  - wait: {exit: 0}"
    yield from (f"  - expect: {as_yaml(check)}" for check in _file_checks(seen))


def _file_checks(seen: Sighting) -> list[dict[str, str]]:
    """Return a check for each written file whose format can show whether the file is complete."""
    checks = {}
    for name in _own_files(seen):
        if _SCRATCH.search(name) or not name.isprintable():
            continue
        root, rest = ("$home/", name[6:]) if name.startswith("$home/") else ("", name)
        rest = literal(rest)
        pattern = root + re.sub(r"\*+", "*", "*".join(map(glob.escape, _VARYING_NAME.split(rest))))
        if seen.files[name] == SQLITE_MAGIC and not _VARYING_NAME.search(rest):
            checks[name] = {"sqlite": root + rest}
        elif seen.files[name] and (parser := _PARSERS.get(PurePath(name).suffix)):
            checks[pattern] = {"file": pattern, "parses": parser}
        elif seen.exited and PurePath(name).suffix in _MEDIA:  # An app that still runs may still be recording.
            checks[pattern] = {"media": pattern}
    return list(checks.values())[:_MOST_LISTED]
