"""Real process trees, under the Linux supervisor and the portable one that macOS gets."""

import os
import signal
import sys
from contextlib import closing

import pytest
from support import is_alive, until

from harness.errors import Misuse
from harness.process.child import Child, Command, Sink, await_news
from harness.runtime.journal.file import LIMIT, Journal, LineReader

# Eight children in three groups, each of which would notice the end of any other process.
WATCHFUL_TREE = r"""
import os, signal
def clean_up(*_):
    os.mkdir(f"cleaned-{os.getpid()}")
    os._exit(0)
for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGCONT, signal.SIGPIPE):
    signal.signal(number, clean_up)
parent_lives, held = os.pipe()
for index in range(8):
    if not os.fork():
        os.close(held)
        if index % 3:
            os.setsid() if index % 3 == 1 else os.setpgid(0, 0)
        os.write(1, b"up\n")
        os.read(parent_lives, 1)
        clean_up()
os.wait()
clean_up()
"""
ESCAPES = {
    "setsid": "setsid sh -c 'echo $$; exec sleep 600' & wait",
    "double fork": "(setsid sh -c 'echo $$; exec sleep 600' &)",
    "cleared environment": "env -i /bin/sh -c 'echo $$; exec sleep 600' &",
    "all three": "(env -i setsid /bin/sh -c 'echo $$; exec sleep 600' &)",
}


class Tree:
    def __init__(self, folder, argv, terminal):
        self.journal = Journal(folder / "journal")
        self.child = Child(Command(argv, folder, os.environ, terminal, True), Sink(self.journal.path, 1, LIMIT))

    def lines(self):
        await_news([self.child], 0.01, output=True)
        return [line for printed in LineReader(self.journal, 0).read(self.journal.now()) for line in printed.lines]

    def close(self):
        self.child.close()
        self.journal.close()


@pytest.fixture(params=["linux", "portable"])
def system(request, monkeypatch):
    monkeypatch.setenv("CRASH_HARNESS_PORTABLE", str(int(request.param == "portable")))
    return request.param


@pytest.fixture
def start(tmp_path):
    return lambda *argv, terminal=(80, 24): closing(Tree(tmp_path, argv, terminal))


@pytest.mark.parametrize("terminal", [(80, 24), None])
def test_no_clean_up_code_runs_after_a_kill(system, start, tmp_path, terminal):
    for _ in range(12 if system == "linux" else 4):
        with start(sys.executable, "-ISc", WATCHFUL_TREE, terminal=terminal) as tree:
            until(lambda: len(tree.lines()) == 8)
            pids = tree.child.members()
            tree.child.kill()
        assert len(pids) == 9
        assert not any(map(is_alive, pids))
        assert not list(tmp_path.glob("cleaned-*"))


def test_that_tree_does_clean_up_when_only_its_parent_is_killed(start, tmp_path):
    with start(sys.executable, "-ISc", WATCHFUL_TREE) as tree:
        until(lambda: len(tree.lines()) == 8)
        tree.child.kill([tree.child.pid])
        until(lambda: len(list(tmp_path.glob("cleaned-*"))) == 8)


@pytest.mark.parametrize("escape", ESCAPES)
def test_no_process_gets_away(system, start, escape):
    with start("sh", "-c", ESCAPES[escape]) as tree:
        pid = int(until(tree.lines)[0])
        assert pid in tree.child.members()
    assert not is_alive(pid)


def test_linux_finds_a_daemon_that_has_dropped_every_trace(start):
    daemon = "import subprocess; print(subprocess.Popen(['/bin/sleep', '600'], env={}, start_new_session=True).pid)"
    with start(sys.executable, "-c", daemon) as tree:
        pid = int(until(tree.lines)[0])
        until(lambda: tree.child.members() == [pid])
    assert not is_alive(pid)


def test_the_app_has_a_group_of_its_own_and_default_signals(system, start):
    with start("grep", "-hE", "Sig(Ign|Blk)", "/proc/self/status", "-") as tree:
        until(lambda: len(tree.lines()) == 2)
        assert os.getpgid(tree.child.pid) == tree.child.pid
        assert [int(line.split()[1], 16) & 0x7FFFFFFF for line in tree.lines()] == [0, 0]


def test_the_death_of_the_first_process_does_not_hang_up_on_the_rest(system, start):
    with start("sh", "-c", "sleep 600 & echo $!; wait") as tree:
        orphan = int(until(tree.lines)[0])
        tree.child.kill([tree.child.pid])
        assert tree.child.members() == [orphan]
        assert tree.child.status == -signal.SIGKILL


@pytest.mark.parametrize("terminal", [(80, 24), None])
def test_all_output_is_in_the_journal_by_the_time_the_exit_is_known(start, terminal):
    with start("seq", "50000", terminal=terminal) as tree:
        while tree.child.status is None:
            await_news([tree.child], 30, output=False)
        assert tree.lines() == [str(number) for number in range(1, 50001)]


@pytest.mark.parametrize("terminal", [(80, 24), None])
def test_a_program_that_cannot_start_is_named(start, tmp_path, terminal):
    (tmp_path / "plain").write_text("not executable")
    with pytest.raises(Misuse, match=r"'./plain': Permission denied"):
        start("./plain", terminal=terminal)
    with pytest.raises(Misuse, match="'no-such-program' is not on PATH"):
        start("no-such-program", terminal=terminal)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_everything_dies_with_the_harness(system, harness, tmp_path, number, code):
    harness.write(
        "s.yaml",
        """
        app: [sh, -c, 'trap "" HUP TERM INT; (setsid sh -c "echo \\$$\\$$ >> $here/pids; exec sleep 600" &);
          echo $$$$ >> $here/pids; exec sleep 600']
        steps:
          - shell: echo $data > $here/data
          - start: sh -c 'echo $$$$ >> $here/pids; exec sleep 600'
          - launch
          - wait: never
        """,
    )
    process, pids = harness.start("run", "s.yaml"), tmp_path / "pids"
    until(lambda: pids.exists() and len(pids.read_text().split()) == 3)
    process.send_signal(number)
    outcome = harness.finish(process)
    assert outcome.code == code
    assert "Traceback" not in outcome.stderr  # the supervisors write there too
    assert outcome.record["verdict"] == "unknown"
    assert not outcome.record["finished"]
    if number == signal.SIGKILL:
        until(lambda: not any(is_alive(int(pid)) for pid in pids.read_text().split()))
        harness("clean")
    else:
        assert not any(is_alive(int(pid)) for pid in pids.read_text().split())
        assert outcome.messages == ["interrupted"]
        assert not os.path.exists((tmp_path / "data").read_text().strip())
