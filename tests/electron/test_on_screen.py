"""Only what a person can see of an Electron app is judged: its windows, views and webviews."""

import re
import time
from contextlib import closing

import pytest
from desktop import says

from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.criteria import ScreenCriteria
from harness.screen.pages.examine import Examination
from harness.screen.pages.protocol import Endpoint

slow = pytest.mark.electron
BRIEFLY = ("--timeout", "6s")
WEBVIEWS = "{ webPreferences: { webviewTag: true } }"
TICKING = "`<p id=clock></p><script>setInterval(() => (clock.textContent = Date.now()), 30)</script>`"
SPINNER = "'<progress style=\"margin: 45vh 40vw\"></progress>'"
# On X11, Electron lays out a view only if it is added once the window is on screen.
VIEWS = """
function withViews(html, ...views) {
  const window = open(html, { title: "Host" });
  window.once("ready-to-show", () => {
    for (const [content, bounds] of views) {
      const view = new BrowserView();
      window.addBrowserView(view);
      if (bounds) view.setBounds(bounds);
      view.webContents.loadURL(page(content, "View"));
    }
  });
}
const BELOW_THE_BAR = { x: 0, y: 40, width: 800, height: 530 };
const TOOLBAR = '<nav style="height: 40px; background: #ddd"><button>Back</button> <input value=Home></nav>';
"""
STAYS_GREEN = """
- launch
- wait: {screen: green, text: Lentils}
- {watch: {screen: green}, for: 1s}
"""


@pytest.mark.parametrize(
    "hidden",
    [
        "open('<div></div>', { show: false })",
        pytest.param(f"open({SPINNER}, {{ show: false }})", marks=slow),
        pytest.param("open('<div></div>', { x: -9000, y: 0, enableLargerThanScreen: true })", marks=slow),
        pytest.param("open('<div></div>', { show: false, webPreferences: { offscreen: true } })", marks=slow),
        pytest.param("new BrowserWindow({ show: false })", marks=slow),
        pytest.param("new BrowserWindow({ show: false }).loadFile('absent.html').catch(() => {})", marks=slow),
    ],
)
def test_a_window_that_nobody_sees_is_not_blamed(jot, hidden):
    jot.run(f"ready(() => {{ global.worker = {hidden}; open(NOTES); }});", STAYS_GREEN).passes()


@slow
@pytest.mark.parametrize(
    "main",
    [
        "open(NOTES).webContents.openDevTools({ mode: 'right' })",
        "open(NOTES, { webPreferences: { zoomFactor: 2 } })",
        "open(NOTES, { title: 'Error log', modal: true, parent: open(NOTES), width: 500, height: 400 })",
    ],
    ids=["docked DevTools", "zoomed", "modal"],
)
def test_a_page_that_does_not_fill_its_window_is_still_told_from_a_worker(jot, main):
    script = f"ready(() => {{ global.worker = open('<div></div>', {{ show: false }}); {main}; }});"
    jot.run(script, "[launch, wait: {screen: green, strict: true}, {watch: {screen: green}, for: 2s}]").passes()


@slow
@pytest.mark.parametrize(
    "script",
    [
        "withViews('<nav>Inbox<br>Sent</nav>', ['<p>', { x: 180, y: 0, width: 620, height: 570 }])",
        "open('<p>', { title: 'Sign in', modal: true, parent: open(NOTES), width: 500, height: 400 })",
        "[open(NOTES, { x: 0, y: 0, width: 600 }), open('<script>0</script>', { x: 620, y: 0, width: 600 })]",
    ],
    ids=["view beside a sidebar", "modal", "second window"],
)
def test_a_blank_page_that_a_person_sees_is_not_by_design(jot, script):
    says(jot.probe(f"{VIEWS} ready(() => {script});", "--timeout", "8s"), "RED", "empty-page")


def test_steps_go_to_the_window_that_is_on_screen(jot):
    script = "ready(() => { global.worker = open('<input>', { show: false }); open(NOTES); });"
    steps = """
    - launch
    - wait: {screen: green}
    - {type: Oats, into: input}
    - expect: [{screen: green, text: Oats}, {js: document.querySelector('h1').textContent, equals: Notes}]
    """
    jot.run(script, steps).passes()


