"""A renderer that dies, and an app that starts itself again."""

import json

import pytest
from desktop import says

slow = pytest.mark.electron
RELOADS = """
ready(() => {
  const window = open(NOTES);
  window.webContents.on("render-process-gone", () => (console.log("gone"), window.reload()));
});
"""
RESTARTS = """
ready(() => {
  const isFirst = !process.argv.includes("--again");
  const window = open(isFirst ? NOTES : NOTES + "<p>Updated");
  function restart() {
    app.relaunch({ args: [...process.argv.slice(1), "--again"] });
    app.exit(0);
  }
  if (isFirst) window.once("ready-to-show", () => setTimeout(restart, 1500));
});
"""


@pytest.mark.parametrize("reason", ["crashed", *(pytest.param(each, marks=slow) for each in ("oom", "killed"))])
def test_one_crash_is_one_death_and_a_reloaded_window_is_healthy(jot, reason):
    steps = f"""
    - launch
    - wait: {{screen: green}}
    - {{crash: renderer, reason: {reason}}}
    - wait: {{screen: green, text: Lentils}}
    - expect: [{{output: ^gone$, count: 1}}, reloads: 1]
    """
    jot.run(RELOADS, steps).passes()


def test_a_window_that_is_not_reloaded_stays_dead(jot):
    steps = "[launch, wait: {screen: green}, crash: renderer, {wait: {screen: green}, timeout: 1s}]"
    jot.run("ready(() => open(NOTES));", steps).fails("renderer-crashed", "SIGTRAP")


@slow
def test_a_renderer_that_hangs_can_be_crashed(jot):
    steps = """
    - launch
    - wait: {screen: green}
    - eval: setTimeout(() => { console.log("spinning"); for (;;); })
    - wait: ^spinning$
    - crash: renderer
    - wait: {screen: green}
    """
    jot.run(RELOADS, steps).passes()


@slow
def test_a_crash_never_meets_a_screenshot(jot):
    steps = """
    - launch
    - repeat: 12
      steps:
        - wait: {element: h1}
        - watch: {processes: 1..}
          steps: [wait: {screen: green}, crash: renderer]
    - wait: {screen: green}
    - expect: {output: ^gone$, count: 12}
    """
    jot.run(RELOADS, steps).passes()


@pytest.mark.parametrize("others", ["", pytest.param("open(NOTES, { x: 0, y: 0, width: 300 });", marks=slow)])
def test_a_renderer_that_died_before_we_came_is_told(harness, jot, others):
    script = f"""
    crashReporter.start({{ uploadToServer: false }});
    ready(() => {{
      const {{ webContents }} = open(NOTES);
      {others}
      webContents.once("did-finish-load", () => webContents.forcefullyCrashRenderer());
      webContents.on("render-process-gone", () => console.log("up"));
    }});
    """
    with jot.running(script) as app:
        says(harness("probe", "--timeout", "20s", app.port), "RED", "renderer-crashed", "newest minidump")


def test_an_app_that_starts_itself_again_is_followed_on_port_0(jot):
    jot.run(RESTARTS, "[launch, wait: {screen: green, text: Updated}, quit]").passes()


@slow
def test_a_watch_follows_an_app_that_starts_itself_again(jot):
    says(jot.probe(RESTARTS, "--watch", "7s"), "GREEN", "healthy")


def test_watching_a_page_does_not_raise_its_heaps_limit(jot):
    """V8 quadruples the limit for a debugger, which would let this page live."""
    script = "app.commandLine.appendSwitch('js-flags', '--max-old-space-size=64'); ready(() => open(NOTES));"
    steps = """
    - launch
    - wait: {screen: green}
    - eval: window.kept = []; setInterval(() => kept.length < 45 && kept.push(Array(1e6).fill(kept)), 20)
    - {wait: {screen: renderer-crashed}, timeout: 20s}
    """
    jot.run(script, steps).passes()


@slow
def test_a_failed_scenario_keeps_the_story_the_dump_and_the_last_picture(harness, jot):
    script = "crashReporter.start({ uploadToServer: false }); ready(() => open(NOTES));"
    steps = "[launch, wait: {screen: green}, {crash: renderer, reason: oom}, expect: {screen: green}]"
    outcome = jot.run(script, steps).fails("ran out of memory").ends(1, "minidump: SIGTRAP", "jot 1.0.0, Electron")
    assert {"dump", "screenshot"} <= {each["kind"] for each in outcome.record["scenarios"][0]["attachments"]}


@slow
def test_a_main_process_with_an_inspector_still_quits(harness, jot):
    command = [*jot.command("ready(() => open(NOTES));"), "--remote-debugging-port=0", "--inspect=0"]
    steps = "[launch, wait: Debugger attached, wait: {screen: green}, quit, expect: {exit: 0}]"
    harness.run(f"app: {json.dumps(command)}\nsteps: {steps}").passes()


@slow
@pytest.mark.parametrize(
    ("ending", "colour", "text"), [("app.relaunch()", "UNKNOWN", "started again"), ("", "RED", "app-exited")]
)
def test_an_attached_watch_tells_a_restart_from_an_exit(harness, jot, ending, colour, text):
    script = f"""
    ready(() => {{
      const window = open(NOTES);
      window.once("ready-to-show", () => console.log("up"));
      if (!fs.existsSync(__dirname + "/ran")) setTimeout(() => {{ {ending}; app.exit(0); }}, 6000);
      else setTimeout(() => app.exit(0), 5000);
      fs.writeFileSync(__dirname + "/ran", "");
    }});
    """
    with jot.running(script) as app:
        harness("probe", "--watch", "30s", app.port).ends(3 if ending else 1, colour, text)


@slow
def test_a_failed_sweep_does_not_tell_its_own_kill_as_the_apps_death(harness, jot):
    script = "ready(() => { fs.writeFileSync('notes', 'new'); open(NOTES); });"
    scenario = {
        "app": [*jot.command(script), "--remote-debugging-port=0"],
        "setup": [{"write": "notes", "text": "old"}],
        "steps": [
            "launch",
            {"wait": {"screen": "green"}},
            {"sleep": "1s"},
            "crash",
            {"expect": {"old_or_new": "notes"}},
        ],
        "sweep": {"only": "notes"},
    }
    assert "What happened" not in harness.run(json.dumps(scenario)).fails("notes is empty").stdout
