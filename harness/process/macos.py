"""macOS."""

import os
import subprocess

from harness.process.posix.system import Posix

_LSOF_LIMIT = 30.0


class MacOS(Posix):
    name = "macOS"
    shortcut_modifier = "meta"

    def mapped_code(self, pids: list[int]) -> set[str]:
        if not pids:
            return set()
        command = ["/usr/sbin/lsof", "-Fn", "-a", "-d", "txt", "-p", ",".join(map(str, pids))]
        listed = os.fsdecode(subprocess.run(command, capture_output=True, timeout=_LSOF_LIMIT).stdout)
        return {line[1:] for line in listed.split("\n") if line.startswith("n/")}
