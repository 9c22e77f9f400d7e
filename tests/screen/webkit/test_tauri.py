"""A real Tauri app, healthy and with each fault that WebKit can show: ./dev webkit

Every RED of a running app is asked for with the probe's default timeout, which is 3 s.
"""

import json
import os
import shlex
import signal
import sys

import pytest
from desktop import says, stopped
from support import FIXTURES, until
from webkit_apps import TAURI, attach, driver_of, run_in, web_processes

from harness.screen.webkit.inspector import VARIABLE

pytestmark = pytest.mark.webkit
COVER = "position: fixed; inset: 0; background: #000"
PLANTED = {
    "empty-page": ("root.replaceChildren()", "the DOM has no content"),
    "covered": (f"document.body.insertAdjacentHTML('beforeend', '<div id=veil style=\"{COVER}\">')", "div#veil"),
    "load-failed": ("setTimeout(() => (location = 'http://127.0.0.1:%(port)s/'), 200)", "Connection refused"),
    "reload-loop": ("setTimeout(() => (location = 'reloading.html'), 200)", "has reloaded"),
    "renderer-busy": ("setTimeout(() => { for (;;); }, 200)", "is spinning"),
    "renderer-blocked": ("setTimeout(() => alert('Sure?'), 200)", "a dialog"),
}


@pytest.mark.parametrize("cause", PLANTED)
def test_a_fault_in_the_page(harness, screen, cause):
    app, (script, evidence) = screen.start_inspected(TAURI), PLANTED[cause]
    run_in(app, script % {"port": screen.ports.named("unused")})
    says(harness("probe", "--pid", app.pid), "RED", cause, evidence)


def test_a_healthy_app_and_then_faults_of_its_processes(harness, screen):
    app = screen.start_inspected(TAURI)
    found = says(harness("probe", "--pid", app.pid, "--text", "on your mind", "--timeout", "60s"), "GREEN", "healthy")
    assert found["saw"] == ["page", "screen"]
    says(harness("probe", screen.port, "--shows", "#absent"), "RED", "content-missing")
    says(harness("probe", screen.port, "--strict"), "UNKNOWN", "page-unreadable", "from before we attached")
    with stopped(web_processes(app)):
        says(harness("probe", "--pid", app.pid), "RED", "renderer-frozen", "WebKitWebProcess")
    with stopped([app.pid]):
        says(harness("probe", "--pid", app.pid), "RED", "main-unresponsive")
    os.kill(*web_processes(app), signal.SIGKILL)
    says(harness("probe", "--pid", app.pid), "RED", "renderer-crashed", "WebKitWebProcess is dead")


def test_launching(harness):
    says(harness("probe", "--strict", "--shows", "#draft", "--", *TAURI), "GREEN", "healthy")


def test_a_script_that_the_build_lacks(harness):
    outcome = harness("probe", "--", *TAURI, "lost-script.html")
    says(outcome, "RED", "empty-page", "an HTML page instead of this script (tauri://localhost/assets/bundle.js)")
    assert "the app then went quiet" in outcome.stderr


def test_a_style_sheet_that_the_build_lacks(harness):
    says(harness("probe", "--", *TAURI, "lost-style.html"), "RED", "covered", "its text cannot be seen", "theme.css")


def test_an_app_that_has_failed_but_has_a_timer_set_is_waited_for(harness):
    says(harness("probe", "--", *TAURI, "second-try.html"), "GREEN", "healthy")


@pytest.mark.parametrize(("script", "has_none"), [("0", True), ("setTimeout(() => {}, 1e6)", False)])
def test_timers_are_ruled_out_even_if_recording_began_late(screen, script, has_none):
    screen.env[VARIABLE] = f"127.0.0.1:{screen.port}"  # `start_inspected` would set timers of its own.
    with attach(screen.start([*TAURI, "lost-script.html"], ready="")) as browser:
        driver = driver_of(browser)
        driver.await_document()
        driver.evaluate(script, {})
        driver.window.requests.follow()
        (timers := driver.window.timers).start()
        until(lambda: driver.evaluate("await new Promise(requestAnimationFrame)", {}) and not timers.is_running)
        assert timers.has_found_none == has_none


def test_a_scenario(harness):
    harness.run(f"""
        app: {{command: {json.dumps(TAURI)}, display: true}}
        steps:
          - launch
          - wait: {{screen: green, text: Notes}}
          - {{type: "Café at 9: don't forget €5!", into: "#draft"}}
          - expect: {{js: localStorage.draft, equals: "Café at 9: don't forget €5!"}}
          - expect: {{screen: green, text: "don't forget"}}
          - press: Control+a
          - type: Tea
          - expect: {{element: textarea, text: Tea, count: 1}}
          - expect: {{js: "const text = await Promise.resolve(draft.value);\\ntext.length;", equals: 3}}
          - {{click: , text: Clear}}
          - wait: ^cleared true$
          - expect: {{page_errors: 0}}
          - eval: setTimeout(() => null.x)
          - wait: {{page_errors: 1}}
          - freeze: renderer
          - expect: {{screen: renderer-frozen}}
          - thaw: renderer
          - crash: renderer
          - expect: {{screen: renderer-crashed}}
          - crash
          - launch
          - wait: {{screen: green, text: Notes}}
    """).passes()


@pytest.mark.parametrize(("page", "code", "text"), [("index.html", 0, "PASS"), ("lost-script.html", 1, "bundle.js")])
def test_the_gate(harness, tmp_path, page, code, text):
    (build := tmp_path / "build").mkdir()
    (build / "notes").write_text(f"#!/bin/sh\nexec {shlex.join([*TAURI, page])}\n")
    (build / "notes").chmod(0o755)
    allowed = [f"--allow={each}" for each in (sys.prefix, sys.base_prefix, FIXTURES)]
    harness("gate", build, "--shows", "#draft", "--var", "start_within=12s", *allowed).ends(code, text)
