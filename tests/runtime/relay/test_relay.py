"""The relay's own process, between real sockets and pipes."""

import http.client
import json
import os
import random
import socket
import subprocess
import threading
import time
from contextlib import closing

import pytest
import websocket
from support import program, until

from harness.process.ports import Ports
from harness.runtime.relay.disruptions import Disruption
from harness.runtime.relay.framing import Conversation, Framer
from harness.runtime.relay.handle import RelayHandle
from harness.runtime.relay.source import ByteSource


@pytest.fixture
def relay():
    with closing(RelayHandle()) as relay:
        yield relay


@pytest.fixture
def ports():
    with closing(Ports()) as ports:
        yield ports.named("relay"), ports.named("server")


@pytest.fixture
def connect(relay, ports):
    """Gives the client's and the server's socket of a new connection through the relay."""
    opened = []

    def connect():
        try:
            opened.append(socket.create_connection(("127.0.0.1", ports[0]), 30))
        finally:  # a reset may come before connecting returns, and the next caller must not get this one's other end
            opened.append(listener.accept()[0])
        opened[-1].settimeout(30)
        return opened[-2:]

    with socket.create_server(("127.0.0.1", ports[1])) as listener:
        relay.listen_on_port(*ports)
        yield connect
    for each in opened:
        each.close()


