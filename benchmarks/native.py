"""A native window gets its verdict within 3 s: `probe --pid` as a whole command, with its default timeout.

Tk alone unless others are named, as in `native.py gtk qt tk sdl`; `./dev toolkits` installs them. A RED waits out the
timeout, since the window may yet recover.
"""

import json
import subprocess
import sys
import time
from contextlib import closing

from _measure import COMMAND, ROOT, finish, report, workspace

sys.path.append(str(ROOT / "tests"))
from toolkits import Screen, native

CAUSES = {"healthy": "healthy", "black": "window-blank", "hung": "window-hung", "off-screen": "off-screen"}

with workspace() as folder, closing(Screen(folder)) as screen:
    for toolkit in sys.argv[1:] or ["tk"]:
        for state, cause in CAUSES.items():
            app = screen.start(native(toolkit, state))
            began = time.perf_counter()
            done = subprocess.run(
                [*COMMAND, "probe", "--pid", str(app.pid)], cwd=folder, capture_output=True, text=True
            )
            seconds = time.perf_counter() - began
            screen.end(app)
            found = json.loads(done.stdout.split(" ", 2)[2])["cause"]
            report(f"{toolkit}, {state}", seconds if found == cause else float("inf"), " s", at_most=3, beside=found)
finish()
