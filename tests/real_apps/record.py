"""Keeps what `./dev apps` observed as tests/screen/recorded.jsonl: record.py [FOLDER...]

Look at the screenshots first. The answers come from the table of apps, not from what the probe said.
"""

import json
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from test_real_apps import APPS, BUSY, KEPT, ROOT, USUAL


def brief(value):
    if isinstance(value, dict):
        return {key: brief(each) for key, each in value.items() if each not in (None, []) and key != "geometry"}
    if isinstance(value, list):
        return list(map(brief, value))
    if isinstance(value, str):
        return value.partition("\n")[0][:160]
    return round(value, 2) if isinstance(value, float) else value


paths = {path.stem: path for folder in sys.argv[1:] or [KEPT] for path in Path(folder).glob("*.json")}
with open(ROOT / "tests/screen/recorded.jsonl", "w") as records:
    for case, path in sorted(paths.items()):
        name, _, fault = case.split("-", 2)
        seen = json.loads(path.read_text())["seen"] | {"desktop": None}
        right = (USUAL | APPS[name][3] | {"spins": BUSY})[fault]
        print(json.dumps({"case": case, "right": right, "seen": brief(seen)}, separators=(",", ":")), file=records)
