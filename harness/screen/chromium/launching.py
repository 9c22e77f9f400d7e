"""What Chromium, Electron and QtWebEngine each need in order to be watched. All text is a scenario's."""

import glob
import mmap
import os
import re
import shutil
from collections.abc import Sequence

from harness.process.host import host

DEBUGGING_PORT = "--remote-debugging-port=$cdp_port"
PRIVATE_PROFILE = "--user-data-dir=$home/profile"
ENVIRONMENT = {"QTWEBENGINE_REMOTE_DEBUGGING": "$cdp_port"}
"""QtWebEngine takes its port from here, and not from a switch."""
_BESIDE_CHROMIUM = ("resources.pak", "libcef.so", "resources/app.asar", "../Frameworks/* Framework.framework")
_INSIDE_CHROMIUM = (b"remote-debugging-port", b"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX")
"""The switch itself, and the start of Electron's fuses."""
_COMPILED = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_RUNNER = re.compile(
    r"(ba|da|z|k|fi)?sh|node(js)?|npm|npx|pnpm|yarn|bun|deno|volta-shim|mise|(python|ruby|perl)[\d.]*|uvx?|cargo|dotnet"
    r"|env|nice|nohup|setsid|stdbuf|taskset|time(out)?|sudo|runuser|dbus-run-session|flatpak|snap|firejail|bwrap|open"
)
"""Compiled programs that run something else, and pass their arguments on."""
_REFUSAL = re.compile(r"remote-debugging-port|user-data-dir")


def is_chromium(executable: str | os.PathLike[str]) -> bool:
    """Chromium, Electron, NW.js or CEF, going by the file and by what lies beside it. A script may be, too."""
    path = os.path.realpath(executable)
    if any(glob.glob(each, root_dir=os.path.dirname(path)) for each in _BESIDE_CHROMIUM):
        return True
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(mark) >= 0 for mark in _INSIDE_CHROMIUM)
    except (OSError, ValueError):
        return False


def takes_switches(program: str | os.PathLike[str]) -> bool:
    """It is of Chromium's family, or may be a wrapper of one: a script, an interpreter or a launcher.

    `program` is a path, or a name on PATH. Any other compiled program might die of switches that it does not know.
    """
    path = shutil.which(program) or os.fspath(program)
    if any(_RUNNER.fullmatch(os.path.basename(each)) for each in (path, os.path.realpath(path))):
        return True
    try:
        with open(path, "rb") as file:
            is_compiled = file.read(4).startswith(_COMPILED)
    except OSError:  # the launch will say what is wrong with it
        return True
    return not is_compiled or is_chromium(path)


def names_a_switch(output: str) -> bool:
    """As a program does that refuses one of ours."""
    return bool(_REFUSAL.search(output))


def with_switches(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[str]:
    # npm keeps for itself any switch that comes before a --.
    separator = ["--"] if os.path.basename(words[0]) == "npm" and "--" not in words else []
    return [*words, *separator, *switches, *host.chromium_switches]


def switches_for_root() -> list[str]:
    """Chromium refuses to run as root in its sandbox."""
    return ["--no-sandbox"] if host.is_root() else []


def has_debugging_port(argv: Sequence[str]) -> bool:
    return any("--remote-debugging-port" in word for word in argv)


def is_headless(argv: Sequence[str]) -> bool:
    return any(word.startswith("--headless") for word in argv)
