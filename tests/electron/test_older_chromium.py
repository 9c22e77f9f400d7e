"""All that we ask of DevTools and of a page gives the same answer on Electron, whose Chromium is years older."""

import time
from contextlib import closing

import pytest
from desktop import LOADED, App, Pages, get, serve
from electron_apps import ENVIRONMENT, electron, write_app
from page_verdicts import NO_APP, SPARSE, STAND_INS
from support import until

from harness.process.display import VirtualDisplay
from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.explain import explanation
from harness.screen.pages.examine import Examination
from harness.screen.pages.protocol import Endpoint

slow = pytest.mark.electron
VIEWER = """
app.commandLine.appendSwitch("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost");
ready(() => open("", { width: 500, height: 400, frame: false }));
"""


@pytest.fixture(scope="module")
def probe_page(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("viewer"), serve(Pages)
    argv = [electron(), write_app(folder / "app", VIEWER), "--remote-debugging-port=0"]
    with (
        closing(VirtualDisplay(folder)) as display,
        closing(App(argv, folder, env := ENVIRONMENT | display.environment())) as app,
    ):
        (target,) = until(lambda: get(app.port, "/json/list"))

        def probe_page(page, patience):
            with app.page(target["id"]) as client:
                client.call("Page.navigate", url=site + page)
                until(lambda: client.evaluate(LOADED), 60)
            with closing(ChromiumBrowser(Endpoint("127.0.0.1", app.port))) as browser:
                browser.environment = env
                diagnosis = Examination(browser, ScreenCriteria(), launched=False).run(
                    time.monotonic() + patience, browser.pause
                )
            return "\n".join([*explanation(diagnosis), *diagnosis.warnings])

        yield probe_page


@slow
@pytest.mark.parametrize("page", SPARSE)
def test_a_sparse_page_is_green(probe_page, page):
    assert probe_page(page, 30).startswith("GREEN healthy")


@slow
@pytest.mark.parametrize(("page", "verdict", "texts"), NO_APP + STAND_INS)
def test_a_page_that_shows_no_app(probe_page, page, verdict, texts):
    told = probe_page(page, 3)
    assert told.startswith(verdict)
    assert all(text in told for text in texts), told


@pytest.fixture
def site():
    return serve(Pages)


def test_a_servers_404_page_is_not_green(jot, site):
    script = f"ready(() => new BrowserWindow().loadURL('{site}gone'));"
    jot.run(script, "[launch, wait: {screen: load-failed}]").passes("HTTP status 404")


@slow
def test_a_page_that_has_not_come_yet_is_loading(jot, site):
    script = f"ready(() => new BrowserWindow().loadURL('{site}never'));"
    jot.run(script, "[launch, sleep: 2s, expect: {screen: loading}]").passes()


@pytest.mark.parametrize(("kept", "code"), [("window.kept = ", 1), pytest.param("", 0, marks=slow)])
def test_array_buffers_count_as_growth_of_the_heap(jot, kept, code):
    steps = f"""
    - launch
    - wait: {{screen: green}}
    - snapshot: calm
    - eval: void ({kept}new Uint8Array(50e6).fill(1))
    - expect: {{heap_growth: 20MiB, since: calm}}
    """
    jot.run("ready(() => open(NOTES));", steps).ends(code)


@slow
def test_every_way_to_drive_a_page(harness, jot):
    harness.write("picked.txt", "words")
    script = """
    const FORM = `<input type=file onchange="console.log('picked', files[0].name)">
      <button id=choose onclick="document.querySelector('input').click()">Choose</button>
      <button id=ask onclick="console.log('answered', confirm('Sure?'))">Ask</button>
      <p id=card draggable=true ondragstart="event.dataTransfer.setData('text/plain', 'card')">Card</p>
      <p id=bin ondragover="event.preventDefault()" ondrop="console.log('dropped')">Bin</p>`;
    ready(() => {
      open(FORM, { title: "Form", x: 0, y: 0, width: 600 });
      open(NOTES, { title: "Other", x: 620, y: 0, width: 600 });
    });
    """
    steps = """
    - launch
    - wait: {screen: green, text: Lentils}
    - {upload: $here/picked.txt, into: '#choose', window: Form}
    - wait: ^picked picked.txt$
    - {drag: '#card', to: '#bin', window: Form}
    - wait: ^dropped$
    - {freeze: renderer, window: Other}
    - expect: [{screen: renderer-frozen, window: Other}, {screen: green, window: Form}]
    - {thaw: renderer, window: Other}
    - {click: '#ask', window: Form}
    - dialog: accept
    - wait: ^answered true$
    - eval: setTimeout(function spin() { const spinOnce = () => Math.random(); for (;;) spinOnce(); })
      window: Other
    - wait: {screen: renderer-busy, window: Other}
    """
    jot.run(script, steps).passes("in spin")
