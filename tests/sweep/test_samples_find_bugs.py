"""No sample, at any limit, passes a bug of the gallery or the fixtures that the whole sweep finds."""

import json
import sys
from pathlib import Path

import pytest
import support

pytestmark = pytest.mark.thorough
BUGS = [
    "gallery/gzip-synchronous",
    "gallery/sed-in-place",
    "gallery/sort-in-place",
    "gallery/tar-extract",
    "sweeps/git-locks",
    "sweeps/node-threads bug=in-place",
    "sweeps/node-threads bug=early-ack",
    "sweeps/recorder-manifest",
    "sweeps/saving-a-file",
    "sweeps/window bug=saves-in-place",
]


@pytest.mark.parametrize("bug", BUGS)
def test_every_sample_fails_or_is_too_small(harness, monkeypatch, bug):
    name, *variables = bug.split()
    monkeypatch.setattr(support, "COMMAND", [sys.executable, str(Path(__file__).with_name("sampling_after.py"))])
    harness.env["SAMPLES"] = str(harness.folder / "samples")
    scenario = support.ROOT / f"scenarios/{name}.yaml"
    harness.finish(harness.start("run", scenario, *(f"--var={each}" for each in variables)), 400)
    samples = [json.loads(line) for line in (harness.folder / "samples").read_text().splitlines()]
    assert len(samples) >= 5
    assert [each for each in samples if each["passes"]] == []
