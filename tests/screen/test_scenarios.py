"""Window steps and checks, in scenarios on real Chromium and Electron."""

import json
import sys
from textwrap import indent

from electron_apps import write_app
from support import FIXTURES, ROOT

SCENARIOS = ROOT / "scenarios"


def on_page(steps, page="healthy", port="0", switches=()):
    app = json.dumps([sys.executable, str(FIXTURES / "pages.py"), page, f"--remote-debugging-port={port}", *switches])
    return f"app: {app}\nvars: {{name: 'a\"`b'}}\nsteps:\n{indent('- launch', ' ' * 8)}{steps}"


def test_the_killed_window_comes_back(harness):
    harness("run", SCENARIOS / "window.yaml").passes()


def test_a_black_window_keeps_its_screenshot_and_diagnosis(harness):
    outcome = harness("run", SCENARIOS / "window.yaml", "--var", "bug=black-after-crash")
    outcome.fails("RED, covered", "div#restoring covers it").ends(1, "ruled out")
    kept = {each["kind"]: outcome.run_folder / each["path"] for each in outcome.scenario["attachments"]}
    assert kept["screenshot"].read_bytes().startswith(b"\x89PNG")
    assert json.loads(kept["diagnosis"].read_text())["cause"] == "covered"


def test_a_lost_document(harness):
    harness("run", SCENARIOS / "window.yaml", "--var", "bug=never-saves").fails("content-missing", 'value is ""')


def test_keys_reach_a_native_dialog_over_a_page(harness):
    script = """
        ready(() => {
          const window = open(NOTES), problem = { type: "error", title: "Error", message: "Could not sync" };
          window.webContents.once("did-finish-load", () => dialog.showMessageBox(window, problem));
        });
    """
    write_app(harness.folder / "jot", script)
    harness.run(f"""
        app:
          command: [$python, {FIXTURES / "electron/runtime.py"}, $here/jot, --remote-debugging-port=0]
          display: true
        timeout: 90s
        steps:
          - launch
          - wait: {{screen: error-dialog}}
          - {{press: Enter, window: ^Error$}}
          - wait: {{screen: green, text: Notes}}
    """).passes()


def test_driving_a_page(harness):
    steps = r"""
        - eval: |
            const late = `<form onsubmit="console.log('sent %s', i.value, {n: 1}); return false">
              <input id=i value=x></form><button id=b onclick="console.log('answer', prompt('Name?'))">b</button>`;
            setTimeout(() => document.body.insertAdjacentHTML("beforeend", late), 300);
            onkeydown = (e) => { if (e.ctrlKey) console.log(`shortcut ${e.key}`) };
        - {type: "é $name!", into: '#i'}
        - press: Backspace
        - press: Enter
        - wait: '^sent xé a"`b \{n: 1\}$'
        - press: Control+S
        - wait: ^shortcut s$
        - click: '#b'
        - expect: {screen: renderer-blocked, within: 100ms}
        - {dialog: accept, text: Ada}
        - wait: ^answer Ada$
        - eval: console.log('confirmed', confirm('Sure?'))
        - dialog: dismiss
        - wait: ^confirmed false$
        - eval: 'window.kept = await new Promise((done) => setTimeout(done, 50, `${vars.name}$data`))'
        - expect:
            - {js: kept, equals: 'a"`b$$data'}
            - {js: 'Promise.resolve({a: [1]})', equals: {a: [1]}}
            - {js: '({a: 1})', equals: {a: 1}}
            - js: typeof vars.data === 'string' && !('vars' in window)
            - js: document.body
            - not: {js: Promise.resolve(0)}
            - not: {js: NaN}
            - not: {js: document.querySelector('nothing')}
            - not: {js: document.querySelectorAll('nothing')}
        - snapshot: before
        - eval: location.reload()
        - wait: {reloads: 1, since: before}
        - wait: {js: "!window.kept"}
        - eval: location.reload()
        - wait: {reloads: 2, since: before}
        - eval: location.reload()
        - wait: {reloads: 3, since: before}
        - expect: {screen: green}
    """
    harness.run(on_page(steps, port="$cdp_port"), "-v").passes('prompt("Name?")')


def test_the_mouse_the_keyboard_and_files_in_a_frame_of_another_renderer(harness):
    steps = r"""
        - wait: {element: button, count: 4}
        - snapshot: before
        - {type: 'A?', into: '#field'}
        - press: Control+/
        - press: Shift+1
        - wait: ^key A KeyA 65 true false$
        - wait: ^key \? Slash 191 true false$
        - wait: ^key Control ControlLeft 17 false true$
        - wait: ^key / Slash 191 false true$
        - wait: ^key ! Digit1 49 true false$
        - type: z
        - {click: button, text: Attach, button: right}
        - wait: ^contextmenu Attach
        - {click: , text: Count, count: 2, at: [3, 4]}
        - wait: ^dblclick Count [23] [34]$
        - {drag: '#card', to: '#bin'}
        - wait: ^dropped card$
        - {drag: '#slider', by: [90, 0]}
        - wait: ^slid to 100$
        - shell: echo hello > a.txt; echo bye > b.txt
        - upload: a.txt
        - wait: ^file hello$
        - {upload: b.txt, into: '#attach'}
        - wait: ^file bye$
        - shell: echo "$cdp_url" | grep -x "http://127.0.0.1:$cdp_port"
        - expect:
            - {element: '#field', text: 'A?!z'}
            - {element: '#picker', count: 0}
            - not: {element: '#field', text: other}
            - page_errors: 0
            - {screen: green, like: before, strict: true}
        - {click: '#fail'}
        - wait: {page_errors: 1, since: before}
        - expect:
            - {page_errors: 0, allow: planted}
            - {screen: green, strict: true, allow: planted}
        - {type: lost, into: '#swapped'}
    """
    outcome = harness.run(on_page(steps, "remote?form", port="$cdp_port"), "-v").fails("the text went nowhere")
    assert len(outcome.messages) == 1


