"""Finds free loopback ports, and keeps other runs from choosing them before the app has bound them.

We cannot keep the port itself bound, because the app could then not bind it. So we bind a second port, its twin, whose
number differs by `_TWIN_OFFSET`. Every run skips a port whose twin is in use.
"""

import random
import socket

from harness.errors import Unknown

_PORTS = range(21_000, 32_000)
"""The ports to choose from. They are below 32768, where Linux begins to assign ports to outgoing connections."""
_TWIN_OFFSET = -11_000
LOOPBACK = "127.0.0.1"


class Ports:
    def __init__(self) -> None:
        self._ports: dict[str, int] = {}
        self._twins: list[socket.socket] = []

    def named(self, name: str) -> int:
        """Return the port that has this name in the run, and reserve one if the name is new."""
        if name not in self._ports:
            self._ports[name] = self._reserve()
        return self._ports[name]

    def _reserve(self) -> int:
        for port in random.SystemRandom().sample(_PORTS, 200):
            twin = socket.socket()
            try:
                twin.bind((LOOPBACK, port + _TWIN_OFFSET))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                twin.close()
                continue
            self._twins.append(twin)
            return port
        raise Unknown(f"found no free loopback port between {_PORTS.start} and {_PORTS.stop}")

    def close(self) -> None:
        for twin in self._twins:
            twin.close()
