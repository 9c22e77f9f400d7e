"""Formats a diagnosis as the probe's output line, as JSON data, and as an explanation for people."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from harness.record.masking import Masker
from harness.screen.diagnose.causes import REASONS
from harness.screen.diagnose.desktop import NativeWindow
from harness.screen.diagnose.diagnosis import Diagnosis, screen_ruling
from harness.screen.diagnose.helper_windows import is_helper
from harness.screen.diagnose.observations import AppSeen, ProcessSeen, WindowSeen
from harness.screen.diagnose.page_rules import cause_of
from harness.wording import clip, plural

PREFIX = "BLACK_SCREEN_REPRO:"
FORMAT = 1
_MOST_WARNINGS = 20
_OPEN_INSPECTOR = "Start the app with WEBKIT_INSPECTOR_HTTP_SERVER=127.0.0.1:PORT, or use crash-harness probe -- CMD"
_NEXT_STEPS = {
    "no-cdp": "Start the app with --remote-debugging-port=PORT, or let the probe do it: crash-harness probe -- CMD",
    "renderer-crashed": "To learn how it ends, be attached beforehand: crash-harness probe --watch 10m",
    "renderer-busy": "To get the loop's stack, be attached beforehand: crash-harness probe --watch 10m",
    "renderer-starved": "Give it longer with --timeout, or probe again when the machine has less to do.",
    "window-unseen": "Bring it to the front, and probe again.",
    "window-stale": "Probe it on a display of its own, or under a compositor.",
    "dialog": "Answer the dialog, and probe again.",
    "loading": "Give it longer with --timeout.",
}


def summary(diagnosis: Diagnosis) -> dict[str, object]:
    """Return the fields of the JSON object in the probe's output line."""
    ok, window = diagnosis.colour == "GREEN", diagnosis.window
    return {
        "ok": ok,
        **({} if ok else {"reason": REASONS[diagnosis.cause]}),
        "cause": diagnosis.cause,
        "detail": diagnosis.detail,
        **({"url": clip(window.url), "title": clip(window.title)} if window else {}),
        **({"stack": _stack(window)} if window and _stack(window) and not ok else {}),
        "windows": len(diagnosis.seen.windows or _native_windows(diagnosis.seen)),
        "saw": diagnosis.saw,
        "warnings": list(diagnosis.warnings[:_MOST_WARNINGS]),
    }


def probe_line(diagnosis: Diagnosis, **more: object) -> str:
    # CI runners act on ##[ anywhere in a line; JSON reads the escape as the same text.
    fields = json.dumps(_masked_summary(diagnosis) | more, separators=(",", ":")).replace("##", "#\\u0023")
    return f"{PREFIX} {diagnosis.colour} {fields}"


def as_data(diagnosis: Diagnosis) -> dict[str, object]:
    seen = asdict(diagnosis.seen)
    for window in seen["windows"]:
        _drop_screenshots(window)
    for window in seen["desktop"]["windows"] if seen["desktop"] else ():
        del window["screenshot"]
    return {"format": FORMAT, "verdict": diagnosis.colour, **_masked_summary(diagnosis), "seen": Masker().record(seen)}


def _masked_summary(diagnosis: Diagnosis) -> dict[str, object]:
    """Return the summary with secrets masked. `reason` and `cause` are left intact, because scripts compare them."""
    fields = summary(diagnosis)
    return fields | Masker().record({name: value for name, value in fields.items() if name not in ("reason", "cause")})


def _drop_screenshots(window: dict[str, Any]) -> None:
    del window["screenshot"]
    for frame in window["frames"]:
        _drop_screenshots(frame)


def _stack(window: WindowSeen) -> tuple[str, ...]:
    return next((each.stack for each in window.with_frames() if each.stack), ())


def explanation(diagnosis: Diagnosis) -> list[str]:
    """Return lines that explain the diagnosis. They contain the app's own text, so escape them before printing."""
    app, window = diagnosis.seen, diagnosis.window
    sections = {"windows": [_window_line(each, app) for each in app.windows], "screen": list(_screen_lines(diagnosis))}
    if diagnosis.cause in ("healthy", "warning"):
        sections["warnings"] = list(diagnosis.warnings)
    elif window and not diagnosis.by_screen:
        parts = list(window.with_frames())
        sections |= {
            "stack": list(_stack(window)),
            "uncaught exceptions": _first_lines(error for each in parts for error in each.exceptions),
            "console errors": _first_lines(error for each in parts for error in each.console_errors),
            "failed loads and other errors": _first_lines(error for each in parts for error in each.failed_loads),
            "ruled out": list(_ruled_out(window, app)),
        }
    if any(each.may_lack_errors for each in app.windows):
        sections["not known"] = ["what the page logged before we attached; crash-harness probe -- CMD attaches in time"]
    sections["processes"] = list(_process_lines(app))
    lines = [f"{diagnosis.colour} {diagnosis.cause}: {diagnosis.detail}"]
    for heading, entries in sections.items():
        lines += [f"  {heading}:", *(f"    {entry}" for entry in entries)] if entries else []
    return lines


