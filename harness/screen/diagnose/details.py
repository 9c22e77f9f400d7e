"""Puts the evidence behind a cause into words. Nothing here decides a cause."""

from harness.screen.diagnose.headlines import headline
from harness.screen.diagnose.observations import AppSeen, Dom, Pixels, ProcessSeen, RendererCrash, WindowSeen
from harness.signals import Signal, show_status
from harness.units import show_duration
from harness.wording import clip, some


def describe_crash(crash: RendererCrash) -> str:
    if crash.out_of_memory or crash.status == "oom":
        return "the renderer ran out of memory"
    who = crash.program or "the renderer"
    if crash.status is None:
        state = "dead" if crash.program else "gone"
        return f"{who} is {state}; how it ended is told only to a client that was attached at the time"
    if not crash.code or not 0 < crash.code < 1 << 16:
        return f"the renderer is gone; Chromium says {crash.status!r}, code {crash.code}"
    # The code is a wait status: a signal in the low seven bits, else an exit status in the next byte.
    ending = show_status(-(crash.code & 0x7F) or crash.code >> 8)
    is_trap = crash.code & 0x7F in (Signal.SIGTRAP, Signal.SIGILL)
    return f"{who} {ending}" + (", a fatal trap: a failed check, or out of memory" if is_trap else "")


def threw(error: str) -> str:
    return f"the main process threw {error}"


def too_short(seconds: float) -> str:
    return f"no answer yet after {show_duration(seconds)}, which is too short to call a hang"


def where(window: WindowSeen) -> str:
    return f", in {window.stack[0]}" if window.stack else ""


def _errors_by_kind(window: WindowSeen) -> list[tuple[str, ...]]:
    """Return the page's errors, with the likeliest cause first. An exception often only follows from a lost script."""
    if any("://" in each for each in window.lost_scripts) or window.lacks_data:
        return [window.failed_loads, window.exceptions, window.console_errors]
    return [window.exceptions, window.console_errors, window.failed_loads]


def ranked_errors(window: WindowSeen) -> list[str]:
    return [error for kind in _errors_by_kind(window) for error in kind]


def errors(window: WindowSeen) -> str:
    """Return the first error of each kind and the requests that are pending, as clauses to add to a detail."""
    clauses = [headline(lines[0]) for lines in _errors_by_kind(window) if lines]
    clauses += [f"the line that threw is `{window.thrown_at}`"] if window.thrown_at else []
    if window.pending:
        clauses.append(f"it waits for an answer from {some(list(window.pending))}")
    elif window.dom and window.dom.has_little and window.dom.has_open_request:
        clauses.append("it has had a request under way ever since it loaded")
    return "".join(f"; {each}" for each in clauses)


def why_no_window(app: AppSeen, unseen: list[str]) -> str:
    """Say why the app has no window to judge. `unseen` describes the pages that a user cannot see."""
    if unseen:
        return f"no window is on screen: {some(unseen)}"
    if app.windows:
        return f"every window{f' matching /{app.picked}/' if app.picked else ''} is hidden"
    if app.passed_over:
        return f"no window matches /{app.picked}/; there is {some(list(app.passed_over))}"
    return "its window has loaded no page" if app.has_unused_window else "the app has no window"


def error_page(url: str, code: str) -> str:
    return f"it shows an error page for {clip(url, 200)}" + (f" ({clip(code, 60)})" if code else "")


def failed_survey(error: str) -> str:
    return f"crash-harness's own script failed in the page, so what the page shows is not known: {headline(error)}"


def stopped(renderers: list[ProcessSeen]) -> str:
    return f"{renderers[0].program or 'renderer'} {renderers[0].pid} is stopped"


def spinning(renderers: list[ProcessSeen]) -> str:
    busiest = max(renderers, key=lambda each: each.cpu or 0)
    return f"{busiest.program or 'renderer'} {busiest.pid} is spinning ({busiest.cpu or 0:.0%} of a core)"


def starved(renderers: list[ProcessSeen]) -> str:
    who = f"{renderers[0].program or 'renderer'} {renderers[0].pid}"
    return f"{who} mostly waited for a core, and ran too little to tell whether it hangs"


def no_frames(seconds: float, app: AppSeen) -> str:
    gpus = [f"; GPU process {e.pid} is stopped" for e in app.processes if (e.role, e.state) == ("gpu", "stopped")]
    return f"it is visible and answers, but gave no frame in {show_duration(seconds)}{''.join(gpus)}"


def what_is_painted(window: WindowSeen, dom: Dom, pixels: Pixels) -> str:
    """Describe the little that a document without content shows."""
    if pixels.flat:
        return f"{'the window' if window.visible else 'it'} is all {pixels.colour}"
    if notice := next((each.text for each in dom.pieces if each.floats and each.painted and not each.bar), None):
        return f"it shows only the notice {notice!r}"
    return "it shows only " + ("a bar along its edge" if _has_bars(dom) else "a background")


def what_is_lacking(dom: Dom) -> str:
    if dom.content:
        return "what the DOM holds is not painted"
    if dom.surfaces:
        return "its canvas or video shows nothing"
    return f"the DOM has no {'other ' * _has_bars(dom)}content"


def _has_bars(dom: Dom) -> bool:
    return any(each.bar and each.painted for each in dom.pieces)


def over_content(shown: str, window: WindowSeen, dom: Dom) -> str:
    return f"{shown}, over content in the DOM" + (f": {dom.cover}" if dom.cover else "") + errors(window)
