"""What `probe --watch` tells and keeps, on a real Chromium."""

import json
import os
import signal
import subprocess
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from desktop import Desktop, says, serve
from support import program, until

from harness.cli.probe_evidence import ProbeEvidence
from harness.process.display import VirtualDisplay
from harness.screen.probe.outcome import ProbeResult

thorough = pytest.mark.thorough
SECRET = "hunter2-hunter2"
HOARD = "function hoard() { (window.kept ??= []).push(new Array(1e6).fill(1.5)) }"


@pytest.fixture
def site(harness):
    """Serve a page whose script links to a source map."""
    harness.write("site/index.html", "<h1>Notes</h1><p>Rice and lentils</p><input><script src=built.js></script>")
    harness.write("site/built.js", f"{HOARD}\n//# sourceMappingURL=built.js.map")
    harness.write("site/built.js.map", '{"version": 3, "sources": ["src/undo.ts"], "mappings": "AAyCA"}')
    return serve(partial(SimpleHTTPRequestHandler, directory=harness.folder / "site"))


def open_built_page(app, site):
    with app.page(target := app.open("healthy")) as page:
        page.call("Page.navigate", url=site)
        until(lambda: page.evaluate("!!window.hoard"), 60)
    return target


def watch(harness, app, target, *options, duration="100s"):
    """Start a watch, and return it once it samples the page."""
    with app.page(target) as page:
        page.call("Runtime.enable")
        probe = harness.start("probe", app.port, "--watch", duration, "--timeout", "20s", "--out", "out", *options)
        while "crash-harness" not in json.dumps(page.events):
            page.events.clear()
            page.await_event("Runtime.executionContextCreated")
    return probe


def journal(harness):
    return next((json.loads(path.read_text()) for path in harness.folder.glob("out/*-journal.json")), None)


def test_a_watch_that_is_killed_or_interrupted_has_kept_its_evidence_without_secrets(harness, desktop):
    harness.env["API_TOKEN"] = SECRET
    with desktop.page(target := desktop.open("healthy")) as page:
        page.evaluate(f"document.title = '{SECRET}'; setTimeout(() => {{ throw Error('<b>{SECRET}') }})")
    probe = watch(harness, desktop, target)
    saved_meanwhile = until(lambda: journal(harness), 60)
    assert (saved_meanwhile["finished"], bool(saved_meanwhile["samples"])) == (False, True)
    probe.send_signal(signal.SIGTERM)
    outcome = harness.finish(probe).ends(143, "the watch did not finish", "report.html")
    assert not outcome.stdout
    assert journal(harness)["at"] > saved_meanwhile["at"]
    page = (harness.folder / "out/report.html").read_text()
    assert all(each in page for each in ("UNKNOWN", "&lt;b&gt;***", "<polyline", "data:image/png"))
    assert not [path for path in (harness.folder / "out").iterdir() if SECRET.encode() in path.read_bytes()]


def test_a_probe_writes_a_page_but_not_over_another_tools(harness, desktop):
    desktop.open("healthy")
    harness.write("out/report.html", "coverage")
    found = says(harness("probe", desktop.port, "--timeout", "60s", "--out", "out"), "GREEN", "healthy")
    assert "data:image/png" in (harness.folder / found["report"]).read_text()
    assert (harness.folder / "out/report.html").read_text() == "coverage"


