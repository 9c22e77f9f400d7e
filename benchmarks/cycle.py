"""What the harness adds to a launch and a kill, and the memory that it needs under a flood.

Cycle: 100 rounds of launch, marker, kill, relaunch, marker, kill of a shell one-liner, beside the same
rounds done with subprocess and killpg alone.
Marker to kill: a C program prints its marker and then keeps storing the clock in a mapped file, so the
file shows the last moment at which it ran.
Memory: the peak resident size of the harness and its supervisors, summed, while an app prints 1 GiB.
"""

import contextlib
import os
import signal
import statistics
import struct
import subprocess
import time

import psutil
from _measure import COMMAND, finish, report, run_scenario, timed, workspace

ROUNDS = 100
APP = ["sh", "-c", "echo ready; exec sleep 600"]
WITNESS = r"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
int main(int count, char **words) {
    int file = open(words[1], O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, 16)) return 1;
    volatile double *moments = mmap(0, 16, PROT_WRITE, MAP_SHARED, file, 0);
    usleep(20000);
    moments[1] = moments[0] = now();
    puts("marker");
    for (;;) { moments[1] = now(); usleep(20); }
}
"""


def bare_rounds():
    for _ in range(2 * ROUNDS):
        with subprocess.Popen(APP, stdout=subprocess.PIPE, start_new_session=True) as app:
            app.stdout.readline()
            os.killpg(app.pid, signal.SIGKILL)


def cycle(folder):
    steps = "[launch, wait: ready, crash, launch, wait: ready, crash]"
    run = run_scenario(
        folder, f"{{app: {APP}, steps: [{{repeat: {ROUNDS}, steps: {steps}}}, expect: {{processes: 0}}]}}"
    )
    ours, bare = (seconds / ROUNDS * 1000 for seconds in (run["scenarios"][0]["seconds"], timed(bare_rounds)))
    report(
        "a cycle, over the app's own time", ours - bare, " ms", at_most=30, beside=f"{ours:.1f} ms, bare {bare:.1f} ms"
    )


def marker_to_kill(folder):
    subprocess.run(["cc", "-O2", "-xc", "-", "-o", folder / "witness"], input=WITNESS, text=True, check=True)
    steps = "[launch: $here/moments-$i, wait: marker, crash]"
    rounds = f"[{{repeat: {ROUNDS}, steps: {steps}}}, expect: {{processes: 0}}]"
    run = run_scenario(folder, f"{{app: $here/witness, allow_write: $here, steps: {rounds}}}")
    moments = [struct.unpack("dd", path.read_bytes()) for path in folder.glob("moments-*")]
    assert len(moments) == ROUNDS, run
    delays = sorted((last - marker) * 1000 for marker, last in moments)
    report("marker to kill, median", statistics.median(delays), " ms", at_most=2, beside=f"p95 {delays[94]:.2f} ms")


def flood(folder, what, source):
    app = f"[sh, -c, '{source} | head -c 1G; echo; echo the end']"
    (folder / "flood.yaml").write_text(f"{{app: {app}, timeout: 5m, steps: [launch, wait: ^the end]}}")
    harness = psutil.Popen([*COMMAND, "run", "flood.yaml"], cwd=folder, stdout=subprocess.DEVNULL)
    peak, began = 0, time.monotonic()
    while harness.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [harness, *harness.children()]))
        time.sleep(0.02)
    assert harness.returncode == 0
    took = f"in {time.monotonic() - began:.0f} s"
    report(f"memory while an app prints 1 GiB {what}", peak / 2**20, " MiB", at_most=100, beside=took)


with workspace() as scratch:
    cycle(scratch)
    marker_to_kill(scratch)
    flood(scratch, "of lines", "yes a line of the length that a chatty app might well print to its log")
    flood(scratch, "in one line", "cat /dev/zero")
finish()
