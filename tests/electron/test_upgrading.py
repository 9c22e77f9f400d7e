"""An app moves from Electron 22 to 25, with notes in a file, in localStorage and in IndexedDB."""

import pytest
from builds import gates, having
from electron_apps import runtime, write_build

pytestmark = pytest.mark.electron
APP = """
const at = (name) => path.join(app.getPath("userData"), name);
const read = (name) => (fs.existsSync(at(name)) ? JSON.parse(fs.readFileSync(at(name))) : null);
const save = (name, notes) => {
  fs.writeFileSync(at(FOLDER + "new"), JSON.stringify(notes));
  fs.renameSync(at(FOLDER + "new"), at(name));
};
ready(() => {
  const file = FOLDER + (RELEASE === 1 ? "notes.json" : "notes-2.json");
  const old = RELEASE === 2 && read(FOLDER + "notes.json");
  fs.mkdirSync(at(FOLDER), { recursive: true });
  if (old) {
    if (BUG === "hasty") fs.rmSync(at(FOLDER + "notes.json"));
    save(file, old.slice(BUG === "file" ? 1 : 0).map((text) => ({ text })));
    fs.rmSync(at(FOLDER + "notes.json"), { force: true });
  }
  const typed = process.env.NOTES?.split(",");
  if (typed) save(file, RELEASE === 1 ? typed : typed.map((text) => ({ text })));
  const state = { typed, release: RELEASE, bug: BUG, notes: (read(file) ?? []).map((note) => note.text ?? note) };
  new BrowserWindow().loadFile("index.html", { query: { state: JSON.stringify(state) } });
});
"""
PAGE = """<main style="padding: 60px"><h1>Notes</h1><ul></ul><input> <button>Add</button></main>
<script>
const { typed, release, bug, notes } = JSON.parse(new URLSearchParams(location.search).get("state"));
if (typed) localStorage.drafts = JSON.stringify(typed);
if (bug === "localStorage" && notes.length && !typed) localStorage.drafts = JSON.stringify(notes.slice(1));
const opening = indexedDB.open("jot", release);
opening.onupgradeneeded = ({ oldVersion }) => {
  if (!oldVersion) opening.result.createObjectStore("pinned", { autoIncrement: true });
  const store = opening.transaction.objectStore("pinned");
  if (release === 2) store.createIndex("by text", "text");
  if (oldVersion && bug === "IndexedDB") store.delete(1);
};
opening.onsuccess = () => {
  const transaction = opening.result.transaction("pinned", "readwrite"), store = transaction.objectStore("pinned");
  for (const text of typed ?? []) store.add({ text });
  const pinned = store.getAll();
  transaction.oncomplete = () => {
    const pin = pinned.result.map((note) => note.text);
    const lists = { file: notes, draft: JSON.parse(localStorage.drafts ?? "[]"), pin };
    const lines = Object.entries(lists).map(([store, texts]) => `<li>${store}: ${texts.join(", ")}`);
    document.querySelector("ul").innerHTML = lines.join("");
  };
};
</script>
"""
SCENARIO = """
steps:
  - launch:
    env: {NOTES: "Buy oat milk,Call Ann"}
  - wait: {screen: green, text: "pin: Buy oat milk"}
  - quit
  - launch
  - wait: {screen: green, text: "Call Ann"}
    timeout: 10s
"""
OTHERS = ["self-contained", "quit", "relaunch", "orphans", "empty-settings", "renderer-crash", "upgrade-after-kill"]


def gate(harness, monkeypatch, bug, *options, folder=""):
    """The same words are in all three stores, and the scenario checks only the note that no bug drops."""
    for release, version in [(1, "22"), (2, "25")]:
        monkeypatch.setenv(runtime.SETTING, version)
        script = f"const RELEASE = {release}, FOLDER = {folder!r}, BUG = {bug if release == 2 else ''!r};{APP}"
        build = write_build(harness.folder / version, script).parent
        (build / "resources/app/index.html").write_text(PAGE)
    scenario = harness.write("notes.yaml", SCENARIO)
    return harness.finish(
        harness.start("gate", "25", "--previous", "22", "--scenario", scenario, *options), timeout=900
    )


def test_a_sound_move_passes(harness, monkeypatch):
    passed = having(gate(harness, monkeypatch, "").passes(), "pass")
    assert "found 6 values" in passed["data-kept"] and "the scenario's checks pass" in passed["upgrade-sweep"]
    assert "upgrade-after-kill" in passed


@pytest.mark.parametrize(
    ("bug", "failing", "text"),
    [
        ("file", "data-kept", '"Buy oat milk" of $home/.config/jot/notes.json'),
        ("localStorage", "data-kept", '"Buy oat milk" of localStorage'),
        ("IndexedDB", "data-kept", '"Buy oat milk" of IndexedDB:jot/pinned'),
        ("hasty", "upgrade-sweep", '"Buy oat milk", "Call Ann" of $home/.config/jot/notes.json'),
    ],
    ids=["file", "localStorage", "IndexedDB", "hasty"],
)
def test_a_loss_in_any_store_fails(harness, monkeypatch, bug, failing, text):
    skipped = [f"--skip={name}" for name in [*OTHERS, "upgrade-sweep", "downgrade"] if name != failing]
    outcome = gate(harness, monkeypatch, bug, "--var=steady_for=200ms", *skipped).ends(1)
    assert list(having(outcome, "fail")) == [failing] and text in gates(outcome)[failing]["evidence"]


@pytest.mark.parametrize(("bug", "failing"), [("file", "data-kept"), ("hasty", "upgrade-sweep")])
def test_a_loss_in_a_folder_that_chromium_also_uses_fails(harness, monkeypatch, bug, failing):
    """`Cache` would not do, because Chromium deletes all but `Cache_Data` from it at each start."""
    skipped = [f"--skip={name}" for name in [*OTHERS, "upgrade-sweep", "downgrade"] if name != failing]
    outcome = gate(harness, monkeypatch, bug, "--var=steady_for=200ms", *skipped, folder="Dictionaries/").ends(1)
    assert list(having(outcome, "fail")) == [failing]
    assert "of $home/.config/jot/Dictionaries/notes.json" in gates(outcome)[failing]["evidence"]
