"""Forwards the connections that go through a relay, and applies the disruptions to them."""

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
"""The most bytes that are queued in one direction. Beyond that the sender must wait, as on a real network."""
_PIECE_OVERHEAD = 200
"""An estimate of the bytes of memory that a queued piece takes beyond its data."""


class End(Protocol):
    """The relay's connection to either the client or the server, as a pair of file descriptors."""

    reads: int
    writes: int

    def finish(self) -> None:
        """Send end-of-file to the peer."""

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
        """Make `close` send a TCP reset, because a normal close could look like the proper end of a response."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def close(self) -> None:
        self._socket.close()


class PipeEnd:
    def __init__(self, reads: int, writes: int) -> None:
        self.reads, self.writes = reads, writes
        os.set_blocking(writes, False)

    def finish(self) -> None:
        with open(os.devnull, "wb") as nothing:  # This closes the pipe, but keeps its descriptor reserved.
            os.dup2(nothing.fileno(), self.writes)

    def abort(self) -> None:
        """Do nothing, because a pipe has no way to signal an abnormal end."""

    def close(self) -> None:
        os.close(self.reads)
        os.close(self.writes)


class Switchboard:
    """The active disruptions and open connections that the relay's threads share. `changed` is their lock."""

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
        """Begin to cut the connections or to hold back their traffic. `message` is what triggered this, if anything."""
        disruption.began_at = time.monotonic()
        for link in list(self.links) if disruption.kind == CUT or disruption.counts_connections else []:
            disruption.hit(message)
            if disruption.kind == CUT:
                link.abort()

    def in_force(self, kind: str, towards: str, opened_at: float) -> Disruption | None:
        """Return a cut or silence of this kind that has begun and affects this direction and connection, or None."""
        begun = (each for each in self.active if each.kind == kind and each.began_at is not None)
        return next((each for each in begun if each.applies(towards, opened_at)), None)

    def is_searching(self) -> bool:
        """Return whether any disruption is waiting for a message that matches its regex."""
        return any(each.matching and each.began_at is None and each.hits != each.count for each in self.active)


class RelayedConnection:
    """One client's connection to the server.

    Each direction has one thread that reads and one that writes, so the delays of successive messages do not add up.
    """

    def __init__(self, board: Switchboard, client: End, server: End) -> None:
        self.board, self.opened_at = board, time.monotonic()
        self.is_aborted = False
        self.alarm, self._ring = os.pipe()
        """A pipe that becomes readable when the connection is aborted, which wakes the threads that wait in `poll`."""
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
    """A piece in the queue, with the time at which to deliver it."""

    piece: WirePiece
    due: float
    sets_off: Disruption | None = None
    """A cut or silence that begins when this piece is next to be delivered. Earlier pieces are still delivered."""


class _Flow:
    """Forwards one direction of a connection."""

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
        """Apply the active disruptions to a piece, and return it ready for the queue, or None if it is dropped."""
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
        # A silence also holds back end-of-file. A client's end-of-file does not count as an effect of the silence,
        # because the scenario itself may have ended that client.
        self._await_turn(_Parcel(WirePiece(b""), 0), counts=self._towards == CLIENT)
        if self._source.was_reset:
            self._link.abort()
        elif not self._link.is_aborted:
            with suppress(OSError):
                self._receiver.finish()

    def _await_turn(self, parcel: _Parcel, *, counts: bool = True) -> None:
        """Wait until it is time to deliver the data, and no `disrupt` step is holding traffic back.

        With `counts`, data that is held back is counted as an effect of that step.
        """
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
            except OSError:
                # The receiver has closed. Do not abort: what it sent in the other direction must still be delivered.
                self._source.stop()
                return
