"""Our WebSocket client, against the frames that a library makes and reads."""

import socket
import threading

import pytest
from websocket import ABNF, WebSocket

from harness.screen.chromium import web_socket


@pytest.fixture
def ends():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"HTTP/1.1 101 Go\r\n\r\n")
        client = web_socket.WebSocket(ours, "localhost", "/a")
        assert theirs.recv(4096).startswith(b"GET /a HTTP/1.1\r\n")
        yield client, ours, theirs


def frame(data, kind=ABNF.OPCODE_TEXT, is_last=1):
    return ABNF(is_last, opcode=kind, mask_value=0, data=data).format()


@pytest.mark.parametrize("length", [0, 125, 126, 65_535, 65_536, 1_000_000])
def test_a_message_of_any_length_goes_both_ways(ends, length):
    client, _, theirs = ends
    server = WebSocket()
    server.sock = theirs
    echo = threading.Thread(target=lambda: theirs.sendall(frame(server.recv_frame().data)))
    echo.start()
    client.send("x" * length)
    assert client.receive() == b"x" * length
    echo.join()


def test_a_message_in_pieces_outlasts_timeouts_and_a_close_ends_it(ends):
    client, ours, theirs = ends
    ours.settimeout(0.001)
    *early, last = frame(b"a" * 130, is_last=0) + frame(b"", ABNF.OPCODE_PING) + frame(b"z", ABNF.OPCODE_CONT)
    for byte in early:
        theirs.send(bytes([byte]))
        with pytest.raises(TimeoutError):
            client.receive()
    theirs.sendall(bytes([last]) + frame(b"", ABNF.OPCODE_CLOSE))
    assert client.receive() == b"a" * 130 + b"z"
    with pytest.raises(ConnectionAbortedError):
        client.receive()
