"""Recoveries that listen on one port run in workers, and get the verdict that they would get alone."""

import socket
import threading
from contextlib import suppress

import pytest

from harness.errors import Unknown
from harness.process.display import VirtualDisplay
from harness.process.host import host

SERVER = """
import os, socket, sys, time
port, kind, outside = sys.argv[1:]
with socket.create_server(("127.0.0.1", int(port))) as server:
    socket.create_connection(server.getsockname()).close()
    time.sleep(0.08)
if kind != "none" and os.path.exists("n") and os.path.getsize("n") == 7:
    family, style = socket.AF_UNIX if kind == "abstract" else socket.AF_INET, socket.SOCK_STREAM
    with socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else style) as client:
        try:
            client.connect("\\0" + outside if kind == "abstract" else ("127.0.0.1", int(outside)))
            client.send(b"?")
            if client.recv(1):
                sys.exit("the neighbour answered")
        except OSError:
            pass
"""
SCENARIO = """
steps:
  - shell: for i in $(seq 12); do echo >> n; done
  - crash
  - expect: {command: [$python, -S, $here/server.py, $port, %s, '%s']}
sweep: true
"""


def test_each_worker_has_the_port_to_itself(any_user):
    any_user.write("server.py", SERVER)
    swept = any_user.run(SCENARIO % ("none", 0), "--jobs", 3, "--no-skip", command="sweep").passes().scenario["sweep"]
    assert (swept["states"], swept["workers"]) == (14, 3)


def test_there_are_no_workers_if_a_server_outside_could_read_the_state(harness):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import _socket, time; _socket.socket().connect({server.getsockname()}); time.sleep(0.05)"
        text = SCENARIO.replace("$here/server.py, $port, %s, '%s'", f'-c, "{code}"').replace("seq 12", "seq 7")
        swept = harness.run(text, "--jobs", 2, "--no-skip", command="sweep").passes().scenario["sweep"]
    assert swept["workers"] == 1


def test_no_display_is_started_where_those_in_use_cannot_be_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "has_private_network", True)
    with pytest.raises(Unknown, match="network namespace"):
        VirtualDisplay(tmp_path)


@pytest.mark.parametrize("kind", ["tcp", "udp", "abstract"])
def test_a_state_that_would_pass_only_for_want_of_a_neighbour_still_fails(harness, kind):
    def answer():
        with suppress(OSError):
            while kind == "udp":
                neighbour.sendto(b"!", neighbour.recvfrom(1)[1])
            while True:
                with neighbour.accept()[0] as caller:
                    caller.send(caller.recv(1))

    harness.write("server.py", SERVER)
    family = socket.AF_UNIX if kind == "abstract" else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as neighbour:
        neighbour.bind("" if kind == "abstract" else ("127.0.0.1", 0))
        name = neighbour.getsockname()
        if kind != "udp":
            neighbour.listen()
        threading.Thread(target=answer, daemon=True).start()
        outcome = harness.run(SCENARIO % (kind, name[1:].decode() if kind == "abstract" else name[1]), "--jobs", 3)
    swept = outcome.ends(1, "the neighbour answered").scenario["sweep"]
    assert (swept["states"], swept["failed"], swept["workers"]) == (14, 1, 3)
