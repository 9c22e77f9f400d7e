"""The `System` for macOS."""

import os
import re
import subprocess
from contextlib import suppress

from harness.process.posix.system import Posix

_LSOF_LIMIT = 30.0
"""The seconds that `lsof` may take. It can hang on a network drive that does not answer."""
_WRITABLE_FILE = r"(?m)^a([wu])\ntREG\nG(0x\w+);.*\nn(/.*)$"
"""Matches the lines that `lsof` prints for a regular file that is open for writing: access, type, flags and name."""
_SYSTEM_CACHES = r"/private/var/folders/[^/]+/[^/]+/[C0]/"
"""macOS keeps each app's shader and font caches here, whatever HOME is."""
_PREFERENCES_CACHE = "/Library/Preferences/Logging/.plist-cache."
"""macOS maps this data file into every process, and often deletes it, so that its first bytes cannot be read."""
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
"""The first four bytes of a Mach-O program or library, from mach-o/loader.h and mach-o/fat.h."""


class MacOS(Posix):
    name = "macOS"
    shortcut_modifier = "meta"
    # To find Application Support, macOS tries this variable, then the user database, and only then HOME.
    home_variables = {"CFFIXED_USER_HOME": ""}
    # Under a private HOME the real keychain is missing, and the dialog that says so offers to reset it.
    chromium_switches = ("--use-mock-keychain", "--disable-backgrounding-occluded-windows")

    def why_no_window(self) -> str:
        return (
            "After repeated kills, macOS asks whether to reopen an app's windows, and holds the app until someone "
            "answers. To switch that off: defaults write BUNDLE_ID ApplePersistenceIgnoreState -bool YES"
        )

    def mapped_code(self, pids: list[int]) -> set[str]:
        """List the mapped files with `lsof`, and leave out the data files, which `lsof` also labels as `txt`."""
        listed = _lsof(pids, "-Fn", "-d", "txt").split("\n")
        return set(filter(_may_be_code, (line[1:] for line in listed if line.startswith("n/"))))

    def files_open_to_change(self, pids: list[int]) -> dict[str, bool]:
        return {
            path: mode == "w"
            for mode, flags, path in re.findall(_WRITABLE_FILE, _lsof(pids, "+fG", "-FfatGn"))
            if not int(flags, 16) & os.O_APPEND and os.path.isfile(path) and not re.match(_SYSTEM_CACHES, path)
        }


def _lsof(pids: list[int], *options: str) -> str:
    if not pids:
        return ""
    command = ["lsof", "-n", "-P", *options, "-a", "-p", ",".join(map(str, pids))]
    return os.fsdecode(
        subprocess.run(command, capture_output=True, env={"PATH": "/usr/sbin:/usr/bin"}, timeout=_LSOF_LIMIT).stdout
    )


def _may_be_code(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) in _MACH_O
    return not path.startswith(_PREFERENCES_CACHE)
