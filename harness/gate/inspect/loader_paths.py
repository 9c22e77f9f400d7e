"""Lists the folders that the dynamic loader searches, and expands the names that stand for such folders."""

import glob
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.runtime.sandbox.search_paths import is_system

# glibc's loader searches these folders without any configuration.
_BUILT_IN = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")
_MACHINE_TOKEN = re.compile(r"\$(?:(?:LIB|PLATFORM)\b|\{(?:LIB|PLATFORM)\})")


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


def expand_machine_tokens(entry: str) -> str:
    """Replace $LIB and $PLATFORM in an entry of an RPATH or RUNPATH, as this machine's loader does."""
    return _MACHINE_TOKEN.sub(lambda token: _ask_loader(token[0]), entry)


@cache
def _ask_loader(token: str) -> str:
    """Return the token's value, which depends on the distribution and the processor.

    With LD_DEBUG, glibc's loader prints its search path after expanding it. The loader of musl prints nothing, and
    does not know these tokens, so they stay as they are.
    """
    env = {"LD_DEBUG": "libs", "LD_LIBRARY_PATH": f"{os.devnull}/<{token}>"}
    printed = subprocess.run(["/bin/sh", "-c", ":"], env=env, capture_output=True, check=False).stderr
    found = re.search(f"{os.devnull}/<(.*?)>", os.fsdecode(printed))
    return found[1] if found else token
