"""The screenshots that a healthy probe left in its `--out`, to compare with."""

import json
from pathlib import Path

from harness.errors import Misuse
from harness.screen.diagnose.pixels import Picture


def healthy_screenshots(folder: str) -> tuple[tuple[str, bytes], ...]:
    """The URL and PNG of each window in the newest GREEN there."""
    for path in sorted(Path(folder).glob("probe-*.json"), reverse=True):
        try:
            record = json.loads(path.read_bytes())
            if record["verdict"] != "GREEN":
                continue
            urls = record.get("screenshots", {})
            pngs = sorted(path.parent.glob(f"{path.stem}-screenshot*.png"))
            found = tuple((str(urls.get(each.name, "")), each.read_bytes()) for each in pngs)
            if not any([any(Picture(png).layout()) for _, png in found]):  # noqa: C419  # each must open
                raise ValueError("it has no screenshot with content")
        except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
            raise Misuse(f"--like cannot use {path}: {error}") from None
        return found
    raise Misuse(f"{folder} holds no GREEN probe; make one with: crash-harness probe --out {folder}")