def _first_lines(errors: Iterable[str]) -> list[str]:
    return [line for each in dict.fromkeys(errors) for line in each.splitlines()[:4]]


def next_step(diagnosis: Diagnosis) -> str | None:
    """Return advice on what to try next, for a person who ran the probe by hand, or None if there is no advice."""
    window = diagnosis.window
    crash = (window and window.crash) or diagnosis.seen.lost_view
    knows_already = (window and _stack(window)) or (crash and crash.status)
    if diagnosis.seen.is_webkit and diagnosis.cause in ("renderer-busy", "no-cdp"):
        return _OPEN_INSPECTOR if diagnosis.cause == "no-cdp" else None
    return None if knows_already else _NEXT_STEPS.get(diagnosis.cause)


def _native_windows(app: AppSeen) -> list[NativeWindow]:
    return [each for each in app.desktop.windows if each.state != "unshown"] if app.desktop else []


def _screen_lines(diagnosis: Diagnosis) -> Iterator[str]:
    app = diagnosis.seen
    if app.desktop and app.desktop.unreadable:
        yield f"not read: {app.desktop.unreadable}"
    elif not app.desktop and diagnosis.cause == "healthy" and "page" in diagnosis.saw:
        yield "not read in the time given"
    elif app.windows and (ruling := screen_ruling(app)) and ruling.cause == "window-unseen":
        yield f"not compared with the page: {ruling.detail}"
    for each in _native_windows(app):
        yield f"{clip(each.title, 80)!r}: {each.box}, pid {each.pid}" + f", a {each.kind}" * (each.kind != "normal")


def _window_line(window: WindowSeen, app: AppSeen) -> str:
    state = "blank by design" if is_helper(window, app) else cause_of(window, app) or "hidden"
    why = f", which {window.why_unseen}" if window.why_unseen else ""
    return f"{state}: {clip(window.title, 80)!r} {clip(window.url, 200)}{why}"


def _ruled_out(window: WindowSeen, app: AppSeen) -> Iterator[str]:
    """Yield the causes that the observations exclude, both for the window and for every visible frame in it."""
    yield "a dead or hung main process: it answers"
    parts = list(window.with_frames())
    if any(each.crash or each.reloads for each in parts):
        return
    if any(each.silent_for is not None for each in parts):
        yield from [] if app.is_webkit else ["a dead renderer: Chromium reports no crash"]
        states = {each.state for each in app.processes if each.role == "renderer"}
        if states and states.isdisjoint({None, "starved"}):
            yield from ["a busy loop: no renderer is spinning"] if "spinning" not in states else []
            yield from ["a stopped process: no renderer is stopped"] if "stopped" not in states else []
        return
    yield "a dead, busy or blocked renderer: it answers"
    doms = [each.dom for each in parts if each.dom and each.pixels]
    if len(doms) < len(parts):
        return
    yield "a paused debugger or a stuck compositor: it paints frames"
    was_refused = any(each.unreachable for each in parts) or any((each.status or 0) >= 400 for each in doms)
    if not was_refused and not any(each.source_as for each in doms):
        yield "an error page: the document itself loaded"
    if app.gpu_crashes == 0 and not any(each.context_lost for each in parts):
        yield "a GPU crash: Chromium counts none, and logs no lost context"
    if pieces := sum(each.content for each in doms):
        yield f"a DOM with nothing in it: it has {plural(pieces, 'piece')} of content"
    elif not any(each.undisplayed or each.surfaces for each in doms):
        yield "CSS that hides content: the DOM has none to hide"
    if not was_refused and not any(each.errors or each.may_lack_errors for each in parts):
        yield "an uncaught exception, a console error or a failed request: the page has logged none"


def _process_lines(app: AppSeen) -> Iterator[str]:
    for role in ("main", "gpu", "utility", "renderer") if app.processes else ():
        entries = [_process_entry(each) for each in app.processes if each.role == role]
        if role == "renderer":
            entries += [f"MISSING for {clip(each.title or each.url, 80)!r}" for each in app.windows if each.crash]
            entries += ["MISSING"] if app.lost_view else []
        if entries or not app.is_webkit:
            yield f"{role}: {', '.join(entries) or 'none'}"


def _process_entry(process: ProcessSeen) -> str:
    name = f"{process.program} {process.pid}".lstrip()
    return f"{name} ({process.state})" if process.state in ("spinning", "starved", "stopped") else name
