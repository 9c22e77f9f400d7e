"""Runs the shipped scenarios that are about data with --prove. Arguments go to `crash-harness run`."""

import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIOS = Path(__file__).parents[2] / "scenarios"
ABOUT_DATA = ["electron/*.yaml", "gallery/*.yaml", "recorder/*.yaml", "sweeps/*.yaml", "window.yaml"]
LEFT_OUT = {
    "tar-extract.yaml": "its recovery extracts the file again, so there is nothing to lose",
    "own-medicine.yaml": "`clean` only deletes, so there is nothing to destroy",
}

if __name__ == "__main__":
    paths = [path for pattern in ABOUT_DATA for path in sorted(SCENARIOS.glob(pattern)) if path.name not in LEFT_OUT]
    with tempfile.TemporaryDirectory() as out:
        options = ["--prove", "--out", out, *sys.argv[1:]]
        sys.exit(subprocess.call([sys.executable, "-m", "harness", "run", *paths, *options]))
