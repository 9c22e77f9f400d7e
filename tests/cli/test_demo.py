"""The demo, from the checkout and from a built wheel."""

import subprocess
import sys
import zipfile

import pytest
from support import ROOT


@pytest.mark.thorough
def test_a_built_wheel_shows_a_recovery_and_a_caught_bug(harness, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("crash_harness-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    outcome = harness("demo", env={"PYTHONPATH": str(tmp_path / "site")})
    outcome.passes("too long", "The bug was caught", "in-place rewrite of recovery/story.json")
    assert all(each["file"].startswith(str(tmp_path / "site")) for each in outcome.record["scenarios"])


def test_without_ffmpeg_it_still_kills_something_and_says_what_to_install(harness, tmp_path):
    harness("demo", env={"PATH": str(tmp_path)}).passes("The bug was caught", "in-place rewrite", "install ffmpeg")
