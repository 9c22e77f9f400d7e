"""Runs the shipped scenarios that are about data with --prove. Arguments go to `crash-harness run`."""

import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIOS = Path(__file__).parents[2] / "scenarios"
ABOUT_DATA = ["gallery", "recorder", "sweeps", "window.yaml"]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        paths = [SCENARIOS / name for name in ABOUT_DATA]
        sys.exit(
            subprocess.call([sys.executable, "-m", "harness", "run", *paths, "--prove", "--out", out, *sys.argv[1:]])
        )
