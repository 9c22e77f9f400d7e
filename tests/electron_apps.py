"""Small apps on real Electron, written in place by a test. CRASH_HARNESS_ELECTRON picks the version."""

import json
import os
import shutil
import sys
from contextlib import closing, contextmanager
from textwrap import dedent, indent

from desktop import App
from support import FIXTURES, until

from harness.process.display import VirtualDisplay

sys.path.append(str(FIXTURES / "electron"))
import runtime

ENVIRONMENT = runtime.environment()
PRELUDE = """\
const { app, BrowserView, BrowserWindow, crashReporter, dialog } = require("electron");
const fs = require("fs"), path = require("path");
app.commandLine.appendSwitch("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
const page = (html, title = "Jot") =>
  "data:text/html," + encodeURIComponent(`<title>${title}</title><body style="margin: 0">${html}`);
const NOTES = '<main style="padding: 60px"><h1>Notes</h1><ul><li>Rice<li>Lentils</ul><input> <button>Add</button>';
function open(html, options) {
  const window = new BrowserWindow(options);
  window.loadURL(page(html, options?.title));
  return window;
}
const ready = (start) => app.whenReady().then(start);
"""


def electron():
    """Return the program that `npx electron` would run."""
    return runtime.folder() / runtime.EXECUTABLE


def write_app(folder, script, name="jot"):
    """Write an app whose main process runs the script, after PRELUDE. `electron FOLDER` runs it."""
    folder.mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0", "main": "main.js"}))
    (folder / "main.js").write_text(PRELUDE + dedent(script), encoding="utf-8")
    return folder


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def write_build(folder, script, name="jot"):
    """Write a packaged build of such an app, and return its executable. Change none of Electron's own files in it."""
    ignored = shutil.ignore_patterns("default_app.asar")
    shutil.copytree(runtime.folder(), folder, copy_function=link_or_copy, ignore=ignored)
    write_app(folder / "resources/app", script, name)
    return (folder / runtime.EXECUTABLE).rename(folder / name)


class Jot:
    """One test's app, and the ways to run the harness on it."""

    def __init__(self, harness):
        self._harness = harness
        harness.env |= ENVIRONMENT

    def command(self, script):
        return [str(electron()), str(write_app(self._harness.folder / "app", script))]

    def probe(self, script, *options, switches=()):
        return self._harness("probe", *options, "--", *self.command(script), *switches)

    def run(self, script, steps, **keys):
        app = {"command": [*self.command(script), "--remote-debugging-port=0"], **keys}
        return self._harness.run(f"app: {json.dumps(app)}\nsteps:\n{indent(dedent(steps), '  ')}")

    @contextmanager
    def running(self, script=None, command=None):
        """Start the app on a display of its own, as a developer does before a probe, and wait until it prints "up"."""
        folder = self._harness.folder
        with closing(VirtualDisplay(folder)) as display:
            env = ENVIRONMENT | display.environment()
            argv = [*(command or self.command(script)), "--remote-debugging-port=0"]
            with closing(App(argv, folder / "home", env)) as app:
                until(lambda: "up" in app.log.read_text().splitlines(), 60)
                self._harness.env |= env
                yield app
