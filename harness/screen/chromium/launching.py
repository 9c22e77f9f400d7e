"""What Chromium, Electron and QtWebEngine each need in order to be watched. All text is a scenario's."""

import os
from collections.abc import Sequence

from harness.process.host import host

DEBUGGING_PORT = "--remote-debugging-port=$cdp_port"
PRIVATE_PROFILE = "--user-data-dir=$home/profile"
ENVIRONMENT = {"QTWEBENGINE_REMOTE_DEBUGGING": "$cdp_port"}
"""QtWebEngine takes its port from here, and not from a switch."""


def with_switches(words: Sequence[str], switches: Sequence[str] = (DEBUGGING_PORT, PRIVATE_PROFILE)) -> list[str]:
    # npm keeps for itself any switch that comes before a --.
    separator = ["--"] if os.path.basename(words[0]) == "npm" and "--" not in words else []
    return [*words, *separator, *switches]


def switches_for_root() -> list[str]:
    """Chromium refuses to run as root in its sandbox."""
    return ["--no-sandbox"] if host.is_root() else []


def has_debugging_port(argv: Sequence[str]) -> bool:
    return any("--remote-debugging-port" in word for word in argv)


def is_headless(argv: Sequence[str]) -> bool:
    return any(word.startswith("--headless") for word in argv)