@pytest.mark.parametrize(
    ("shown", "cause"), [("''", "empty-page"), pytest.param(SPINNER, "loading", marks=slow)], ids=["blank", "spinner"]
)
def test_a_hidden_twin_that_paints_does_not_excuse_the_window_on_screen(jot, shown, cause):
    script = f"ready(() => {{ open({shown}); global.twin = open(NOTES + {TICKING}, {{ show: false }}); }});"
    says(jot.probe(script, *BRIEFLY), "RED", cause, "was never shown")


@pytest.mark.parametrize(
    ("script", "cause", "text"),
    [
        ("open(NOTES, { width: 1, height: 22 })", "no-window", "'Jot' is 1x22"),
        ("withViews('', [NOTES])", "empty-page", "'View' is a view with no size"),
        pytest.param("withViews(TOOLBAR, [NOTES])", "empty-page", "'View' is a view with no size", marks=slow),
        pytest.param("withViews(TOOLBAR, ['', BELOW_THE_BAR])", "empty-page", "the DOM has no content", marks=slow),
        pytest.param("open(NOTES, { show: false })", "no-window", "'Jot' was never shown", marks=slow),
        pytest.param(f"open({TICKING}, {{ show: false }})", "no-window", "'Jot' was never shown", marks=slow),
        pytest.param(
            "new BrowserWindow({ show: false }).loadFile('absent.html')", "no-window", "absent.html", marks=slow
        ),
        pytest.param("new BrowserWindow()", "no-window", "has loaded no page", marks=slow),
    ],
)
def test_what_keeps_the_app_from_being_seen_is_named(jot, script, cause, text):
    found = says(jot.probe(f"{VIEWS} ready(() => {{ global.window = {script}; }});", *BRIEFLY), "RED", cause)
    assert text in found["detail"]


@pytest.mark.parametrize(
    "script",
    [
        "withViews('<div></div>', [NOTES, BELOW_THE_BAR])",
        pytest.param("withViews(TOOLBAR, [NOTES, BELOW_THE_BAR], ['<div></div>'])", marks=slow),
    ],
)
def test_a_view_is_part_of_its_window(jot, script):
    jot.run(f"{VIEWS} ready(() => {script});", STAYS_GREEN).passes()


def webviews(*pages):
    tags = "".join(f'<webview src="${{page({html})}}" style="{style}"></webview>' for html, style in pages)
    return f"ready(() => open(`{tags}`, {WEBVIEWS}));"


def test_a_webview_is_read_and_driven_as_a_frame(jot):
    adds = 'NOTES + \'<script>document.querySelector("button").onclick = () => console.log("added")</script>\''
    steps = """
    - launch
    - wait: {screen: green, text: Lentils}
    - {type: Oats, into: input}
    - press: x
    - click: button
    - wait: ^added$
    - expect: {screen: green, text: Oatsx}
    """
    jot.run(webviews(("''", "display: none"), (adds, "height: 100vh")), steps).passes()


@slow
def test_a_blank_webview_is_not_excused_by_a_hidden_one(jot):
    throws = "'<script>throw Error(\"no notes\")</script>'"
    outcome = jot.probe(webviews((throws, "height: 100vh"), ("NOTES", "display: none")), *BRIEFLY)
    says(outcome, "RED", "empty-page", "in the frame", "no notes")


UNDER_DEVTOOLS = """
ready(() => {{
  const {{ webContents }} = open({});
  webContents.once("did-finish-load", () => webContents.openDevTools({{ mode: "detach" }}));
  webContents.once("devtools-opened", async () => {{
    const covered = 'new Promise((done) => setInterval(() => document.hidden && done(), 20))';
    await webContents.executeJavaScript(covered);
    console.log("up");
  }});
}});
"""


