"""Chooses the `System` for this machine. Code outside this package asks `host`, and never tests the platform."""

import sys

from harness.process.system import System

host: System
if sys.platform == "linux":
    from harness.process.linux.system import Linux

    host = Linux()
elif sys.platform == "win32":
    from harness.process.windows.system import MicrosoftWindows

    host = MicrosoftWindows()
else:
    from harness.process.macos import MacOS

    host = MacOS()
