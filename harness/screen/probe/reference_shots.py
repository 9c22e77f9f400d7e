"""Loads the screenshots that an earlier healthy probe saved with `--out`, so that `--like` can compare with them."""

import json
from pathlib import Path

from harness.errors import Misuse
from harness.screen.diagnose.pixels import Picture


def healthy_screenshots(folder: str) -> tuple[tuple[str, bytes], ...]:
    """Return the URL and PNG screenshot of each window in the newest GREEN probe that the folder holds."""
    for path in sorted(Path(folder).glob("probe-*.json"), reverse=True):
        try:
            record = json.loads(path.read_bytes())
            if record["verdict"] != "GREEN":
                continue
            urls = record.get("screenshots", {})
            pngs = sorted(path.parent.glob(f"{path.stem.removesuffix('-journal')}-screenshot*.png"))
            found = tuple((str(urls.get(each.name, "")), each.read_bytes()) for each in pngs)
            if not any([any(Picture(png).layout()) for _, png in found]):  # noqa: C419  # Decode every file.
                raise ValueError("it has no screenshot with content")
        except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
            raise Misuse(f"--like cannot use {path}: {error}") from None
        return found
    raise Misuse(f"{folder} holds no GREEN probe; make one with: crash-harness probe --out {folder}")
