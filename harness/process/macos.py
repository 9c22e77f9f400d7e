"""macOS."""

import os
import subprocess
from contextlib import suppress

from harness.process.posix.system import Posix

_LSOF_LIMIT = 30.0
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")


class MacOS(Posix):
    name = "macOS"
    shortcut_modifier = "meta"
    # Application Support follows this, then the password file, and only then HOME.
    home_variables = {"CFFIXED_USER_HOME": ""}
    # Under a private HOME the real keychain is missing, and the dialog that says so offers to reset it.
    chromium_switches = ("--use-mock-keychain",)

    def why_no_window(self) -> str:
        return (
            "After repeated kills, macOS asks whether to reopen an app's windows, and holds the app until someone "
            "answers. To switch that off: defaults write BUNDLE_ID ApplePersistenceIgnoreState -bool YES"
        )

    def mapped_code(self, pids: list[int]) -> set[str]:
        """lsof calls every mapped file text, data included."""
        if not pids:
            return set()
        command = ["/usr/sbin/lsof", "-Fn", "-a", "-d", "txt", "-p", ",".join(map(str, pids))]
        listed = os.fsdecode(subprocess.run(command, capture_output=True, timeout=_LSOF_LIMIT).stdout)
        return set(filter(_may_be_code, (line[1:] for line in listed.split("\n") if line.startswith("n/"))))


def _may_be_code(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) in _MACH_O
    return True
