"""The relay's process. It reads one JSON request per line, prints one JSON reply for each, and exits at end-of-file."""

import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from harness.runtime.relay.connections import PipeEnd, RelayedConnection, SocketEnd, Switchboard
from harness.runtime.relay.disruptions import Disruption

_LOOPBACK = ("127.0.0.1", "::1")


class RelayServer:
    def __init__(self) -> None:
        self._board = Switchboard()
        self._disruptions: list[Disruption] = []
        self._connections = 0

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        def accept() -> None:
            while True:
                try:
                    connection, _ = listener.accept()
                except ConnectionAbortedError:
                    continue
                self._connections += 1
                threading.Thread(target=serve, args=[connection], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def _join_to_port(self, connection: socket.socket, port: int) -> None:
        client = SocketEnd(connection)
        for address in _LOOPBACK:
            try:
                server = socket.create_connection((address, port))
            except OSError:
                continue
            RelayedConnection(self._board, client, SocketEnd(server)).run()
            return
        client.abort()
        client.close()

    def _join_pipes(self, connection: socket.socket) -> None:
        with connection:
            _, (from_client, to_client, from_server, to_server), _, _ = socket.recv_fds(connection, 1, 4)
        RelayedConnection(self._board, PipeEnd(from_client, to_client), PipeEnd(from_server, to_server)).run()

    # `main` calls the methods below by the name in each request.

    def listen_on_port(self, port: int, to: int) -> None:
        self._accept(socket.create_server((_LOOPBACK[0], port)), lambda each: self._join_to_port(each, to))

    def listen_for_pipes(self, folder: str, name: str) -> None:
        os.chdir(folder)  # A Unix socket's path is limited to about 100 bytes, so a relative one is used.
        self._accept(socket.create_server(name, family=socket.AF_UNIX), self._join_pipes)

    def disrupt(self, fields: dict[str, Any]) -> None:
        self._disruptions.append(Disruption(**fields))
        self._board.disrupt(self._disruptions[-1])

    def effects(self) -> tuple[int, list[tuple[int, float | None, str]]]:
        return self._connections, [(each.hits, each.first_at, each.first) for each in self._disruptions]


def _give_up(failure: threading.ExceptHookArgs) -> None:
    """Report a thread's exception and exit, because a half-working relay would lose traffic that it should forward."""
    print(json.dumps([None, repr(failure.exc_value)]), flush=True)
    os._exit(1)


def main() -> None:
    threading.excepthook = _give_up
    server = RelayServer()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = [getattr(server, name)(*arguments), None]
        except OSError as error:
            reply = [None, os.strerror(error.errno) if error.errno else str(error)]
        print(json.dumps(reply), flush=True)
    os._exit(0)
