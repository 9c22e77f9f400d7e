"""A sweep with no option, of an app that saves one note to a file of its own and one to IndexedDB."""

import json

import pytest

pytestmark = pytest.mark.electron
APP = """
const at = (name) => path.join(app.getPath("userData"), name), sync = (file) => fs.fsyncSync(fs.openSync(file, "r"));
const saves = {
  careful(text) {
    fs.writeFileSync(at("tmp"), text);
    sync(at("tmp"));
    fs.renameSync(at("tmp"), at("notes.json"));
    sync(at("."));
  },
  careless: (text) => fs.writeFileSync(at("notes.json"), text),
};
ready(() => {
  if (process.env.SAVE) saves[process.env.SAVE]('["Rice"]'), console.log("filed");
  if (fs.existsSync(at("notes.json"))) JSON.parse(fs.readFileSync(at("notes.json")));
  new BrowserWindow().loadFile("index.html");
});
"""
# A kill while Chromium first makes a database can leave it with no object store, so the page adds one if it must.
PAGE = """<h1>Notes</h1><button id=save>Save</button><p id=state></p><script>
function load(version) {
  const opening = indexedDB.open("notes", version);
  opening.onupgradeneeded = (event) => {
    if (event.dataLoss === "total") state.classList.add("deleted");
    opening.result.createObjectStore("notes");
  };
  opening.onsuccess = () => {
    const db = opening.result;
    if (!db.objectStoreNames.length) return db.close(), load(db.version + 1);
    const store = () => db.transaction("notes", "readwrite", { durability: "strict" }).objectStore("notes");
    store().get(1).onsuccess = (event) => {
      state.classList.toggle("kept", event.target.result === "Lentils");
      state.textContent = "Loaded " + (event.target.result ?? "");
    };
    save.onclick = () => (store().put("Lentils", 1).transaction.oncomplete = () => console.log("saved"));
  };
}
load();
</script>"""
STEPS = """
timeout: 10s
steps:
  - {launch: , env: {SAVE: $save}}
  - wait: {screen: green, text: Loaded}
  - repeat: $saves
    steps: [click: '#save', wait: saved]
  - crash
  - launch
  - wait: {screen: green, text: Loaded}
  - expect: {file: $home/.config/jot/notes.json, contains: Rice}
    if_seen: filed
  - expect: {screen: green, shows: $outcomes}
    if_seen: saved
"""
# A power cut can spoil the last record of the database's log. Chromium then deletes the database, and tells the page.
KEPT, KEPT_OR_DELETED = ".kept", ".kept, .deleted"
BOTH_FAULTS = {"faults": ["kill", "power"]}


def sweep(harness, jot, save, outcomes=KEPT_OR_DELETED, settings=BOTH_FAULTS, saves=1):
    command = [*jot.command(APP), "--remote-debugging-port=0"]
    harness.write("app/index.html", PAGE)
    top = {"vars": {"save": save, "outcomes": outcomes, "saves": saves}, "app": command, "sweep": settings}
    harness.write("scenario.yaml", "\n".join(f"{key}: {json.dumps(value)}" for key, value in top.items()) + STEPS)
    return harness.finish(harness.start("run", "scenario.yaml"), 400)


def test_the_careful_app_passes_with_every_state_of_its_data_tried(harness, jot):
    outcome = sweep(harness, jot, "careful").passes("every state of the app's own files and of its pages' storage")
    swept = outcome.scenario["sweep"]
    assert swept["left_out"] > 5 * swept["states"]


def test_a_saved_note_in_indexeddb_survives_every_kill_but_not_every_power_cut(harness, jot):
    narrowed = {"only": "$home/.config/jot/IndexedDB/*/*.log", "from": "saved"}
    # The second save puts a whole record into the log after the first, however soon the kill comes.
    outcome = sweep(harness, jot, "careful", KEPT, BOTH_FAULTS | narrowed, saves=2).fails()
    (finding,) = outcome.scenario["sweep"]["findings"]
    assert finding["fault"] == "power" and "leaving zeros" in finding["title"]


def test_a_careless_save_is_told_at_once_and_put_down_to_its_file(harness, jot):
    outcome = sweep(harness, jot, "careless").fails().ends(1, "! a state has failed")
    titles = [finding["title"] for finding in outcome.scenario["sweep"]["findings"]]
    assert all("notes.json" in title for title in titles)
    assert "in-place rewrite of $home/.config/jot/notes.json" in titles