def test_a_page_that_another_tool_writes_during_a_watch_is_kept(tmp_path):
    evidence, outcome = ProbeEvidence(str(tmp_path)), ProbeResult.unreachable("no port")
    evidence.save(outcome)
    assert "no port" in (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").write_text("coverage")
    evidence.save(outcome)
    assert (tmp_path / "report.html").read_text() == "coverage"


@thorough
@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_is_a_warning_that_names_its_source_and_garbage_is_not(harness, desktop, site, leaks):
    target = open_built_page(desktop, site)
    probe = watch(harness, desktop, target, duration="10s")
    with desktop.page(target) as page:
        page.evaluate(f"setInterval(() => {{ hoard(); if (!{json.dumps(leaks)}) kept = [] }}, 300)")
    found = says(outcome := harness.finish(probe), "GREEN", "healthy")
    assert any("memory keeps growing: the renderer" in each for each in found["warnings"]) == leaks
    assert ("at hoard (src/undo.ts:42:1)" in outcome.stderr) == leaks
    says(harness("probe", desktop.port, "--timeout", "60s", "--like", "out"), "GREEN", "healthy")


@thorough
def test_a_loop_that_allocates_is_named_and_runs_on(harness, desktop):
    target = desktop.open("healthy")
    probe = watch(harness, desktop, target, "--timeout", "4s")
    with desktop.page(target) as page:
        page.call("Runtime.enable")
        page.evaluate(f"{HOARD}; setTimeout(() => {{ for (let i = 0; ; i++) if (i < 50) hoard() }})")
        found = says(harness.finish(probe), "RED", "renderer-busy", "still alive, allocated", "at hoard")
        assert "the largest allocator was hoard" in found["detail"]
    says(harness("probe", desktop.port, "--timeout", "6s"), "RED", "renderer-busy")


@thorough
def test_a_gpu_process_that_is_replaced_is_a_warning(harness, own_desktop):
    probe = watch(harness, own_desktop, own_desktop.open("healthy"), "--strict", duration="8s")
    until(lambda: journal(harness), 60)
    os.kill(*own_desktop.pids("GPU"), signal.SIGKILL)
    says(harness.finish(probe), "RED", "warning", "the GPU process died 1 time", "killed by SIGKILL, and pid")


@thorough
def test_a_page_that_dies_of_its_leak_is_told_in_terms_of_its_source(harness, site, tmp_path):
    with closing(Desktop(tmp_path / "small", "--js-flags=--max-old-space-size=64")) as app:
        probe = watch(harness, app, target := open_built_page(app, site))
        until(lambda: journal(harness), 60)
        with app.page(target) as page:
            page.evaluate("setInterval(hoard, 100)")
        says(harness.finish(probe), "RED", "renderer-crashed", "ran out of memory", "at hoard (src/undo.ts:42:1)")


@thorough
def test_a_page_that_is_paused_at_its_limit_for_us_goes_on_when_we_are_killed(harness, tmp_path):
    with closing(Desktop(tmp_path / "small", "--js-flags=--max-old-space-size=64")) as app:
        probe = watch(harness, app, target := app.open("healthy"))
        until(lambda: journal(harness), 60)
        probe.send_signal(signal.SIGSTOP)
        with app.page(target) as page:
            page.call("Inspector.enable")
            page.call("Runtime.enable")
            page.call("Debugger.enable")
            page.evaluate(f"{HOARD}; setInterval(hoard, 20)")
            page.await_event("Debugger.paused")
            probe.kill()
            harness.finish(probe)
            page.send("Debugger.disable")
            page.await_event("Inspector.targetCrashed")


@thorough
def test_a_launched_app_without_pages_has_its_memory_kept(harness):
    says(harness("probe", "--watch", "1s", "--out", "out", "--", program("xcalc")), "GREEN", "healthy")
    assert [each["role"] for each in journal(harness)["usage"] if each["samples"]] == ["main"]


@thorough
def test_a_native_window_that_is_already_open_is_watched_until_its_app_ends(harness, tmp_path):
    with closing(VirtualDisplay(tmp_path)) as display:
        harness.env |= display.environment()
        with subprocess.Popen([program("xcalc")], env=os.environ | display.environment()) as app:
            try:
                probe = harness.start("probe", "--pid", app.pid, "--watch", "100s", "--timeout", "20s", "--out", "out")
                assert until(lambda: journal(harness), 60)["verdict"] == "GREEN"
            finally:
                app.kill()
        says(harness.finish(probe), "RED", "app-exited", "the main process", "-earlier-1.png")


@thorough
def test_a_watch_that_is_interrupted_before_its_app_shows_anything_is_kept(harness):
    app = ["sh", "-c", "sleep 1; touch started; exec sleep 60"]
    probe = harness.start("probe", "--watch", "100s", "--no-switches", "--out", "out", "--", *app)
    until((harness.folder / "started").exists, 60)
    probe.send_signal(signal.SIGINT)
    harness.finish(probe).ends(130, "interrupted during its first look")
    assert journal(harness)["verdict"] == "UNKNOWN"
