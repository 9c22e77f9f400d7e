"""Recoveries that listen on one port run in workers, and get the verdict that they would get alone."""

import getpass
import os
import socket
import threading
import uuid
from contextlib import suppress

import pytest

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
ASKS_BY_DATAGRAM = """
import _socket, os, sys, time
time.sleep(0.05)
if os.path.exists("5") and not os.path.exists("6"):
    client = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
    client.sendmsg([os.path.abspath("5").encode()], [], 0, ("127.0.0.1", int(sys.argv[1])))
    sys.exit(client.recv(9) == b"seen")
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


def test_workers_can_launch_the_app_as_another_user(harness):
    """glibc tries to connect to its name service once in 100 lookups, so this takes many states."""
    user = "nobody" if os.geteuid() == 0 else getpass.getuser()
    scenario = f"""
        app: {{command: sleep 0.01, user: {user}}}
        steps: [shell: for i in $(seq 120); do echo >> n; done, crash, launch, wait: {{exit: 0}}]
    """
    assert harness.run(scenario, "--jobs", 2, "--no-skip", command="sweep").passes().scenario["sweep"]["workers"] == 2


def test_there_are_no_workers_if_a_server_outside_could_read_the_state(harness):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import _socket, time; _socket.socket().connect({server.getsockname()}); time.sleep(0.05)"
        text = SCENARIO.replace("$here/server.py, $port, %s, '%s'", f'-c, "{code}"').replace("seq 12", "seq 7")
        swept = harness.run(text, "--jobs", 2, "--no-skip", command="sweep").passes().scenario["sweep"]
    assert swept["workers"] == 1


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


def test_each_worker_has_its_own_new_files_in_tmp(any_user):
    """Only the states in the middle use the file, so the traced trial does not see it."""
    shared = f"/tmp/crash-harness-test-{uuid.uuid4().hex}"
    check = f"sleep 0.05; test ! -e 2 || test -e 9 || {{ mkdir {shared} && sleep 0.05 && rmdir {shared}; }}"
    work = "mkdir $(seq 10)"
    scenario = f"steps: [shell: {work}, crash, shell: '{check}', expect: {{file: .}}]\nsweep: true"
    assert any_user.run(scenario, "--jobs", 3).passes().scenario["sweep"]["workers"] == 3


def test_a_datagram_to_an_outside_server_is_noticed_in_any_state(harness):
    def answer():
        with suppress(OSError):
            while True:
                path, sender = server.recvfrom(999)
                server.sendto(b"seen" if os.path.exists(path) else b"not seen", sender)

    harness.write("ask.py", ASKS_BY_DATAGRAM)
    work = "mkdir $(seq 10)"
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer, daemon=True).start()
        check = f"$python -S $here/ask.py {server.getsockname()[1]}"
        outcome = harness.run(f"steps: [shell: {work}, crash, expect: {{command: {check}}}]\nsweep: true", "--jobs", 2)
    swept = outcome.ends(1).scenario["sweep"]
    assert (swept["failed"], swept["workers"]) == (1, 2)


def test_recoveries_that_write_to_an_allowed_folder_do_not_disturb_each_other(harness):
    """Only the states in the middle take the lock, so the traced trial does not see it."""
    (harness.folder / "shared/inner").mkdir(parents=True)
    lock = "$here/shared/inner/lock"
    check = f"sleep 0.05; test ! -e 2 || test -e 9 || {{ mkdir {lock} && sleep 0.05 && rmdir {lock}; }}"
    scenario = f"steps: [shell: mkdir $(seq 10), crash, shell: '{check}', expect: {{file: .}}]\nsweep: true"
    swept = harness.run(scenario, "--jobs", 3, "--allow-write", "shared").passes().scenario["sweep"]
    assert (swept["states"], swept["workers"]) == (11, 3)
