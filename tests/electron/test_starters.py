"""Apps started and packaged as their developers do it: with npm, pnpm or Yarn, and Electron's real tools."""

import shlex

import pytest
from builds import having
from desktop import verdict
from electron_starters import BUG, MANAGERS, TEXT, project

pytestmark = pytest.mark.electron

STARTERS = ["plain", "forge", "electron-vite"]
DIRECT = [name for name, manager in MANAGERS.items() if not manager.through_corepack]
COREPACK = [name for name in MANAGERS if name not in DIRECT]
EACH_WAY = [(starter, manager) for starter in STARTERS for manager in DIRECT]
EACH_WAY += [("plain", manager) for manager in COREPACK]
BRIEFLY = ["--var", "steady_for=1s"]
KEEP_A_SEPARATOR = ["npm", "yarn-classic", "corepack-yarn-classic"]
"""These take one `--` for themselves, as Forge and electron-vite do."""


@pytest.fixture
def enter(harness):
    """Make the folder in which the harness runs a starter's project."""

    def enter(starter, manager="npm"):
        made = project(starter, harness.folder, manager)
        harness.env |= made.env
        return made

    return enter


@pytest.mark.parametrize(("starter", "manager"), [*EACH_WAY, ("builder", "npm")])
def test_a_healthy_starter_is_green_by_its_page(harness, enter, starter, manager):
    outcome = harness("probe", "--", *enter(starter, manager).start)
    colour, found = verdict(outcome)
    assert colour == "GREEN", outcome.stderr
    assert "page" in found["saw"], outcome.stdout


@pytest.mark.parametrize(("starter", "manager"), [(starter, manager) for starter in STARTERS for manager in DIRECT])
def test_a_starter_whose_page_throws_is_red_with_the_error(harness, enter, starter, manager):
    made = enter(starter, manager)
    made.plant_bug()
    outcome = harness("probe", "--timeout", "15s", "--", *made.start)
    assert verdict(outcome)[0] == "RED", outcome.stderr
    assert BUG in outcome.stderr


@pytest.mark.parametrize("starter", STARTERS)
def test_init_writes_a_scenario_that_has_a_debugging_port_and_runs(harness, enter, starter):
    harness("init", "--output", "first.yaml", "--", *enter(starter).start).passes()
    lines = (harness.folder / "first.yaml").read_text().splitlines()
    scenario = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    assert "--remote-debugging-port" in scenario
    assert "screen: green" in scenario
    harness("run", "first.yaml").passes()


@pytest.mark.parametrize(("starter", "manager"), EACH_WAY)
def test_a_scenario_reads_the_page_of_a_starter(harness, enter, starter, manager):
    separators = ["--"] * ((manager in KEEP_A_SEPARATOR) + (starter != "plain"))
    command = shlex.join([*enter(starter, manager).start, *separators, "--remote-debugging-port=0"])
    scenario = f"""
        app: {{command: {command}, cwd: $here}}
        steps:
          - launch
          - wait: {{screen: green, text: {TEXT}}}
        """
    harness.run(scenario).passes()


@pytest.mark.parametrize("starter", ["builder", "forge"])
def test_the_gate_passes_what_a_packager_made(harness, enter, starter):
    outcome = harness("gate", enter(starter).package(), *BRIEFLY).passes()
    assert {"asar", "main", "starts", "steady", "relaunch"} <= having(outcome, "pass").keys()


def test_the_gate_fails_a_build_whose_files_leave_out_the_preload(harness, enter):
    made = enter("builder")
    made.change_manifest(lambda fields: fields["build"]["files"].append("!src/preload.js"))
    outcome = harness("gate", made.package(), *BRIEFLY).ends(1)
    assert any("preload.js" in evidence for evidence in having(outcome, "fail").values()), outcome.stdout
