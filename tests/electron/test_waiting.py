"""How long the probe waits for an app that it launched, and what it says of a splash screen and of a freeze."""

import re

import pytest
from builds import having
from desktop import Pages, says, serve
from electron_apps import write_build

slow = pytest.mark.electron
LOGO = "'<svg width=200 height=200><circle cx=100 cy=100 r=70 fill=gold /></svg>'"
THROWS = "<script>null.x</script>"
POLICY = 'data:text/html,<meta http-equiv=Content-Security-Policy content="%s-src https:">'
WHOLE_TIMEOUT = 30


def test_an_app_that_failed_and_went_quiet_is_not_waited_for(jot):
    found = says(jot.probe(f"ready(() => open('{THROWS}'));"), "RED", "empty-page", "TypeError", "--timeout")
    assert found["seconds"] < WHOLE_TIMEOUT


@slow
def test_a_script_that_a_policy_refuses_is_not_waited_for(jot):
    outcome = jot.probe(f"ready(() => new BrowserWindow().loadURL('{POLICY % 'script'}<script>boot()</script>'));")
    assert says(outcome, "RED", "empty-page", "went quiet")["seconds"] < WHOLE_TIMEOUT


@slow
def test_a_picture_that_a_policy_refuses_does_not_end_the_wait(jot):
    blank = f"new BrowserWindow(); w.loadURL('{POLICY % 'img'}<img hidden src=data:,>')"
    script = f"ready(() => {{ const w = {blank}; setTimeout(() => w.loadURL(page(NOTES)), 7000) }});"
    says(jot.probe(script), "GREEN", "healthy")


@slow
def test_a_timeout_that_is_given_is_waited_in_full(jot):
    found = says(jot.probe(f"ready(() => open('{THROWS}'));", "--timeout", "12s"), "RED", "empty-page")
    assert found["seconds"] >= 12


@slow
@pytest.mark.parametrize(
    "script",
    [
        f"open(`{THROWS}<script>setTimeout(() => document.write('${{NOTES}}'), 9000)</script>`)",
        "{ const w = open(''); setTimeout(() => w.loadURL(page(NOTES)), 9000) }",
        "{ const w = new BrowserWindow();"
        "w.loadURL('SITEdropped').catch(() => setTimeout(() => w.loadURL(page(NOTES)), 9000)) }",
    ],
    ids=["the page tries again", "only slow", "the main process tries again"],
)
def test_an_app_that_is_slow_or_tries_again_keeps_its_timeout(jot, script):
    says(jot.probe(f"ready(() => {script.replace('SITE', serve(Pages))});"), "GREEN", "healthy")


@slow
def test_a_small_timer_whose_request_was_answered_is_green(jot):
    request = f"fetch(`{serve(Pages)}healthy`, {{ mode: `no-cors` }})"
    html = f"<p id=p></p><script>setInterval(() => p.innerText = Date.now(), 500); {request}</script>"
    says(jot.probe(f"ready(() => open('{html}'));"), "GREEN", "healthy")


@slow
def test_words_beside_a_request_that_has_no_answer(jot):
    html = f"<p id=p></p><script>p.append(`Warten`); fetch(`{serve(Pages)}never`)</script>"
    outcome = jot.probe(f"ready(() => open('{html}'));", "--timeout", "8s")
    assert "/never" in says(outcome, "UNKNOWN", "loading")["detail"]


@slow
def test_words_beside_a_request_that_is_made_after_the_first_look(jot):
    html = f"<p id=p></p><script>p.append(`Warten`); setTimeout(() => fetch(`{serve(Pages)}never`), 3000)</script>"
    outcome = jot.probe(f"ready(() => open('{html}'));", "--timeout", "8s")
    assert "/never" in says(outcome, "UNKNOWN", "loading")["detail"]


@slow
def test_a_watch_does_not_stop_an_app_at_its_debugger_statements_in_a_new_renderer(jot):
    html = "page(NOTES + '<script>debugger; setInterval(() => { debugger }, 100)</script>')"
    moves = f"setTimeout(() => w.loadURL('{serve(Pages)}healthy').then(() => w.loadURL({html})), 3000)"
    script = f"ready(() => {{ const w = new BrowserWindow(); w.loadURL({html}); {moves} }});"
    says(jot.probe(script, "--watch", "7s"), "GREEN", "healthy")


@slow
def test_a_picture_is_unknown_and_the_backends_last_error_is_quoted(jot):
    script = "echo no runtime >&2; echo libva error: a healthy app prints this too >&2; exit 150"
    backend = f"require('child_process').spawn('sh', ['-c', '{script}'], {{ stdio: 'inherit' }})"
    found = says(jot.probe(f"ready(() => {{ open({LOGO}); {backend}; }});", "--timeout", "6s"), "UNKNOWN", "loading")
    assert "the app last printed: no runtime" in found["detail"]


@slow
@pytest.mark.parametrize("splash", [LOGO, "'<h1>Jot</h1><p>Un instant'"], ids=["picture", "words"])
def test_a_splash_that_stays_while_the_hidden_page_has_failed(jot, splash):
    script = f"ready(() => {{ open({splash}, {{ width: 400 }}); global.main = open('{THROWS}', {{ show: false }}); }});"
    found = says(jot.probe(script), "RED", "loading", "TypeError")
    assert found["seconds"] < WHOLE_TIMEOUT


@slow
def test_the_gate_is_told_that_a_picture_is_meant(harness):
    write_build(harness.folder / "build", f"ready(() => open({LOGO}));")
    skipped = [word for name in ("relaunch", "empty-settings", "renderer-crash") for word in ("--skip", name)]
    gate = ["gate", "build", "--var", "steady_for=1s", *skipped]
    harness(*gate, "--var", "start_within=8s").ends(3, "--shows or --text")
    assert "starts" in having(harness(*gate, "--shows", "svg").passes(), "pass")


@slow
def test_the_gate_fails_a_full_page_whose_script_is_missing_from_the_build(harness):
    page = harness.folder / "build/resources/app/index.html"
    write_build(harness.folder / "build", "ready(() => new BrowserWindow().loadFile('index.html'));")
    page.write_text("<h1>Notes</h1><input><button>Add</button><script src=renderer.js></script>")
    skipped = [word for name in ("relaunch", "empty-settings", "renderer-crash") for word in ("--skip", name)]
    outcome = harness("gate", "build", "--var", "start_within=8s", *skipped)
    assert "page-errors" in having(outcome.ends(1), "fail")


def blocked_for(seconds):
    block = f"require('child_process').spawnSync('sh', ['-c', 'sleep {seconds}; : --password hunter2'])"
    return f"ready(() => open(NOTES).once('ready-to-show', () => setTimeout(() => {block}, 1500)));"


@slow
def test_a_freeze_that_ends_is_reported_with_its_length(jot):
    (warning,) = [each for each in says(jot.probe(blocked_for(7)), "GREEN", "healthy")["warnings"] if "sleep" in each]
    assert float(re.match(r"the main process froze for ([\d.]+)s; its newest child was `sh -c sleep 7", warning)[1]) > 6


@slow
def test_a_freeze_that_does_not_end_names_the_child(jot):
    found = says(jot.probe(blocked_for(20), "--timeout", "8s"), "RED", "main-unresponsive")
    assert "`sh -c sleep 20; : --password ***`" in found["detail"]
