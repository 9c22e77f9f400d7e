"""The names of the causes that a diagnosis can give, and the thresholds that go with them."""

# The numbers below are our own choices. No standard or other program fixes them.
PATIENCE = 3.0
"""The seconds that a blank or silent window has to recover, unless the user sets another timeout."""
SHORTEST_HANG = 1.0
"""A window must be silent for at least this many seconds to count as hung."""
FEWEST_RELOADS = 3
"""This many reloads in a row count as a loop. A development server may reload a page twice while it starts."""
_SILENT = "renderer CDP unresponsive"
REASONS = {
    "app-exited": "the app has exited",
    "main-unresponsive": "main process unresponsive",
    "renderer-crashed": "renderer process gone",
    "renderer-frozen": _SILENT,
    "renderer-busy": _SILENT,
    "renderer-blocked": _SILENT,
    "renderer-unresponsive": _SILENT,
    "debugger-paused": "paused in a debugger",
    "reload-loop": "the page keeps reloading",
    "no-frames": "the window paints no frames",
    "load-failed": "the page failed to load",
    "error-overlay": "a development server shows an error",
    "gpu-black": "blank after a GPU failure",
    "error-dialog": "a native dialog reports an error",
    "window-hung": "the window does not answer",
    "window-black": "the page paints, but the screen does not show it",
    "window-blank": "the window is blank",
    "off-screen": "the window is off the screen",
    "covered": "content is there but not visible",
    "empty-page": "the page is empty",
    "renderer-starved": "the renderer got too little processor time",
    "content-missing": "expected content is not on screen",
    "loading": "still loading",
    "warning": "the app is on screen, with a warning",
    "no-window": "no visible window",
    "dialog": "the app waits on a native dialog",
    "window-unseen": "the window is minimised, or another program hides it",
    "blank-or-hidden": "a blank window may be on screen",
    "window-stale": "the window's pixels may not be its own",
    "page-unreadable": "the page could not be read in full",
    "text-unseen": "the window's text cannot be read",
    "no-cdp": "no DevTools endpoint",
    "healthy": "",
}
"""Maps each cause to the `reason` in the probe's output line. The most serious cause comes first."""
FOUND_BEFORE_CONTENT = (
    *("app-exited", "main-unresponsive", "debugger-paused", "reload-loop", "no-frames", "no-window"),
    *(cause for cause in REASONS if cause.startswith("renderer-")),
    *("load-failed", "error-overlay", "gpu-black", "empty-page"),
)
"""The causes that are found before the search for a required text or element, and so do not depend on that search."""
UNSEEN = (
    *("no-cdp", "window-unseen", "window-stale", "dialog", "page-unreadable", "text-unseen", "blank-or-hidden"),
    "renderer-starved",
)
"""The causes that mean that the screen could not be observed. Their verdict is UNKNOWN."""
