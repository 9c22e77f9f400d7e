"""The manual's recipe for an Electron app, run as it is printed."""

import re

import pytest
from electron_starters import project
from support import ROOT

pytestmark = pytest.mark.electron
EDITOR = """
const {{ app, BrowserWindow, ipcMain }} = require("electron");
const fs = require("fs");
const file = require("path").join(app.getPath("userData"), "draft.txt");
const PAGE = `<h1>Letters</h1><textarea class=editor></textarea><p class=status></p><script>
  const {{ ipcRenderer }} = require("electron"), editor = document.querySelector(".editor");
  editor.value = ipcRenderer.sendSync("load");
  editor.oninput = () => (document.querySelector(".status").textContent = ipcRenderer.sendSync("save", editor.value));
</script>`;
ipcMain.on("load", (event) => (event.returnValue = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : ""));
ipcMain.on("save", (event, text) => {{
  if ({saves}) fs.writeFileSync(file, text);
  event.returnValue = "Saved";
}});
app.whenReady().then(() => {{
  const window = new BrowserWindow({{ webPreferences: {{ nodeIntegration: true, contextIsolation: false }} }});
  window.loadURL("data:text/html," + encodeURIComponent(PAGE));
}});
"""


@pytest.mark.parametrize(("saves", "code"), [("true", 0), ("false", 1)])
def test_the_draft_comes_back_only_if_it_was_saved(harness, saves, code):
    made = project("plain", harness.folder, "npm")
    made.change_manifest(lambda fields: fields.update(main="editor.js"))
    harness.write("editor.js", EDITOR.format(saves=saves))
    guide = (ROOT / "docs/guides/editor-or-recorder.md").read_text()
    recipe = re.search(r"```yaml (scenarios/draft.yaml)\n(.*?)```", guide, re.DOTALL)
    harness.write(recipe[1], recipe[2] + "timeout: 15s\n")
    harness("run", recipe[1], env=made.env).ends(code, "Dear Ada")
