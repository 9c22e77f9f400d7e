"""The text of real GTK and Qt windows, read through accessibility: ./dev toolkits"""

import json
import shutil

import pytest
from desktop import says
from support import FIXTURES, program
from toolkits import SYSTEM_PYTHON, native

pytestmark = pytest.mark.toolkits
SWITCHED_OFF = {"NO_AT_BRIDGE": "1", "GTK_A11Y": "none", "AT_SPI_BUS_ADDRESS": "unix:path=/nonexistent"}
TEXTS = {
    "Three new messages": "pass",
    "Dear Ada": "pass",
    "Send": "pass",
    "Second tab": "pass",
    "Front page": "pass",
    "Top line": "pass",
    "Hidden label": "fail",
    "Back page": "fail",
    "Scrolled away": "fail",
    "Window title": "fail",
    "dear ada": "fail",
    "Secret word": "fail",
    "Transparent label": "unknown",
}
# GTK 4.8 and QPlainTextEdit do not tell which lines are in view.
UNPLACED = {"Top line": "unknown", "Scrolled away": "unknown"}
LIMITS = {"gtk4": UNPLACED, "qt-plain": UNPLACED}


def window(*arguments):
    return [SYSTEM_PYTHON, str(FIXTURES / "native_text.py"), *arguments]


def verdicts(harness, command, checks):
    steps = ["launch", {"wait": {"screen": "green", "text": "Front page"}}, {"sleep": "1s"}, {"expect": list(checks)}]
    outcome = harness.run(json.dumps({"app": {"command": command, "display": True}, "steps": steps}), env=SWITCHED_OFF)
    return [each["verdict"] for each in outcome.scenario["steps"][-1]["steps"]]


def shown(text):
    return {"screen": "green", "text": text, "within": "1s"}


@pytest.mark.parametrize("toolkit", ["gtk3", "gtk4", "qt", "qt-plain"])
def test_only_text_that_can_be_seen_counts(harness, toolkit):
    wanted = TEXTS | LIMITS.get(toolkit, {})
    assert dict(zip(wanted, verdicts(harness, window(toolkit), map(shown, wanted)), strict=True)) == wanted


def test_absence_is_unknown_in_a_window_that_draws_text_itself(harness):
    checks = [shown("Send"), shown("Drawn by hand"), {"not": shown("Drawn by hand")}]
    assert verdicts(harness, window("qt", "drawn"), checks) == ["pass", "unknown", "unknown"]
    checks = [{"not": shown("Drawn by hand")}, {"not": shown("Send")}]
    assert verdicts(harness, window("qt"), checks) == ["pass", "fail"]


@pytest.mark.parametrize("toolkit", ["tk", "sdl"])
def test_a_toolkit_that_exposes_no_text_is_unknown_at_once(harness, toolkit):
    outcome = harness.run(f"""
        app: {{command: {json.dumps(native(toolkit, "healthy"))}, display: true}}
        timeout: 10m
        steps: [launch, wait: {{screen: green, text: Three new messages}}]
    """)
    outcome.is_unknown("exposes no text")


@pytest.mark.parametrize("editor", ["mousepad", "featherpad"])
def test_a_real_editor_shows_what_was_typed_and_after_a_crash_only_what_was_saved(harness, editor):
    outcome = harness.run(f"""
        app: {{command: [{program(editor)}, letter.txt], display: true}}
        timeout: 10s
        setup: [{{write: letter.txt, text: ""}}]
        steps:
          - launch
          - wait: {{screen: green}}
          - type: Dear Ada
          - press: Control+s
          - wait: {{file: letter.txt, contains: Dear Ada}}
          - type: " unsaved words"
          - wait: {{screen: green, text: "Dear Ada unsaved words"}}
          - crash
          - launch
          - wait: {{screen: green, text: Dear Ada}}
          - expect: {{screen: green, text: unsaved words, within: 1s}}
    """)
    outcome.fails("content-missing", "'unsaved words' is not in the window")


@pytest.mark.parametrize("is_masked", [True, False])
def test_what_is_typed_into_an_empty_gtk_4_entry_is_a_secret_and_unseen_only_if_it_is_masked(harness, is_masked):
    script = f"""
import gi
gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
column.append(Gtk.Label(label="Sign in to your account"))
column.append(Gtk.Entry(visibility={not is_masked}))
Gtk.Window(child=column, default_width=400, default_height=200).present()
GLib.MainLoop().run()
"""
    steps = ["launch", {"wait": {"screen": "green", "text": "Sign in"}}, {"type": "hush-hush"}]
    steps.append({"expect": {"not": shown("hush-hush")} if is_masked else shown("hush-hush")})
    steps.append({"run": "echo hush-hush"})  # The line of a `type` step gives only the length of its text.
    app = {"command": [SYSTEM_PYTHON, str(harness.write("sign_in.py", script))], "display": True}
    outcome = harness.run(json.dumps({"app": app, "steps": steps}), env=SWITCHED_OFF)
    assert ("hush-hush" not in json.dumps(outcome.passes().record)) == is_masked


def test_the_probe(harness):
    argv = native("qt", "healthy")
    says(harness("probe", "--text", "Three new messages", "--", *argv, env=SWITCHED_OFF), "GREEN", "healthy")
    says(harness("probe", "--text", "Four", "--timeout", "8s", "--", *argv), "RED", "content-missing")


def test_the_gate(harness):
    build = harness.folder / "build"
    build.mkdir()
    shutil.copy(program("featherpad"), build)
    harness("gate", "--text", "Encoding: UTF-8", "--var", "steady_for=1s", build).passes()
    harness("gate", "--text", "Dear Ada", "--var", "start_within=5s", build).ends(1, "'Dear Ada' is not in the window")


@pytest.mark.parametrize(
    ("command", "is_masked"), [(window("qt"), True), (window("gtk3"), True), (native("tk", "healthy"), False)]
)
def test_text_is_masked_if_it_is_typed_while_a_password_field_shows(harness, command, is_masked):
    steps = ["launch", {"wait": {"screen": "green"}}, {"type": "hush-hush"}, {"expect": {"processes": "1.."}}]
    steps.append({"shell": "true hush-hush"})
    outcome = harness.run(json.dumps({"app": {"command": command, "display": True}, "steps": steps}), env=SWITCHED_OFF)
    assert ("hush-hush" not in json.dumps(outcome.passes().record)) == is_masked
    assert outcome.scenario["steps"][2]["title"] == "type: (9 characters)"
