"""Splits one direction of a connection into messages, so that one can be dropped without breaking the protocol."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from harness.runtime.relay.source import LONGEST_MESSAGE, ByteSource, Unframed

_HTTP = re.compile(rb"[A-Z]+ \S+ HTTP/1\.\d\r\n|HTTP/1\.\d (?P<status>\d{3})")
_CONTENT_HEADER = re.compile(rb"content-(length|type):", re.IGNORECASE)
_COMPRESSION_OFFER = re.compile(rb"^(accept-encoding|sec-websocket-extensions):.*\n", re.IGNORECASE | re.MULTILINE)
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+")
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_LINE_END = re.compile(rb"\n")
_LINE_RESTS = 0.25
"""The seconds to wait for the rest of a line before the part that has arrived is treated as a message."""
_FINAL_FRAME, _CONTROL_FRAME, _MASKED = 0x80, 0x08, 0x80
"""Bits in the header of a WebSocket frame, from RFC 6455, section 5.2."""


class WirePiece(NamedTuple):
    """A run of bytes to forward: a message, a further part of a message, or bytes of the protocol itself."""

    data: bytes
    """The bytes exactly as they are sent."""
    message: bytes | None = None
    """The text that a disruption's regex is matched against, or None if the piece does not start a message."""
    continues: bool = False
    """Whether the piece continues the last message. If that message was dropped, this piece is dropped too."""


@dataclass
class Conversation:
    """The HTTP state that the two directions of a connection share."""

    asked_for_head: bool = False
    upgrade: bytes | None = None


def _header(head: bytes, name: bytes) -> bytes:
    found = re.search(rb"^%s:(.*)" % name, head, re.IGNORECASE | re.MULTILINE)
    return found[1].strip().lower() if found else b""


def _as_chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


