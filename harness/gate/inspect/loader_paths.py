"""Lists the folders that the dynamic loader searches, apart from those in a file's own RPATH or RUNPATH."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.gate.inspect.files import BuildFile
from harness.runtime.sandbox.search_paths import is_system

# glibc's loader searches these folders without any configuration.
_BUILT_IN = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")
# Only this much of a launcher is read, because some scripts have a large archive appended.
_MAX_SCRIPT_BYTES = 1 << 16
_ASSIGNMENT = re.compile(r"""^(?:export +|(?:exec +)?env +)?LD_LIBRARY_PATH=((?:"[^"\n]*"|[^\s;])+)""", re.MULTILINE)
"""Matches a line that sets LD_LIBRARY_PATH. An indented line is ignored, because it may be conditional."""
_FORMER_VALUE = re.compile(r"\$\{LD_LIBRARY_PATH\b.*\}|\$LD_LIBRARY_PATH\b")
_BELOW_A_VARIABLE = re.compile(r"\$(?:\w+|\{.*\}|\(.*\))(/[^$]+)")


def _configured(root: str) -> Iterator[str]:
    """Yield the folders that are listed in etc/ld.so.conf.d under `root`."""
    for path in sorted(glob.glob(f"{glob.escape(root)}/etc/ld.so.conf.d/*.conf")):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            lines = map(str.strip, Path(path).read_text(errors="replace").splitlines())
            yield from (os.path.normpath(line) for line in lines if line.startswith("/"))


@cache
def system_folders() -> list[str]:
    """Return this machine's library folders, except those that only a developer fills, such as /usr/local/lib."""
    return list(filter(is_system, dict.fromkeys([*_configured(""), *_BUILT_IN])))


def installed_folders(root: Path) -> list[str]:
    """Return the folders of an unpacked package that the loader will search once the package is installed."""
    folders = dict.fromkeys([*_configured(str(root)), *_configured(""), *_BUILT_IN])
    return [path for folder in folders if os.path.isdir(path := f"{root}{folder}")]


def launchers_folders(launcher: BuildFile, root: Path) -> list[str]:
    """Return the build's folders that a launcher script adds to LD_LIBRARY_PATH, in a form like `$here/lib`."""
    here, found = os.path.dirname(launcher.path), list[str]()
    for value in _ASSIGNMENT.findall(launcher.read(0, _MAX_SCRIPT_BYTES).decode(errors="replace")):
        for entry in _FORMER_VALUE.sub("", value).replace('"', "").split(":"):
            if below := _BELOW_A_VARIABLE.fullmatch(entry):
                guesses = [base + below[1] for base in (here, os.path.dirname(here), str(root))]
            else:
                guesses = [f"{root}{entry}"] if entry.startswith("/") else []
            own = [each for each in map(os.path.normpath, guesses) if Path(each).is_relative_to(root)]
            found += list(filter(os.path.isdir, own))[:1]
    return found
