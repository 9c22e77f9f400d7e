"""The system that the harness runs on. Nothing outside `process` tests the platform: it asks `host`."""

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
