"""The scenarios of `crash-harness demo`. A wheel carries the recorder fixture beside them."""

from pathlib import Path

FOLDER = Path(__file__).parent


def recorder() -> Path:
    packaged = FOLDER / "recorder.py"
    return packaged if packaged.exists() else FOLDER.parents[2] / "fixtures" / "recorder.py"