@pytest.mark.parametrize(
    ("html", "colour", "cause"), [("NOTES", "GREEN", "healthy"), pytest.param("''", "RED", "empty-page", marks=slow)]
)
def test_a_window_that_devtools_cover_is_judged(harness, jot, html, colour, cause):
    with jot.running(UNDER_DEVTOOLS.format(html)) as app:
        says(harness("probe", *BRIEFLY, app.port), colour, cause)


def without_a_screen(app, seconds, window=None):
    with closing(ChromiumBrowser(Endpoint("127.0.0.1", app.port))) as browser:
        browser.environment = {"WAYLAND_DISPLAY": "wayland-0"}
        diagnosis = Examination(browser, ScreenCriteria(window), launched=False).run(
            time.monotonic() + seconds, browser.pause
        )
    assert "screen" not in diagnosis.saw
    return diagnosis


UP = "setTimeout(() => console.log('up'), 500)"
UNFOCUSED = (
    "const w = open('{}', {{ show: false, x: 0, y: 0 }}); w.once('ready-to-show', () => (w.showInactive(), " + UP + "))"
)


@pytest.mark.parametrize(
    "script",
    [
        f"ready(() => {{ open(NOTES); global.worker = open('<div></div>', {{ show: false }}); {UP}; }});",
        pytest.param(f"{VIEWS} ready(() => {{ withViews(TOOLBAR, [NOTES, BELOW_THE_BAR]); {UP}; }});", marks=slow),
        pytest.param(UNDER_DEVTOOLS.format("NOTES"), marks=slow),
        pytest.param(
            f"ready(() => {{ open(NOTES); open('<div></div>', {{ show: false, x: 0, y: 0 }}); {UP}; }});", marks=slow
        ),
    ],
    ids=["worker", "view", "devtools", "worker elsewhere"],
)
def test_a_healthy_app_is_green_where_no_screen_can_be_read(jot, script):
    with jot.running(script) as app:
        for _ in range(2):  # A hidden window may give the second probe a screenshot, though it gave the first none.
            found = without_a_screen(app, 8)
            assert found.cause == "healthy", found.detail


@slow
def test_a_hidden_spinner_is_not_red_where_no_screen_can_be_read(jot):
    script = f"ready(() => {{ open(NOTES, {{ title: 'Main' }}); open({SPINNER}, {{ show: false }}); {UP}; }});"
    with jot.running(script) as app:
        # While a hidden page animates, it answers each request for a screenshot, just as a shown page does.
        assert without_a_screen(app, 8).cause in ("healthy", "blank-or-hidden")
        assert without_a_screen(app, 8, re.compile("Main")).cause == "healthy"


@slow
@pytest.mark.parametrize(
    ("script", "colour"),
    [
        (f"ready(() => {{ open(''); open(NOTES, {{ width: 300, height: 300 }}); {UP}; }});", "RED"),
        (
            "ready(() => { const w = open(NOTES); w.once('ready-to-show', () => (w.hide(), console.log('up'))); });",
            "UNKNOWN",
        ),
        (f"ready(() => {{ open(NOTES); {UNFOCUSED.format('<div></div>')}; }});", "UNKNOWN"),
        (f"ready(() => {{ open(NOTES); {UNFOCUSED.format('')}; }});", "UNKNOWN"),
    ],
    ids=["blank beside a palette", "hidden or covered", "shown twin of the worker", "shown with an empty body"],
)
def test_no_screen_is_no_excuse(jot, script, colour):
    with jot.running(script) as app:
        assert without_a_screen(app, 4).colour == colour


@slow
@pytest.mark.parametrize(
    "script",
    ["open(NOTES, { title: 'View' }); open('<p>', { title: 'Host' })", "withViews('<p>', [NOTES, BELOW_THE_BAR])"],
    ids=["two windows", "view"],
)
def test_with_no_screen_only_the_user_can_say_that_a_blank_window_holds_a_view(jot, script):
    with jot.running(f"{VIEWS} ready(() => {{ {script}; {UP}; }});") as app:
        assert without_a_screen(app, 8, re.compile("View")).cause == "healthy"
        found = without_a_screen(app, 4)
        assert (found.colour, found.cause, found.window.title) == ("UNKNOWN", "blank-or-hidden", "Host")
