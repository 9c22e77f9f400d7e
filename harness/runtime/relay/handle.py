"""Starts a relay process, and sends it requests from the harness."""

import json
import select
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import Unknown
from harness.runtime.relay.disruptions import Disruption

_REPLY_LIMIT = 30.0
"""The seconds to wait for a reply. The relay answers at once, so this only guards against a hang."""
_BOOT = "import sys; sys.path.append(sys.argv[1]); from harness.runtime.relay.server import main; main()"
_PYTHON = [sys.executable, "-I", "-S"]


class Effect(NamedTuple):
    """What one disruption did: how often it took effect, when it first did, and the start of that first message."""

    hits: int
    first_at: float | None
    first: str


class RelayHandle:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [*_PYTHON, "-c", _BOOT, str(Path(__file__).parents[3])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
            start_new_session=True,
        )

    def _ask(self, what: str, *request: object) -> Any:
        """Send a request and return its result. `what` completes the error message "the relay cannot ..."."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with suppress(BrokenPipeError):  # If the relay has died, its last reply gives the reason.
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()
        line = replies.readline() if select.select([replies], [], [], _REPLY_LIMIT)[0] else b""
        result, error = json.loads(line) if line else (None, "it stopped answering")
        if error:
            raise Unknown(f"the relay cannot {what}: {error}")
        return result

    def listen_on_port(self, port: int, to: int) -> None:
        self._ask(f"listen on port {port}", "listen_on_port", port, to)

    def stand_in_for(self, command: Sequence[str], meeting_point: Path) -> str:
        """Return a shell script that runs the command with its standard input and output going through the relay.

        The script reaches the relay through a Unix socket at `meeting_point`.
        """
        address = str(meeting_point.parent), meeting_point.name
        self._ask("listen", "listen_for_pipes", *address)
        words = [*_PYTHON, str(Path(__file__).with_name("stand_in.py")), *address, *command]
        return f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'

    def disrupt(self, disruption: Disruption) -> None:
        self._ask("disrupt", "disrupt", asdict(disruption))

    def effects(self) -> tuple[int, list[Effect]]:
        """Return how many connections the relay has accepted, and what each disruption has done so far."""
        connections, effects = self._ask("say what it did", "effects")
        return connections, [Effect(*each) for each in effects]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
