"""The connections that go through one relay, and what the disruptions do to them."""

import os
import queue
import select
import socket
import struct
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from harness.runtime.relay.disruptions import CLIENT, CUT, DROP, HEAL, SERVER, SILENCE, Disruption
from harness.runtime.relay.framing import Conversation, Framer, WirePiece
from harness.runtime.relay.source import ByteSource

_MOST_QUEUED = 32 << 20
"""Past this much in one direction, the sender has to wait, as it would for a real network."""
_PIECE_OVERHEAD = 200


class End(Protocol):
    """The relay's side of the client, or of the server."""

    reads: int
    writes: int

    def finish(self) -> None:
        """Tell it that nothing more will come."""

    def abort(self) -> None: ...

    def close(self) -> None: ...


class SocketEnd:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        self._socket = connection
        self.reads = self.writes = connection.fileno()

    def finish(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def abort(self) -> None:
        """With no linger, `close` sends a reset. An orderly end would pass for the end of a response."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def close(self) -> None:
        self._socket.close()


class PipeEnd:
    def __init__(self, reads: int, writes: int) -> None:
        self.reads, self.writes = reads, writes
        os.set_blocking(writes, False)

    def finish(self) -> None:
        with open(os.devnull, "wb") as nothing:  # closes the pipe, and keeps its number from being used again
            os.dup2(nothing.fileno(), self.writes)

    def abort(self) -> None:
        """A pipe can only end."""

    def close(self) -> None:
        os.close(self.reads)
        os.close(self.writes)


class Switchboard:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.active: list[Disruption] = []
        self.links: set[RelayedConnection] = set()

    def disrupt(self, disruption: Disruption) -> None:
        with self.changed:
            if disruption.kind == HEAL:
                self.active = []
            else:
                self.active.append(disruption)
                if disruption.kind in (CUT, SILENCE) and not disruption.matching:
                    self.set_in(disruption, None)
            self.changed.notify_all()

    def set_in(self, disruption: Disruption, message: bytes | None) -> None:
        disruption.began_at = time.monotonic()
        for link in list(self.links) if disruption.kind == CUT else []:
            disruption.hit(message)
            link.abort()

    def in_force(self, kind: str, towards: str, opened_at: float) -> Disruption | None:
        begun = (each for each in self.active if each.kind == kind and each.began_at is not None)
        return next((each for each in begun if each.applies(towards, opened_at)), None)

    def is_searching(self) -> bool:
        return any(each.matching and each.began_at is None and each.hits != each.count for each in self.active)


class RelayedConnection:
    """One connection. Each direction has a thread that reads and one that writes, so that delays do not add up."""

    def __init__(self, board: Switchboard, client: End, server: End) -> None:
        self.board, self.opened_at = board, time.monotonic()
        self.is_aborted = False
        self.alarm, self._ring = os.pipe()
        """Readable once it is aborted."""
        self._ends = client, server

    def run(self) -> None:
        (client, server), board, conversation = self._ends, self.board, Conversation()
        with board.changed:
            board.links.add(self)
            if cut := board.in_force(CUT, SERVER, self.opened_at):
                cut.hit(None)
                self.abort()
        flows = _Flow(self, client, server, SERVER, conversation), _Flow(self, server, client, CLIENT, conversation)
        threads = [threading.Thread(target=work, daemon=True) for flow in flows for work in (flow.read, flow.write)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        with board.changed:
            board.links.discard(self)
        for end in self._ends:
            end.close()
        os.close(self.alarm)
        os.close(self._ring)

    def abort(self) -> None:
        with self.board.changed:
            if not self.is_aborted:
                self.is_aborted = True
                self.board.links.discard(self)
                for end in self._ends:
                    with suppress(OSError):
                        end.abort()
                os.write(self._ring, b"!")
                self.board.changed.notify_all()


class _Parcel(NamedTuple):
    piece: WirePiece
    due: float
    sets_off: Disruption | None = None
    """A cut or a silence that begins here. What came before it still arrives."""


class _Flow:
    """One direction."""

    def __init__(
        self, link: RelayedConnection, sender: End, receiver: End, towards: str, conversation: Conversation
    ) -> None:
        self._link, self._board, self._receiver, self._towards = link, link.board, receiver, towards
        self._source = ByteSource(sender.reads, link.alarm)
        self._framer = Framer(self._source, conversation, link.board.is_searching)
        self._queue: queue.SimpleQueue[_Parcel | None] = queue.SimpleQueue()
        self._queued = 0
        self._has_room = threading.Condition()
        self._is_dropping = False
        self._writable = select.poll()
        self._writable.register(receiver.writes, select.POLLOUT)
        self._writable.register(link.alarm, select.POLLIN)

    def read(self) -> None:
        try:
            for piece in self._framer.pieces():
                with self._board.changed:
                    parcel = self._fate(piece)
                if parcel:
                    with self._has_room:
                        self._has_room.wait_for(lambda: self._queued < _MOST_QUEUED)
                        self._queued += len(piece.data) + _PIECE_OVERHEAD
                    self._queue.put(parcel)
        finally:
            self._queue.put(None)

    def _fate(self, piece: WirePiece) -> _Parcel | None:
        if piece.message is not None:
            self._is_dropping = False
        elif piece.continues and self._is_dropping:
            return None
        due = time.monotonic()
        for each in self._board.active:
            if each.began_at is None and each.applies(self._towards, 0) and each.matches(piece.message):
                if each.kind in (CUT, SILENCE):
                    return _Parcel(piece, due, each)
                each.hit(piece.message)
                if each.kind == DROP:
                    self._is_dropping = True
                    return None
                due += each.seconds
        return _Parcel(piece, due)

    def write(self) -> None:
        while parcel := self._queue.get():
            self._await_turn(parcel)
            self._deliver(parcel.piece.data)
            with self._has_room:
                self._queued -= len(parcel.piece.data) + _PIECE_OVERHEAD
                self._has_room.notify()
        # That a client has gone is no news withheld from the app: it may be the scenario's own doing.
        self._await_turn(_Parcel(WirePiece(b""), 0), counts=self._towards == CLIENT)
        if self._source.was_reset:
            self._link.abort()
        elif not self._link.is_aborted:
            with suppress(OSError):
                self._receiver.finish()

    def _await_turn(self, parcel: _Parcel, *, counts: bool = True) -> None:
        board, link, message = self._board, self._link, parcel.piece.message

        def silence() -> Disruption | None:
            return None if link.is_aborted else board.in_force(SILENCE, self._towards, link.opened_at)

        with board.changed:
            board.changed.wait_for(lambda: link.is_aborted, parcel.due - time.monotonic())
            if parcel.sets_off and parcel.sets_off.began_at is None and parcel.sets_off in board.active:
                board.set_in(parcel.sets_off, message)
            if counts and (withholding := silence()):
                withholding.hit(message)
            board.changed.wait_for(lambda: not silence())

    def _deliver(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self._link.is_aborted:
            try:
                rest = rest[os.write(self._receiver.writes, rest) :]
            except BlockingIOError:
                self._writable.poll()
            except OSError:  # it no longer listens, but what it has said is still on its way
                self._source.stop()
                return
