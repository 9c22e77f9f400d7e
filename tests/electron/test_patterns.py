"""Small apps in the usual patterns of Electron, each healthy and broken, under the probe and the gate.

The right answers are model-labelled, from screenshots of the whole screen. CRASH_HARNESS_PROBES sets how many times
each form is probed.
"""

import os
import runpy
from types import SimpleNamespace

import pytest
from builds import having
from desktop import verdict
from electron_apps import ENVIRONMENT
from support import FIXTURES

pytestmark = pytest.mark.electron

patterns = SimpleNamespace(**runpy.run_path(str(FIXTURES / "electron/patterns/make.py")))
PROBES = range(1, int(os.environ.get("CRASH_HARNESS_PROBES", "5")) + 1)

# Each app, with the words that the explanation of its broken form must have, if a developer needs any.
APPS = {
    "custom-protocol": ["notes.js"],
    "devtools": ["Content Security Policy"],
    "file-dialog": ["dialog"],
    "frameless": [],
    "http-server": ["404"],
    "message-box": ["Cannot find module 'tip-of-the-day'"],
    "modal": ["reading 'owner'"],
    "offscreen": [],
    "overlay": [],
    "preload-ipc": ["preload.js"],
    "ready-to-show": [],
    "restored-bounds": [],
    "several-windows": ["dist/notes.html"],
    "single-instance": [],
    "splash": [],
    "tray": ["tray.png"],
    "utility-process": ["sqlite-driver"],
    "view-host": [],
    "view-sidebar": ["workspace.html"],
    "view-tabs": [],
    "webview": [],
    "webview-tabs": [],
    "window-open": ["editor.html"],
    "worker-window": [],
}
each_app = pytest.mark.parametrize("name", APPS)
each_probe = pytest.mark.parametrize("repetition", PROBES)


def test_the_table_has_every_app():
    assert sorted(APPS) == patterns.NAMES


@each_probe
@each_app
def test_probe_healthy(harness, name, repetition):
    outcome = harness("probe", "--", *patterns.write_app(name, harness.folder / "app"), env=ENVIRONMENT)
    assert verdict(outcome)[0] == "GREEN", outcome.stderr


@each_probe
@each_app
def test_probe_broken(harness, name, repetition):
    command = patterns.write_app(name, harness.folder / "app", broken=True)
    outcome = harness("probe", "--timeout", "6s", "--", *command, env=ENVIRONMENT)
    assert verdict(outcome)[0] == "RED", outcome.stderr
    outcome.ends(1, *APPS[name])


@each_app
def test_gate_healthy(harness, name):
    patterns.write_build(name, harness.folder / "build")
    outcome = harness("gate", "build", "--var", "steady_for=1s").passes()
    assert {"starts", "steady", "relaunch"} <= having(outcome, "pass").keys()


@each_app
def test_gate_broken(harness, name):
    patterns.write_build(name, harness.folder / "build", broken=True)
    outcome = harness("gate", "build", "--var", "steady_for=1s", "--var", "start_within=6s").ends(1)
    assert having(outcome, "fail").keys() & {"starts", "steady", "page-errors"}, outcome.stdout
