"""Gives Chromium, Electron and QtWebEngine apps the switches and variables that open a debugging port.

The strings here are scenario text, so `$cdp_port` and `$home` are expanded at launch.
"""

import glob
import mmap
import os
import re
import shutil
from collections.abc import Sequence

from harness.process import interpreters, table
from harness.process.host import host

DEBUGGING_PORT = "--remote-debugging-port=$cdp_port"
PROFILE_FOLDER = "profile"
_PROFILE_SWITCH = "--user-data-dir="
PRIVATE_PROFILE = f"{_PROFILE_SWITCH}$home/{PROFILE_FOLDER}"
ENVIRONMENT = {"QTWEBENGINE_REMOTE_DEBUGGING": "$cdp_port"}
"""QtWebEngine takes its debugging port from this environment variable, and not from a switch."""
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_BESIDE_CHROMIUM = ("resources.pak", "libcef.so", "resources/app.asar", "../Frameworks/* Framework.framework")
_INSIDE_CHROMIUM = (b"remote-debugging-port", b"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX")
"""Strings that identify a Chromium binary: the debugging switch, and the marker of Electron's fuses."""
_COMPILED = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
"""The first bytes of ELF, Windows, Mach-O and universal Mach-O executables."""


def is_chromium(executable: str | os.PathLike[str]) -> bool:
    """Return whether the program is Chromium, Electron, NW.js or CEF, judging by its bytes and nearby files."""
    path = os.path.realpath(executable)
    if any(glob.glob(each, root_dir=os.path.dirname(path)) for each in _BESIDE_CHROMIUM):
        return True
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(mark) >= 0 for mark in _INSIDE_CHROMIUM)
    except (OSError, ValueError):
        return False


def is_chromium_program(program: str) -> bool:
    """Return whether the program is itself based on Chromium. `program` is a path, or a name on PATH."""
    return is_chromium(shutil.which(program) or program)


def takes_switches(program: str | os.PathLike[str]) -> bool:
    """Return whether the program is based on Chromium, or is a script or interpreter that may start such a program.

    `program` is a path, or a name on PATH. Any other compiled program might refuse switches that it does not know.
    """
    path = shutil.which(program) or os.fspath(program)
    if any(interpreters.runs_other_code(each) for each in (path, os.path.realpath(path))):
        return True
    try:
        with open(path, "rb") as file:
            is_compiled = file.read(4).startswith(_COMPILED)
    except OSError:  # The launch will report why the file cannot be read.
        return True
    return not is_compiled or is_chromium(path)


def with_switches(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[str]:
    """Add the switches that the command lacks at its end, or before its first URL on a system that requires that."""
    urls = [at for at, word in enumerate(words) if _URL.match(word) and "--" not in words[at:]]
    at = urls[0] if urls and host.needs_switches_before_urls else len(words)
    return [*words[:at], *(each for each in [*switches, *host.chromium_switches] if each not in words), *words[at:]]


def ways_to_pass(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[list[str]]:
    """Return the command with the switches in each form that may get them to Chromium, the likeliest first.

    npm, Yarn 1, Forge and electron-vite each pass on only the arguments after a `--`. pnpm and later versions of Yarn
    need no `--`. With one `--` too many, Chromium takes the switches for file names.
    """
    fewest = int(os.path.basename(words[0]) in ("npm", "npm.cmd") and "--" not in words)
    has_layers = os.path.exists("package.json") and not is_chromium_program(words[0])
    counts = range(fewest, 3 - words.count("--")) if has_layers else ()
    return [with_switches([*words, *["--"] * count], switches) for count in counts or [fewest]]


def lacks_port(command_lines: Sequence[str]) -> bool:
    """Return whether the command lines include a Chromium renderer that has not inherited a debugging switch."""
    return any(table.chromium_role(each) == "renderer" and not has_debugging_port([each]) for each in command_lines)


def profile_in(argv: Sequence[str]) -> str | None:
    """Return the profile folder that the command names. If it names several, return the last, as Chromium does."""
    named = [word.removeprefix(_PROFILE_SWITCH) for word in argv if word.startswith(_PROFILE_SWITCH)]
    return os.path.abspath(named[-1]) if named and named[-1] else None


def switches_for_root() -> list[str]:
    """Return `--no-sandbox` if we run as root, because Chromium refuses to start its sandbox as root."""
    return ["--no-sandbox"] if host.is_root() else []


def has_debugging_port(argv: Sequence[str]) -> bool:
    return any("--remote-debugging-port" in word for word in argv)


def is_headless(argv: Sequence[str]) -> bool:
    return any(word.startswith("--headless") for word in argv)
