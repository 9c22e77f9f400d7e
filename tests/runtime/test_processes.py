"""Freezing a run's processes for a moment leaves each as it was."""

import os
import signal
import sys

import pytest
from support import until

from harness import Session
from harness.process import table


@pytest.mark.parametrize("has_stopped_one", [False, True])
def test_a_child_that_was_forked_during_the_pause_is_resumed(tmp_path, monkeypatch, has_stopped_one):
    """Such a child is stopped with its group, but is missing from the list of halted processes."""
    with Session(["sh", "-c", "sleep 600 & sleep 600 & echo up; wait"], out=tmp_path / "reports") as app:
        app.launch()
        app.wait("up")
        processes = app._live().processes
        child = processes.latest().child
        parent, older, newborn = child.members()
        if has_stopped_one:
            os.kill(older, signal.SIGSTOP)
            until(lambda: table.is_stopped(older))
        halt = child.halt
        monkeypatch.setattr(child, "halt", lambda *pids: [pid for pid in halt(*pids) if pid != newborn])
        with processes.stilled():
            assert table.is_stopped(newborn)
        assert list(map(table.is_stopped, (parent, older, newborn))) == [False, has_stopped_one, False]


SLOW_FORKS = """
import mmap, os
mappings = [mmap.mmap(-1, 1) for _ in range(30_000)]  # A fork copies each of them.
print("up", flush=True)
children = [os.fork() or os._exit(0) for _ in range(8)]
for child in children:
    os.waitpid(child, 0)
print("all ended", flush=True)
"""


@pytest.mark.parametrize("has_stopped_one", [False, True])
def test_a_child_whose_fork_outlasts_the_pause_is_resumed(tmp_path, monkeypatch, has_stopped_one):
    """`halt` does not wait for a fork that waits for a lock in the kernel. Here it waits for no fork at all."""
    script = 'sleep 600 & "$@"'
    with Session(["sh", "-c", script, "sh", sys.executable, "-ISc", SLOW_FORKS], out=tmp_path / "reports") as app:
        app.launch()
        app.wait("up")
        processes = app._live().processes
        child = processes.latest().child
        sleeper = child.members()[1]
        if has_stopped_one:
            os.kill(sleeper, signal.SIGSTOP)
            until(lambda: table.is_stopped(sleeper))
        monkeypatch.setattr(child, "halt", lambda: os.killpg(child.pid, signal.SIGSTOP))
        for _ in range(3):
            with processes.stilled():
                pass
        monkeypatch.undo()
        app.wait("all ended")
        assert table.is_stopped(sleeper) == has_stopped_one