def test_checks_that_saw_nothing_are_unknown_and_others_fail(harness):
    steps = """
        - wait: {screen: green}
        - snapshot: before
        - eval: window.kept = new Uint8Array(30e6).fill(1)
        - expect:
            - {heap_growth: 20MiB, since: before}
            - heap_growth: 20MiB
            - reloads: 0
            - js: () => false
            - not: {js: 'throw Error("no")'}
            - {screen: green, like: start}
            - js: missing.value
            - js: document.querySelectorAll('nothing')
            - element: nothing
            - not: {element: nothing, text: Inbox}
            - page_errors: 1
            - screen: renderer-busy
            - minidump: $home/**/*.dmp
    """
    outcome = harness.run(on_page(steps))
    assert [each["verdict"] for each in outcome.scenario["failures"]] == ["fail", *["unknown"] * 5, *["fail"] * 7]
    outcome.fails("grew by 28.", "no such page was open", "always truthy", "missing is not defined", "GREEN, healthy")


def test_a_covered_element_is_not_clicked(harness):
    steps = """
        - wait: {js: window.splash}
        - {click: '#title', timeout: 3s}
    """
    outcome = harness.run(on_page(steps, "covered")).fails("#title is covered by div#splash")
    assert "screenshot" in [each["kind"] for each in outcome.scenario["attachments"]]


def test_freezing_and_crashing_parts(harness):
    steps = """
        - wait: {screen: green}
        - {freeze: renderer, window: healthy}
        - expect: {screen: renderer-frozen}
        - {thaw: renderer, window: healthy}
        - wait: {screen: green}
        - freeze: gpu
        - expect: {screen: no-frames}
        - thaw: gpu
        - crash: gpu
        - wait: {screen: green}
        - {crash: renderer, signal: SIGSEGV, window: healthy}
        - expect: {screen: renderer-crashed}
        - wait: {minidump: $home/**/pending/*.dmp, exception: SIGSEGV, module: .}
        - expect:
            - not: {minidump: $home/**/pending/*.dmp, exception: SIGABRT}
            - not: {minidump: $home/**/pending/*.dmp, module: libnothing}
        - freeze: main
        - expect: {screen: main-unresponsive}
        - crash
        - expect: {screen: app-exited}
    """
    # In Chromium's sandbox a renderer is pid 1 of its namespace, and outlives a SIGSEGV that was only sent.
    outcome = harness.run(on_page(steps, switches=["--no-sandbox"]), "-v").passes("killed by SIGSEGV")
    assert [each["private"] for each in outcome.scenario["attachments"] if each["kind"] == "dump"] == [True]


def test_a_watch_catches_a_hang_and_shows_its_stack(harness):
    steps = """
        - wait: {screen: green}
        - watch: {screen: green}
          steps:
            - eval: setTimeout(function sortInbox() { for (const end = Date.now() + 9000; Date.now() < end; ); })
            - sleep: 10s
    """
    harness.run(on_page(steps)).fails("renderer-busy", "in sortInbox")


def test_a_busy_loop_in_a_frame_is_shown_in_its_source(harness):
    steps = """
        - wait: {screen: green}
        - eval: f.contentWindow.postMessage("spin", "*")
        - watch: {screen: green}
          steps: [sleep: 30s]
    """
    harness.run(on_page(steps, "remote?minified-loop")).fails("renderer-busy", "in the frame", "src/layout.ts:7:1")


def test_a_listener_that_the_run_did_not_start_is_unknown(harness, desktop):
    desktop.open("healthy")
    harness.run(f"""
        app: [sh, -c, 'echo DevTools listening on ws://127.0.0.1:{desktop.port}/devtools/browser/x; sleep 60']
        steps: [launch, expect: {{screen: green}}]
    """).is_unknown("a listener that this run did not start")


def test_an_app_without_a_debugging_port_is_unknown(harness):
    scenario = "{app: sleep 60, steps: [launch, {expect: {not: {screen: green}}, timeout: 100ms}]}"
    harness.run(scenario).is_unknown("--remote-debugging-port")


def test_a_scenario_without_windows_pays_nothing(harness):
    scenario = """
        app: [sh, -c, 'echo "display=$$DISPLAY"; sleep 60']
        steps: [launch, wait: ^display=$, sleep: 100ms, crash, expect: {processes: 0}]
    """
    printed = harness.run(scenario, env={"PYTHONPROFILEIMPORTTIME": "1"}).passes().stderr
    assert not {line.rpartition("|")[2].strip() for line in printed.splitlines()} & {
        "harness.screen.pages.cdp",
        "PIL",
    }


def test_mistakes_are_found_before_anything_starts(harness):
    harness.run("""
        app: sleep 60
        steps:
          - launch
          - press: Control+Entre
          - {crash: gpu, window: main}
          - {crash: renderer, reason: oom, signal: SIGSEGV}
          - expect: [{screen: gren}, {heap_growth: 1MiB, since: calm}]
    """).is_refused("'Entre' is not a key", "`window` goes with", "sends no signal", "'green'", "called 'calm'")
