"""A line counts as printed as early as it could have been, whoever was scheduled first."""

import subprocess
from pathlib import Path

import pytest
from support import program

SERVED = """
app: {store} serve {how} $when
setup: [write: log, launch, wait: ready]
steps:
  - run: {store} ask - {nap}
  - wait: stored
"""
ALONE = """
setup: [write: log]
steps:
  - run: {store} {how} - $when
"""
JUDGED = r"""
  - crash
  - expect: {acked: '^saved (\w+)', listed_by: cat log}
sweep: {faults: [kill]}
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    built = tmp_path_factory.mktemp("store") / "store"
    source = Path(__file__).with_name("acknowledging.c")
    subprocess.run([program("cc"), "-w", "-pthread", source, "-o", built], check=True)
    return built


def verdicts(harness, store, ways, whens):
    for name, (work, how, nap) in ways.items():
        scenario = f"name: {name}\nmatrix: {{when: [{whens}]}}" + work.format(store=store, how=how, nap=nap) + JUDGED
        harness.write(f"ways/{name}.yaml", scenario.replace("kill", "power" if how == "thread" else "kill"))
    found = harness("run", "ways").record["scenarios"]
    return {(Path(each["file"]).stem, each["row"]["when"]): each["verdict"] for each in found}


def test_a_store_that_acknowledges_first_fails_however_it_tells_and_its_sound_twin_passes(harness, store):
    ways = {
        "reply": (SERVED, "reply", 0),
        "slow-client": (SERVED, "reply", 30),
        "close": (SERVED, "close", 0),
        "thread": (SERVED, "thread", 0),
        "pipe": (ALONE, "pipe", 0),
        "exit": (ALONE, "exit", 0),
    }
    assert verdicts(harness, store, ways, "early, late") == {
        (name, when): verdict for name in ways for when, verdict in (("early", "fail"), ("late", "pass"))
    }


def test_a_client_that_waits_on_purpose_keeps_its_printed_time(harness, store):
    assert verdicts(harness, store, {"waits": (SERVED, "reply", 2500)}, "early") == {("waits", "early"): "pass"}
