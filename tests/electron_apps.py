"""Small apps on real Electron, written in place by a test. CRASH_HARNESS_ELECTRON picks the version."""

import json
import os
import shutil
import sys
from textwrap import dedent

from support import FIXTURES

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
