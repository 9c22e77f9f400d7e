"""The `suspend` step: the shipped scenarios with their planted bugs, logind, the relay and DevTools."""

import pytest
from support import FIXTURES, ROOT

from harness import ScenarioUnknown, Session

SLEEP = ROOT / "scenarios/sleep"
LISTENER = """
    import time
    from jeepney import DBusAddress, MatchRule, message_bus, new_method_call, new_method_return
    from jeepney.io.blocking import open_dbus_connection

    bus = open_dbus_connection("SYSTEM", enable_fds=True)
    logind = DBusAddress("/org/freedesktop/login1", "org.freedesktop.login1", "org.freedesktop.login1.Manager")
    bus.send_and_get_reply(message_bus.AddMatch(MatchRule(member="PrepareForSleep")))
    (inhibitor,) = bus.send_and_get_reply(new_method_call(logind, "Inhibit", "ssss", ("sleep", "", "", "delay"))).body
    began = time.time()
    print("ready")
    while message := bus.receive():
        if message.header.message_type.name == "method_call":
            bus.send(new_method_return(message))
            if is_asleep:
                time.sleep(0.3)
            print("asleep" if is_asleep else "awake", "after", int((time.time() - began) / 3600), "hours")
            inhibitor.close()
        else:
            (is_asleep,) = message.body
"""
PAGE = """
    <title>Clock</title><h1>A page with a clock</h1><iframe src="data:text/html,inner"></iframe>
    <script>began = Date.now(); console.log("hello"); setTimeout(() => { throw new Error("early") })</script>
"""


@pytest.mark.parametrize("name", ["watchdog", "upload", pytest.param("recorder", marks=pytest.mark.electron)])
def test_each_sound_twin_passes(harness, name):
    harness("run", SLEEP / f"{name}.yaml").passes()


@pytest.mark.parametrize(
    ("name", "bug", "said"),
    [
        ("watchdog", "wall-clock", "hung for 480 minutes"),
        ("upload", "expired-token", "the token has expired"),
        pytest.param("upload", "dead-socket", "the upload gets an answer", marks=pytest.mark.thorough),
        pytest.param("recorder", "black-after-sleep", "black", marks=pytest.mark.electron),
    ],
)
def test_each_bug_of_waking_fails(harness, name, bug, said):
    harness("run", SLEEP / f"{name}.yaml", "--var", f"bug={bug}").ends(1, said)


@pytest.mark.electron
def test_the_soak_passes_when_it_is_short(harness):
    harness("run", SLEEP / "soak.yaml").passes()


def test_the_sleep_waits_for_an_inhibitor(harness):
    harness.write("listener.py", LISTENER)
    harness.run("""
        app: $python $here/listener.py
        steps: [launch, wait: ready, suspend: 8h, wait: asleep after 0 hours, wait: awake after 8 hours]
    """).passes()


def test_a_frozen_app_cannot_be_put_to_sleep(harness):
    harness.run("app: sleep 60\nsteps: [launch, freeze, suspend: 8h, expect: {processes: 1}]").is_unknown("`thaw` it")


@pytest.mark.thorough
def test_a_connection_that_the_sleep_cut_gives_an_error(harness):
    scenario = (SLEEP / "upload.yaml").read_text().replace("$here/../..", str(ROOT)).replace(": silence", ": cut")
    harness.run(scenario).passes()
    harness.run(scenario, "--var", "bug=dead-socket").ends(1, "ConnectionResetError")


def test_a_sleep_that_finds_no_connection_to_cut_is_unknown(harness):
    scenario = "steps: [{relay: $port.relay, to: $port}, {suspend: 8h, connections: cut}, expect: {not: {file: x}}]"
    harness.run(scenario).is_unknown("never took effect")


def test_a_window_is_the_same_window_after_devtools_has_connected_again(harness):
    harness.write("app/index.html", PAGE)
    harness.write("app/package.json", '{"name": "clock", "version": "1.0.0", "main": "main.js"}')
    harness.write(
        "app/main.js",
        """
        const { app, BrowserWindow, powerMonitor } = require("electron");
        app.whenReady().then(() => {
          powerMonitor.on("resume", () => console.log("resumed"));
          new BrowserWindow().loadFile("index.html");
        });
        """,
    )
    harness.run(f"""
        app: $python {FIXTURES}/electron/runtime.py $here/app --remote-debugging-port=0
        timeout: 30s
        steps:
          - launch
          - wait: early
          - wait: {{screen: green}}
          - snapshot: evening
          - watch: {{js: document.title}}
            steps:
              - repeat: 2
                steps: [suspend: 8h, wait: resumed, eval: console.log("hello again")]
          - expect:
              - {{js: Math.floor((Date.now() - began) / 3600e3), equals: 16}}
              - {{reloads: 0, since: evening}}
              - {{page_errors: 0, since: evening}}
              - {{output: ^hello$, count: 1}}
              - {{output: ^hello again$, count: 2}}
              - {{screen: green}}
    """).passes()


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_a_sweep_refuses_to_sleep(harness, command):
    scenario = "app: sleep 9\nsetup: [{repeat: 1, steps: [suspend: 1h]}]\nsteps: [launch, crash, expect: {file: x}]\n"
    outcome = harness.run(scenario + "sweep: true" * (command == "run"), command=command)
    outcome.is_refused("`suspend` does not work in a sweep", "scenario.yaml:2")


def test_a_session_must_say_beforehand_that_it_will_sleep(tmp_path):
    with Session(["sleep", "60"], out=tmp_path / "early", can_suspend=True) as app:
        app.launch()
        app.step(suspend="8h")
        app.expect(processes=1)
    with pytest.raises(ScenarioUnknown, match="can_suspend"), Session(["sleep", "60"], out=tmp_path / "late") as app:
        app.launch()
        app.step(suspend="8h")
