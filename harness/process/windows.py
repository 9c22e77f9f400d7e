"""Windows, which has no supervisor."""

from harness.process.system import System


class MicrosoftWindows(System):
    name = "Windows"
    can_supervise = False
