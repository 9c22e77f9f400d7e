"""What Chromium, Electron and QtWebEngine each need in order to be watched. All text is a scenario's."""

import glob
import mmap
import os
import shutil
from collections.abc import Sequence

from harness.process import interpreters, table
from harness.process.host import host

DEBUGGING_PORT = "--remote-debugging-port=$cdp_port"
PROFILE_FOLDER = "profile"
_PROFILE_SWITCH = "--user-data-dir="
PRIVATE_PROFILE = f"{_PROFILE_SWITCH}$home/{PROFILE_FOLDER}"
ENVIRONMENT = {"QTWEBENGINE_REMOTE_DEBUGGING": "$cdp_port"}
"""QtWebEngine takes its port from here, and not from a switch."""
_BESIDE_CHROMIUM = ("resources.pak", "libcef.so", "resources/app.asar", "../Frameworks/* Framework.framework")
_INSIDE_CHROMIUM = (b"remote-debugging-port", b"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX")
"""The switch itself, and the start of Electron's fuses."""
_COMPILED = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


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
    if any(interpreters.runs_other_code(each) for each in (path, os.path.realpath(path))):
        return True
    try:
        with open(path, "rb") as file:
            is_compiled = file.read(4).startswith(_COMPILED)
    except OSError:  # the launch will say what is wrong with it
        return True
    return not is_compiled or is_chromium(path)


def with_switches(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[str]:
    return [*words, *(each for each in [*switches, *host.chromium_switches] if each not in words)]


def ways_to_pass(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[list[str]]:
    """Return the command with the switches in each form that may get them to Chromium, the likeliest first.

    In a Node project, npm and Yarn 1 keep for themselves all that comes before a `--`, and so do Forge and
    electron-vite. pnpm and later Yarns do not. One `--` too many makes Chromium take the switches for file names.
    """
    fewest = int(os.path.basename(words[0]) in ("npm", "npm.cmd") and "--" not in words)
    has_layers = os.path.exists("package.json") and not is_chromium(shutil.which(words[0]) or words[0])
    counts = range(fewest, 3 - words.count("--")) if has_layers else ()
    return [with_switches([*words, *["--"] * count], switches) for count in counts or [fewest]]


def lacks_port(command_lines: Sequence[str]) -> bool:
    """Return whether these processes show a Chromium that got no debugging port. Its renderers inherit that switch."""
    return any(table.chromium_role(each) == "renderer" and not has_debugging_port([each]) for each in command_lines)


def profile_in(argv: Sequence[str]) -> str | None:
    """Return the profile that the command names. Chromium goes by the last."""
    named = [word.removeprefix(_PROFILE_SWITCH) for word in argv if word.startswith(_PROFILE_SWITCH)]
    return os.path.abspath(named[-1]) if named and named[-1] else None


def switches_for_root() -> list[str]:
    """Chromium refuses to run as root in its sandbox."""
    return ["--no-sandbox"] if host.is_root() else []


def has_debugging_port(argv: Sequence[str]) -> bool:
    return any("--remote-debugging-port" in word for word in argv)


def is_headless(argv: Sequence[str]) -> bool:
    return any(word.startswith("--headless") for word in argv)