class Framer:
    """Detects the protocol of a byte stream, and splits the stream into pieces.

    `is_searching` returns whether a disruption is waiting for a matching message. Only then is an incomplete message
    held back until the rest arrives.
    """

    def __init__(self, source: ByteSource, conversation: Conversation, is_searching: Callable[[], bool]) -> None:
        self._source, self._conversation, self._is_searching = source, conversation, is_searching

    def pieces(self) -> Iterator[WirePiece]:
        source = self._source
        if not source.has_more():
            return
        try:
            if _HTTP.match(source.buffer):
                yield from self._http()
            elif _CONTENT_HEADER.match(source.buffer):  # Language servers frame their JSON-RPC like this.
                while source.has_more():
                    yield from self._sized(source.take(len(source.peek_through(b"\r\n\r\n"))))
            yield from self._lines()
        except Unframed:
            yield from map(WirePiece, source.stream())

    def _lines(self) -> Iterator[WirePiece]:
        source, continues = self._source, False
        while source.has_more():
            if not self._is_searching() and not continues:
                length = source.buffer.rfind(b"\n") + 1
            else:
                while not (length := source.buffer.find(b"\n") + 1):
                    if continues or len(source.buffer) > LONGEST_MESSAGE or not source.fill(_LINE_RESTS):
                        break
            data = source.take(length or len(source.buffer))
            yield WirePiece(data, None if continues else data, continues)
            # If an unfinished line looks like JSON, the data up to the next newline belongs to the same message. Other
            # data is not joined, because its protocol may have no newlines.
            continues = not length and (continues or data.startswith((b"{", b"[")))

    def _sized(self, head: bytes) -> Iterator[WirePiece]:
        """Yield a message whose header, `head`, gives the length of its body."""
        source, stated = self._source, _header(head, b"content-length")
        length = int(stated) if stated.isdigit() else 0
        if self._is_searching() and not _header(head, b"expect"):
            while len(source.buffer) < min(length, LONGEST_MESSAGE) and source.fill():
                pass
        body = source.take(length)
        yield WirePiece(head + body, head + body)
        for data in source.stream(length - len(body)):
            yield WirePiece(data, continues=True)

    def _http(self) -> Iterator[WirePiece]:
        source, conversation = self._source, self._conversation
        while source.has_more() and conversation.upgrade is None:
            head = source.peek_through(b"\r\n\r\n")
            if not (start := _HTTP.match(head)):
                raise Unframed
            source.take(len(head))
            status = int(start["status"] or 0)
            if not status:
                conversation.asked_for_head = head.startswith(b"HEAD ")
                head = _COMPRESSION_OFFER.sub(b"", head)  # A regex cannot match a compressed response.
            if status == 101:
                conversation.upgrade = _header(head, b"upgrade")
                yield WirePiece(head)
            elif status and (status < 200 or status in (204, 304) or conversation.asked_for_head):
                yield WirePiece(head, head)
            elif b"chunked" in _header(head, b"transfer-encoding"):
                yield WirePiece(head)
                yield from _streamed(head, self._chunks(), _as_chunk)
                yield WirePiece(source.take(len(source.peek_through(b"\r\n\r\n"))))
            elif status and not _header(head, b"content-length"):
                yield WirePiece(head)
                yield from _streamed(head, source.stream(), bytes)
            else:
                yield from self._sized(head)
        if conversation.upgrade == b"websocket":
            yield from self._web_socket()

    def _chunks(self) -> Iterator[bytes]:
        """Yield the data of a chunked HTTP body. The final, empty chunk is left in the buffer."""
        source = self._source
        while True:
            line = source.peek_through(b"\r\n")
            if not (size := _CHUNK_SIZE.match(line)):
                raise Unframed
            if not (length := int(size[0], 16)):
                return
            source.take(len(line))
            yield from source.stream(length)
            source.take(len(source.peek(2)))

    def _web_socket(self) -> Iterator[WirePiece]:
        source, frames, payload, continues = self._source, bytearray(), bytearray(), False
        with suppress(Unframed):
            while True:
                kind, size = source.peek(2)
                extended = {126: 2, 127: 8}.get(size & 0x7F, 0)
                head = source.peek(2 + extended + (4 if size & _MASKED else 0))
                length = int.from_bytes(head[2 : 2 + extended]) if extended else size & 0x7F
                frame = source.take(len(source.peek(len(head) + min(length, LONGEST_MESSAGE))))
                if kind & _CONTROL_FRAME:
                    # Forward a control frame, such as a ping, at once, even ahead of fragments that are being held
                    # back.
                    yield WirePiece(frame)
                    continue
                frames += frame
                payload += _unmasked(frame[len(head) :], head[-4:]) if size & _MASKED else frame[len(head) :]
                if continues or kind & _FINAL_FRAME or len(frames) >= LONGEST_MESSAGE:
                    yield WirePiece(bytes(frames), None if continues else bytes(payload), continues)
                    for data in source.stream(len(head) + length - len(frame)):
                        yield WirePiece(data, continues=True)
                    frames, payload, continues = bytearray(), bytearray(), not kind & _FINAL_FRAME
        if frames:
            yield WirePiece(bytes(frames))
        raise Unframed


def _unmasked(data: bytes, mask: bytes) -> bytes:
    masks = (mask * (len(data) // 4 + 1))[: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(masks)).to_bytes(len(data))


def _streamed(head: bytes, body: Iterable[bytes], wrap: Callable[[bytes], bytes]) -> Iterator[WirePiece]:
    """Split an HTTP body of unknown length into events or lines, regardless of where the server's chunks end.

    `wrap` encodes each piece for sending.
    """
    kind = _header(head, b"content-type")
    ending = _EVENT_END if b"event-stream" in kind else _LINE_END
    has_records = bool(re.search(rb"event-stream|ndjson|jsonl|json-seq", kind))
    if _header(head, b"content-encoding") not in (b"", b"identity") or not re.search(rb"^$|text|json", kind):
        yield from (WirePiece(wrap(data)) for data in body)
        return
    held = b""
    try:
        for data in body:
            held, start = held + data, 0
            for found in ending.finditer(held, max(len(held) - len(data) - 3, 0)):
                message, start = held[start : found.end()], found.end()
                yield WirePiece(wrap(message), message)
            held = held[start:]
            if held and (not has_records or len(held) > LONGEST_MESSAGE):
                message, held = held, b""
                yield WirePiece(wrap(message), message)
    except Unframed:
        if held:
            yield WirePiece(wrap(held))
        raise
    if held:
        yield WirePiece(wrap(held), held)
