"""Holds the scenarios of `crash-harness demo`. In a wheel, the recorder fixture lies in this folder too."""

from pathlib import Path

FOLDER = Path(__file__).parent


def recorder() -> Path:
    packaged = FOLDER / "recorder.py"
    return packaged if packaged.exists() else FOLDER.parents[2] / "fixtures" / "recorder.py"
