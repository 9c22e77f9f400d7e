import subprocess

import pytest


@pytest.fixture
def sweep(harness):
    """Fill the folder `in` with one script, and sweep another in it."""

    def run(setup, script, *options):
        (harness.folder / "in").mkdir(exist_ok=True)
        subprocess.run(["sh", "-ec", setup], cwd=harness.folder / "in", check=True, capture_output=True)
        return harness("sweep", "--from", "in", *options, "--", "sh", "-c", script)

    return run
