"""What only real Electron shows the gate: its preload scripts, and the profile that each build chooses."""

import pytest
from builds import gates, having
from electron_apps import write_build

slow = pytest.mark.electron
BRIEFLY = ("--var", "steady_for=200ms", "--var", "settle_for=200ms")
FIRST_START = ["--skip=quit", "--skip=relaunch", "--skip=orphans", "--skip=empty-settings", "--skip=renderer-crash"]
ONLY_THE_DATA = [*FIRST_START, "--skip=upgrade-after-kill", "--skip=upgrade-sweep", "--skip=downgrade"]
PRELOADS = "ready(() => open(NOTES, { webPreferences: { preload: path.join(__dirname, 'preload.js') } }));"
KEEPS_NOTES = """
ready(() => {{
  const file = path.join(app.getPath("userData"), "notes.json");
  const earlier = path.join(app.getPath("appData"), "jot", "notes.json");
  if ({migrates} && fs.existsSync(earlier) && !fs.existsSync(file)) fs.copyFileSync(earlier, file);
  if (process.env.NOTE) fs.writeFileSync(file, JSON.stringify([{{ text: process.env.NOTE }}]));
  open(NOTES + "<p>" + ({shows} && fs.existsSync(file) ? JSON.parse(fs.readFileSync(file))[0].text : ""));
}});
"""
WRITES = "steps: [{launch: , env: {NOTE: Buy oat milk}}, wait: {screen: green}, quit]"


@pytest.mark.parametrize(
    ("preload", "code"),
    [(None, 1), pytest.param("require('left-out');", 1, marks=slow), ("console.log('loaded');", 0)],
    ids=["missing", "throws", "sound"],
)
def test_a_preload_that_cannot_load_fails_the_gate(harness, tmp_path, preload, code):
    build = write_build(tmp_path / "build", PRELOADS).parent
    if preload:
        (build / "resources/app/preload.js").write_text(preload)
    outcome = harness("gate", build, *BRIEFLY, *FIRST_START).ends(code)
    assert ("preload.js" in having(outcome, "fail").get("page-errors", "")) == bool(code)


@slow
def test_a_splash_does_not_excuse_a_main_window_whose_page_is_missing(harness, tmp_path):
    script = "ready(() => [open(NOTES, { width: 400 }), new BrowserWindow({ show: false }).loadFile('absent.html')]);"
    outcome = harness("gate", write_build(tmp_path / "build", script).parent, "--var", "steady_for=2s", *FIRST_START)
    assert "absent.html" in having(outcome.ends(1), "fail")["page-errors"]


def upgrade(harness, *, migrates="false", shows="true", writes=WRITES, **options):
    script = KEEPS_NOTES.format(migrates=migrates, shows=shows)
    for name in ("jot", "jot-pro"):
        write_build(harness.folder / name, script, name)
    scenario = harness.write("write.yaml", writes)
    return harness("gate", "jot-pro", "--previous", "jot", "--scenario", scenario, *BRIEFLY, *ONLY_THE_DATA, **options)


@pytest.mark.parametrize(
    ("release", "code", "verdict"),
    [
        ({}, 1, "fail"),
        pytest.param({"shows": "false"}, 3, "unknown", marks=slow),
        pytest.param({"migrates": "true"}, 0, "pass", marks=slow),
        pytest.param({"migrates": "true", "shows": "false"}, 0, "pass", marks=slow),
    ],
)
def test_a_release_with_a_new_name_must_take_the_data_along(harness, release, code, verdict):
    row = gates(upgrade(harness, **release).ends(code))["data-kept"]
    assert row["verdict"] == verdict
    assert "was $home/.config/jot, and is now $home/.config/jot-pro" in row["evidence"]


@slow
@pytest.mark.parametrize("app", ["home: real", "env: {XDG_CONFIG_HOME: $here/real-home}"])
def test_outside_the_private_home_both_builds_get_one_private_profile_and_a_new_name_is_unknown(harness, app):
    (home := harness.folder / "real-home").mkdir()
    outcome = upgrade(harness, writes=f"app: {{{app}}}\n{WRITES}", env={"HOME": str(home)}).ends(3)
    assert "was 'jot', and is now 'jot-pro'" in gates(outcome)["data-kept"]["evidence"]
    assert not list(home.rglob("notes.json"))