def rest(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def hits(relay):
    return [each.hits for each in relay.effects()[1]]


def has_nothing(connection):
    connection.settimeout(0.1)
    with pytest.raises(TimeoutError):
        connection.recv(1)
    connection.settimeout(30)
    return True


def test_any_bytes_pass_unchanged_and_each_direction_ends_by_itself(connect):
    client, server = connect()
    data = random.Random(1).randbytes(3 << 20)
    sending = threading.Thread(target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
    sending.start()
    assert rest(server) == data
    sending.join()
    server.sendall(b"still heard")
    server.close()
    assert rest(client) == b"still heard"


def test_drop_loses_only_that_many_and_only_that_way(relay, connect):
    client, server = connect()
    relay.disrupt(Disruption("drop", "^done", towards="client", count=1))
    client.sendall(b"done?\n")
    assert server.recv(100) == b"done?\n"
    server.sendall(b"one\ndone 1\ndone 2\n")
    server.close()
    assert rest(client) == b"one\ndone 2\n"
    assert hits(relay) == [1]


def test_the_end_of_a_line_may_be_a_crlf():
    assert all(Disruption("drop", each).matches(b"event: done\r\n\r\n") for each in ("^event: done$", r"done\r\n"))


def test_a_delay_keeps_the_order(relay, connect):
    client, server = connect()
    relay.disrupt(Disruption("delay", "slow", seconds=0.2))
    began = time.monotonic()
    server.sendall(b"slow\nquick\n")
    server.close()
    assert rest(client) == b"slow\nquick\n"
    assert time.monotonic() - began >= 0.2


def test_silence_withholds_data_and_the_end_until_it_heals(relay, connect):
    client, server = connect()
    relay.disrupt(Disruption("silence", "second"))
    server.sendall(b"first\nsecond\n")
    server.close()
    assert client.recv(100) == b"first\n"
    until(lambda: hits(relay)[0])
    later_client, later_server = connect()
    later_client.sendall(b"hello\n")
    assert has_nothing(client) and has_nothing(later_server)
    relay.disrupt(Disruption("heal"))
    assert (rest(client), later_server.recv(100)) == (b"second\n", b"hello\n")


@pytest.mark.parametrize("spare_new", [False, True])
def test_a_cut_resets_both_sides(relay, connect, spare_new):
    client, server = connect()
    client.sendall(b"hello\n")
    server.recv(100)
    relay.disrupt(Disruption("cut", spare_new=spare_new))
    for end in (client, server):
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    if not spare_new:
        with pytest.raises(ConnectionResetError):
            connect()[0].recv(1)
        relay.disrupt(Disruption("heal"))
    client, server = connect()
    client.sendall(b"again\n")
    assert server.recv(100) == b"again\n"


NODE_SERVER = r"""
const http = require('http'), crypto = require('crypto'), zlib = require('zlib');
const frame = (first, text) => Buffer.concat([Buffer.from([first, text.length]), Buffer.from(text)]);
http.createServer((request, response) => {
  if (request.url != '/events') return response.end(`answer to ${request.url}`);
  const text = 'data: one\n\nevent: done\ndata: two\n\ndata: three\n\n';
  response.setHeader('Content-Type', 'text/event-stream');
  if (request.headers['accept-encoding'])
    return response.setHeader('Content-Encoding', 'gzip').end(zlib.gzipSync(text));
  for (const part of text.match(/[^]{1,7}/g)) response.write(part);
  response.end();
}).on('upgrade', (request, peer) => {
  const key = request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
  peer.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
    `Sec-WebSocket-Accept: ${crypto.createHash('sha1').update(key).digest('base64')}\r\n\r\n`);
  peer.once('data', data => {
    const heard = data.subarray(6, 6 + (data[1] & 127)).map((byte, at) => byte ^ data[2 + at % 4]);
    peer.write(Buffer.concat([frame(1, 'do'), frame(0x89, ''), frame(0x80, 'ne'), frame(0x81, `heard ${heard}`)]));
  }).on('error', () => {});
}).listen(process.argv[1], '127.0.0.1', () => console.log('up'));
"""


def test_http_events_and_web_sockets_against_node(relay, ports):
    relay.listen_on_port(*ports)
    with subprocess.Popen([program("node"), "-e", NODE_SERVER, str(ports[1])], stdout=subprocess.PIPE) as node:
        try:
            node.stdout.readline()
            relay.disrupt(Disruption("drop", "done|answer to /lost"))
            with closing(http.client.HTTPConnection("127.0.0.1", ports[0], timeout=30)) as client:
                answers = []
                for method, path in [("HEAD", "/first"), ("GET", "/events"), ("POST", "/last")]:
                    client.request(method, path, headers={"Accept-Encoding": "gzip"})
                    answers.append(client.getresponse().read())
                assert answers == [b"", b"data: one\n\ndata: three\n\n", b"answer to /last"]
                client.request("GET", "/lost")
                until(lambda: hits(relay) == [2])
                assert has_nothing(client.sock)
            with socket.create_connection(("127.0.0.1", ports[0]), 30) as connection:
                peer = websocket.create_connection(f"ws://127.0.0.1:{ports[0]}/", socket=connection)
                peer.send("done " * 100)
                peer.send("kept")
                assert peer.recv() == "heard kept"
            assert hits(relay) == [4]
        finally:
            node.kill()


def as_line(message):
    return json.dumps(message).encode() + b"\n"


def with_header(message):
    body = json.dumps(message, indent=1).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize("framed", [as_line, with_header])
def test_json_rpc_on_standard_input_and_output(relay, tmp_path, framed):
    script = relay.stand_in_for(["sh", "-c", 'cat; exit "$0"'], tmp_path / "meeting")
    relay.disrupt(Disruption("drop", '"id": 2', towards="client", count=1))
    first, second, third = (framed({"id": n, "params": "x" * 100_000}) for n in (1, 2, 3))
    done = subprocess.run(
        ["sh", "-c", script, "sh", "7"], input=first + second + third, capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (7, b"")
    assert done.stdout == first + third


SAMPLES = [
    b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhelloHTTP/1.1 204 None\r\n\r\nHTTP/1.0 200 OK\r\n\r\nthe\nrest",
    b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET / HTTP/1.1\r\n\r\n",
    b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n\x81\x02hi\x01\x7e\x00\x03abc\x80\x81maskx",
    with_header({"id": 1}) * 2,
    as_line([1]) * 3,
]


@pytest.mark.parametrize("seed", range(5))
def test_broken_and_cut_off_protocols_lose_no_byte(seed):
    draw = random.Random(seed)
    for _ in range(200):
        data = bytearray(draw.choice(SAMPLES))
        data[draw.randrange(len(data))] = draw.randrange(256)
        data = bytes(data[: draw.randrange(1, 2 * len(data))])
        (reads, writes), alarm = os.pipe(), os.pipe()
        os.write(writes, data)
        os.close(writes)
        pieces = Framer(ByteSource(reads, alarm[0]), Conversation(), lambda: bool(seed % 2)).pieces()
        assert b"".join(piece.data for piece in pieces) == data
        for each in (reads, *alarm):
            os.close(each)
