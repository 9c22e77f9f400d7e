"""Freezing a run's processes for a moment leaves each as it was."""

import os
import signal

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
