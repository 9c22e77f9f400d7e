"""How well keys and streams are timed, what the relay adds, and what a flood costs the screen.

Key to paint: a full-screen app spins for 10 ms between each key and its paint, 200 times.

Provider to screen: a provider logs a token and sends it over loopback, 200 times. A full-screen app spins for 10 ms,
and redraws only the token's digits. The same with no spinning runs beside it, and shows what the path itself takes.

Relay: 2,000 round trips to an echoing server, straight and through the relay in turn: a line over TCP, an HTTP request,
and a line on standard input and output. The figure is the difference between the medians. A `drop` that matches none
of them is in force, so that every message is searched.

Flood: the harness's peak memory when `on_terminal` reads the screen after 40 MB of lines, over that after 4 MB.

Noise: the time of a run that waits for a marker after 30 MB of random bytes, which hold queries by chance, over that
of the commit 8a8db3e, which had no emulator. The two take turns, five times.
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial

from _measure import COMMAND, ROOT, finish, report, run_scenario, timed, unpack_release, workspace

from harness.process.ports import Ports
from harness.runtime.relay.disruptions import Disruption
from harness.runtime.relay.handle import RelayHandle

LINE = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
REQUEST = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(LINE), LINE)
ECHO = """
import socket, sys, threading
def echo(peer):
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while data := peer.recv(4096):
        peer.sendall(data.replace(b"POST / HTTP/1.1", b"HTTP/1.1 200 OK"))
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(flush=True)
while True:
    threading.Thread(target=echo, args=[listener.accept()[0]]).start()
"""
PROVIDER = """
import socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening", flush=True)
peer = listener.accept()[0]
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
for number in range(100, 300):
    time.sleep(0.025)
    print("sent", number, flush=True)
    peer.sendall(b"%d" % number)
"""
DRAWS = r"""
import os, socket, sys, time
os.write(1, b"\x1b[?1049h\x1b[Htok-")
provider = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
while digits := provider.recv(3, socket.MSG_WAITALL):
    due = time.perf_counter() + float(sys.argv[2]) / 1000
    while time.perf_counter() < due:
        pass
    os.write(1, b"\x1b[1;5H" + digits)
"""
NOISE = """
app: [sh, -c, 'head -c 30000000 /dev/urandom; echo; echo 检查点; sleep 60']
steps: [launch, wait: 检查点, crash, expect: {processes: 0}]
"""
PEAK = """
import atexit, resource, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
from harness.cli import main
main()
"""


def keys(folder):
    run = run_scenario(
        folder,
        f"""
        app: $python {ROOT / "fixtures/tui.py"} --lag 10
        setup: [launch, wait: {{on_terminal: Notes}}]
        steps:
          - repeat: 25
            steps: [{", ".join(f"send: {key}, sleep: 25ms" for key in "abcdefgh")}]
          - expect: key_to_paint
        """,
    )
    (measured,) = run["scenarios"][0]["measurements"]
    for name in ("p50", "p95"):
        beside = f"read {measured[name]} ms over {measured['count']} keys"
        report(
            f"error in the {name} of 10 ms from key to paint", abs(measured[name] - 10), " ms", at_most=1, beside=beside
        )


def stream(folder):
    (folder / "provider.py").write_text(PROVIDER)
    (folder / "draws.py").write_text(DRAWS)
    run = run_scenario(
        folder,
        r"""
        matrix: {lag: [0, 10]}
        app: $python $here/draws.py $port $lag
        steps:
          - {start: $python $here/provider.py $port, name: provider}
          - wait: {output: listening, from: provider}
          - launch
          - wait: {exit: 0}
          - expect: {latency: 'sent (?P<id>\d+)', until: 'tok-(?P<id>\d+)', seen_on: terminal}
        """,
    )
    plain, planted = (each["measurements"][0] for each in run["scenarios"])
    beside = f"read {planted['p50']} ms over {planted['count']} tokens, and {plain['p50']} ms with nothing planted"
    report(
        "error in the p50 of 10 ms from provider to screen", abs(planted["p50"] - 10), " ms", at_most=2, beside=beside
    )


def compare(what, message, straight, relayed):
    """Each way is a function that sends and one that receives."""
    times = {straight: [], relayed: []}
    for _ in range(2000):
        for way, taken in times.items():
            (send, receive), began, left = way, time.perf_counter(), len(message)
            send(message)
            while left:
                left -= len(receive(left))
            taken.append(1000 * (time.perf_counter() - began))
    without, through = map(statistics.median, times.values())
    beside = f"{through:.3f} ms, against {without:.3f} ms"
    report(f"added by the relay to {what}", through - without, " ms", at_most=1, beside=beside)


def relay(folder):
    with ExitStack() as stack:

        def start(*argv):
            process = stack.enter_context(
                subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            )
            stack.callback(process.kill)
            return process.stdin.write, process.stdout.read

        def dial(name):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", ports.named(name))))
            return connection.sendall, connection.recv

        ports, handle = stack.enter_context(closing(Ports())), stack.enter_context(closing(RelayHandle()))
        start(sys.executable, "-c", ECHO, str(ports.named("server")))[1](1)
        handle.listen_on_port(ports.named("relay"), ports.named("server"))
        handle.disrupt(Disruption("drop", "completed"))
        compare("a line over TCP", LINE, dial("server"), dial("relay"))
        compare("an HTTP request", REQUEST, dial("server"), dial("relay"))
        compare("a line over pipes", LINE, start("cat"), start("sh", "-c", handle.stand_in_for(["cat"], folder / "s")))


def peak_after(folder, lines):
    (folder / "flood.yaml").write_text(
        f"app: seq -f %039.0f {lines}\nsteps: [launch, wait: {{exit: 0}}, expect: {{on_terminal: '{lines}$'}}]"
    )
    done = subprocess.run(
        [sys.executable, "-c", PEAK, "run", "flood.yaml"], cwd=folder, capture_output=True, check=True
    )
    return int(done.stderr.split()[-1])


def flood(folder):
    few, many = peak_after(folder, 100_000), peak_after(folder, 1_000_000)
    report("memory for the screen after ten times the flood", many / few, "x", at_most=1.2, beside=f"{many} and {few}")


def noise(folder):
    (folder / "noise.yaml").write_text(NOISE, encoding="utf-8")
    (folder / "earlier").mkdir()
    unpack_release("8a8db3e", folder / "earlier")
    times = {folder / "earlier": [], ROOT: []}
    for _ in range(5):
        for code, taken in times.items():
            env = {**os.environ, "PYTHONPATH": str(code)}
            run = partial(subprocess.run, cwd=folder, env=env, capture_output=True, check=True)
            taken.append(timed(partial(run, [*COMMAND, "run", "noise.yaml"])))
    earlier, now = map(statistics.median, times.values())
    report("time for a flood of noise", now / earlier, "x", at_most=1, beside=f"{now:.2f} s, against {earlier:.2f} s")


if __name__ == "__main__":
    for part in (keys, stream, relay, flood, noise):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with workspace() as made:
                part(made)
    finish()
