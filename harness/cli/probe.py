"""The `crash-harness probe` command, which says whether an app's window is black, and why."""

import os
import re
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from harness.errors import Misuse
from harness.process import interrupts
from harness.process.host import host
from harness.record.masking import Masker
from harness.report.inert import inert
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.pages.protocol import Endpoint
from harness.units import parse_duration

if TYPE_CHECKING:
    from harness.cli.probe_evidence import ProbeEvidence
    from harness.screen.probe.outcome import ProbeResult

# The numbers below are our own choices. No standard or other program fixes them.
_EXIT_CODES = {"GREEN": 0, "RED": 1, "UNKNOWN": 3}
_LONGEST_START = 1.0
"""At most this many seconds of our own process's start-up are counted against the timeout."""
_FOLDER = click.Path(exists=True, file_okay=False)


class _Probe(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Split off the command after `--` before Click parses the rest, because Click would discard the `--`."""
        cut = args.index("--") if "--" in args else len(args)
        own, argv = args[:cut], args[cut + 1 :] if cut < len(args) else None
        rest = super().parse_args(ctx, own)
        ctx.params["argv"] = argv
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "[PORT | URL | -- CMD...]"]


def _duration(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:

    try:
        if (seconds := None if text is None else parse_duration(text)) == 0:
            raise ValueError("it must be longer than 0")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return seconds


def _regex(_context: click.Context, _option: click.Parameter, text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(f"bad regex: {error}") from None


def _regexes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    if any(each and each.search("") for each in [_regex(context, option, text) for text in texts]):
        raise click.BadParameter("it matches empty text, so it would allow every warning")
    return texts


def not_empty(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not text.strip():
        raise click.BadParameter("it is empty, so every window would show it")
    return text


@click.command("probe", cls=_Probe)
@click.argument("target", required=False)
@click.option(
    "--timeout",
    metavar="DURATION",
    callback=_duration,
    help="Attaching: 3s in all. Launching: 30s, or less if it failed.",
)
@click.option("--window", metavar="REGEX", callback=_regex, help="Judge only windows whose URL or title matches.")
@click.option("--shows", metavar="SELECTOR", callback=not_empty, help="This element must be on screen.")
@click.option("--text", metavar="TEXT", callback=not_empty, help="This text must be on screen.")
@click.option("--strict", is_flag=True, help="A warning is RED: an exception, a console.error or a failed load.")
@click.option("--allow", metavar="REGEX", multiple=True, callback=_regexes, help="A known warning. May be repeated.")
@click.option("--like", type=_FOLDER, help="The --out of a healthy probe. RED if a large part has gone blank since.")
@click.option("--source-maps", type=_FOLDER, help="Source maps that the build does not link to.")
@click.option("--no-switches", is_flag=True, help="Launch the command as it is, without Chromium's switches.")
@click.option(
    "--watch", metavar="DURATION", callback=_duration, help="Stay attached until the first RED, and tell the story."
)
@click.option("--pid", type=click.IntRange(1, 2**31 - 1), metavar="PID", help="The app, or a process that started it.")
@click.option(
    "--out", type=click.Path(file_okay=False), help="Save the evidence here. Default for a RED or a watch: reports."
)
def command(
    target: str | None,
    argv: list[str] | None,
    timeout: float | None,
    window: re.Pattern[str] | None,
    shows: str | None,
    text: str | None,
    strict: bool,
    allow: tuple[str, ...],
    like: str | None,
    source_maps: str | None,
    no_switches: bool,
    watch: float | None,
    pid: int | None,
    out: str | None,
) -> int:
    """Is this app's screen black, and why?

    Give its debugging port, or nothing to have it found. With -- CMD it is launched, probed and ended.
    On X11, --pid and -- CMD also judge a window that has no debugging port.
    Standard output is one RED, GREEN or UNKNOWN line; the explanation goes to standard error.
    """
    # The timeout includes Python's start-up. That time is capped, because a wrapper script may have run for a long time
    # in this process before its `exec`.
    began = time.monotonic() - min(host.own_age(), _LONGEST_START)
    wanted = ScreenCriteria(
        window, shows, text, strict=strict, allowed=allow, like=_healthy(like), source_maps=source_maps
    )
    if no_switches and not argv:
        raise click.UsageError("--no-switches goes with a command after --")
    if argv is not None and (target or pid or not argv):
        raise click.UsageError("give either a running app (PORT, URL or --pid), or a command after --")
    endpoint = None if target is None else _endpoint(target)
    if out:
        _make_folder(out)
    if watch or argv:
        interrupts.install()
    evidence = recorder = attached_watch = None
    # Each kind of probe imports only the modules that it needs. Attaching needs no scenario runner, and a probe without
    # `--watch` needs no recorder.
    if watch:
        from harness.cli.probe_watch import recorder_into, watch_app

        evidence = _evidence_in(out)
        recorder = recorder_into(evidence, watch, wanted)
        attached_watch = partial(watch_app, wanted, pid, timeout or PATIENCE, recorder)
    try:
        if argv:
            from harness.cli.probe_launch import launch_and_probe

            outcome = launch_and_probe(argv, wanted, timeout, recorder, switches=not no_switches)
        else:
            from harness.cli.probe_attach import attach_and_probe

            outcome = attach_and_probe(endpoint, wanted, pid, began, timeout or PATIENCE, attached_watch)
    except KeyboardInterrupt:
        if evidence and evidence.outcome:  # An interrupted watch has no verdict, but still print what it saw.
            _explain([*evidence.outcome.lines(), *evidence.lines()])
        raise
    window_seen = outcome.diagnosis.window
    has_picture = outcome.diagnosis.colour == "RED" and window_seen and window_seen.screenshot
    if out or outcome.journal or has_picture or (outcome.story and outcome.dump):
        (evidence := evidence or _evidence_in(out)).save(outcome)
    return _tell(outcome, evidence, began, with_advice=not (argv or watch))


def _evidence_in(folder: str | None) -> "ProbeEvidence":
    # This import is here because a probe that saves nothing does not need to load the HTML report's code.
    from harness.cli.probe_evidence import ProbeEvidence

    return ProbeEvidence(folder or "reports")


def _healthy(folder: str | None) -> tuple[tuple[str, bytes], ...]:
    if not folder:
        return ()
    # `--help` imports this module, and does not need Pillow.
    from harness.screen.probe.reference_shots import healthy_screenshots

    return healthy_screenshots(folder)


def _endpoint(target: str) -> Endpoint:
    with suppress(ValueError):
        url = urlsplit(f"//127.0.0.1:{target}" if target.isdecimal() else target if "//" in target else f"//{target}")
        if url.port and url.scheme in ("", "http", "ws"):
            return Endpoint(url.hostname or "127.0.0.1", url.port)
    raise Misuse(
        f"{target!r} is not a port from 1 to 65535, or a URL such as http://127.0.0.1:9222; "
        "to launch a command, put -- before it"
    )


def _make_folder(out: str) -> None:
    try:
        os.makedirs(out, exist_ok=True)
    except OSError as error:
        raise Misuse(f"cannot keep evidence in {out}: {error.strerror}") from None


def _tell(outcome: "ProbeResult", evidence: "ProbeEvidence | None", began: float, *, with_advice: bool) -> int:
    """Print the result and where its evidence was saved, and return the exit code."""
    lines = outcome.lines() + (evidence.lines() if evidence else [])
    more: dict[str, object] = {"seconds": round(time.monotonic() - began, 2)}
    if with_advice and (advice := outcome.advice()):
        lines.append(Masker().text(advice))
    with suppress(BrokenPipeError):
        click.echo(outcome.verdict_line(**more, **(evidence.fields() if evidence else {})))
    _explain(lines)
    return _EXIT_CODES[outcome.diagnosis.colour]


def _explain(lines: list[str]) -> None:
    with suppress(OSError):  # Standard error may be a closed pipe, or a terminal that has hung up.
        click.echo("\n".join(map(inert, lines)), err=True)
