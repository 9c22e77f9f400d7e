"""The folders in which the dynamic loader looks, besides those that a file names itself."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.gate.inspect.files import BuildFile
from harness.runtime.sandbox.search_paths import is_system

_BUILT_IN = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")
_LONGEST_SCRIPT = 1 << 16
_ASSIGNMENT = re.compile(r"""^(?:export +|(?:exec +)?env +)?LD_LIBRARY_PATH=((?:"[^"\n]*"|[^\s;])+)""", re.MULTILINE)
"""One that is indented may hold only on some machines."""
_FORMER_VALUE = re.compile(r"\$\{LD_LIBRARY_PATH\b.*\}|\$LD_LIBRARY_PATH\b")
_BELOW_A_VARIABLE = re.compile(r"\$(?:\w+|\{.*\}|\(.*\))(/[^$]+)")


def _configured(root: str) -> Iterator[str]:
    for path in sorted(glob.glob(f"{glob.escape(root)}/etc/ld.so.conf.d/*.conf")):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            lines = map(str.strip, Path(path).read_text(errors="replace").splitlines())
            yield from (os.path.normpath(line) for line in lines if line.startswith("/"))


@cache
def system_folders() -> list[str]:
    """Without those that only a developer's machine fills."""
    return list(filter(is_system, dict.fromkeys([*_configured(""), *_BUILT_IN])))


def installed_folders(root: Path) -> list[str]:
    """Those of an unpacked package that will be searched once it is installed."""
    folders = dict.fromkeys([*_configured(str(root)), *_configured(""), *_BUILT_IN])
    return [path for folder in folders if os.path.isdir(path := f"{root}{folder}")]


def launchers_folders(launcher: BuildFile, root: Path) -> list[str]:
    """Those of the build that a script plainly puts in LD_LIBRARY_PATH, such as "$here/lib"."""
    here, found = os.path.dirname(launcher.path), list[str]()
    for value in _ASSIGNMENT.findall(launcher.read(0, _LONGEST_SCRIPT).decode(errors="replace")):
        for entry in _FORMER_VALUE.sub("", value).replace('"', "").split(":"):
            if below := _BELOW_A_VARIABLE.fullmatch(entry):
                guesses = [base + below[1] for base in (here, os.path.dirname(here), str(root))]
            else:
                guesses = [f"{root}{entry}"] if entry.startswith("/") else []
            own = [each for each in map(os.path.normpath, guesses) if Path(each).is_relative_to(root)]
            found += list(filter(os.path.isdir, own))[:1]
    return found
