"""The tracer, the model and the stage, held against the real file system."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from support import COMMAND, ROOT, program

from harness.sweep.model.operations import Operation
from harness.sweep.record.reading import read_trace
from harness.trace import JOINED

HERE = Path(__file__).parent
CHURN = [sys.executable, "-S", str(HERE / "churn.py")]
fingerprint = runpy.run_path(CHURN[-1])["fingerprint"]


@pytest.fixture
def trace(tmp_path, as_user):
    def run(*argv):
        done = subprocess.run(
            [*as_user, sys.executable, HERE / "traced.py", tmp_path, *map(str, argv)],
            capture_output=True,
            text=True,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            timeout=180,
        )
        assert done.returncode == 0, done.stderr
        traced = json.loads(done.stdout)
        assert traced["status"] == 0, traced["printed"]
        assert traced["user"] != 0 or not as_user
        assert traced["states"][-1]["fingerprint"] == traced["real"]
        return traced

    return run


def python(script):
    return sys.executable, "-S", "-c", dedent(script)


@pytest.mark.parametrize("seed", range(3))
def test_each_state_is_what_the_file_system_held_when_its_output_ended(trace, seed):
    traced = trace(*CHURN, seed, 500)
    assert len(traced["operations"]) > 150
    for state, operation in zip(traced["states"], [*traced["operations"], "the end"], strict=True):
        if state["lines"]:
            assert state["fingerprint"] == traced["printed"][state["lines"] - 1], f"before {operation}"
    assert set(traced["printed"]) <= {state["fingerprint"] for state in traced["states"]}


def test_each_state_is_byte_for_byte_what_a_real_sigkill_leaves(trace, tmp_path, as_user):
    traced = trace(*CHURN, 7, 60)
    by_step = {state["lines"]: state["fingerprint"] for state in traced["states"] if state["lines"]}
    assert len(set(by_step.values())) > 10
    for step, modelled in by_step.items():
        (folder := tmp_path / f"killed-{step}").mkdir()
        assert subprocess.run([*as_user, *CHURN, "7", "60", str(step)], cwd=folder).returncode == -9
        assert fingerprint(folder) == modelled


def test_the_states_of_sqlite_are_those_that_strace_leaves_by_killing_it_at_each_call(trace, tmp_path):
    work = [program("sqlite3"), "db", ".testctrl prng_seed 1", "create table t(id)", "insert into t values(1)"]
    left = set()
    for call in ("pwrite64", "unlink", "unlinkat", "openat"):
        for nth in range(1, 200):
            (folder := tmp_path / f"{call}-{nth}").mkdir()
            paths = [f"-P{folder}/{name}" for name in ("db", "db-journal")]
            strace = [program("strace"), "-o/dev/null", *paths, f"-einject=?{call}:signal=KILL:when={nth}"]
            status = subprocess.run([*strace, *work], cwd=folder, capture_output=True).returncode
            left.add(fingerprint(folder))
            if status == 0:
                break
    assert len(left) > 15
    assert {state["fingerprint"] for state in trace(*work)["states"]} == left


def test_threads_and_children_write_in_one_order_with_their_output(trace):
    traced = trace(*python("""
        import os, threading
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        def work():
            for _ in range(25):
                os.write(log, b"x")
                os.write(1, b"done\\n")
        child = os.fork()
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        child and os.wait()
    """))  # fmt: skip
    assert traced["operations"][1:] == [f"write log (1 byte at {at})" for at in range(200)]
    for written, state in enumerate(traced["states"][1:]):
        assert written - 7 <= state["lines"] <= written


def test_a_static_program_and_an_inherited_descriptor(trace, tmp_path):
    (tmp_path / "static.c").write_text('#include <unistd.h>\nint main() { return write(1, "hi", 2) != 2 || fsync(1); }')
    subprocess.run([program("cc"), "-static", "static.c", "-o", "static"], cwd=tmp_path, check=True)
    traced = trace("sh", "-c", f"{tmp_path}/static > out")
    assert traced["operations"] == ["create out", "write out (2 bytes at 0)", "fsync out"]


def test_moves_across_the_edge_of_the_sandbox(trace, tmp_path):
    script = f"mkdir {tmp_path}/out; echo a > {tmp_path}/out/a; mv {tmp_path}/out in; cp -p in/a b; mv in/a {tmp_path}"
    traced = trace("sh", "-ec", script)
    assert traced["operations"][0] == "move in in from outside"
    assert traced["operations"][-1] == "remove in/a"
    assert f"{tmp_path}/out/a" in traced["remarks"]["outside"]


def test_signals_stops_and_blocking_calls_behave_as_untraced(trace):
    traced = trace(*python("""
        import os, signal, socket
        os.mkfifo("fifo")
        if not (child := os.fork()):
            os.kill(os.getpid(), signal.SIGSTOP)
            with open("fifo", "w") as fifo:
                fifo.write("x" * 200_000)
            signal.pause()
        print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
        os.kill(child, signal.SIGCONT)
        print(len(open("fifo").read()))
        os.kill(child, signal.SIGTERM)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        socket.socket(socket.AF_UNIX).bind("socket")
    """))  # fmt: skip
    assert traced["printed"] == ["True", "200000", "-15"]
    assert traced["operations"] == ["create fifo", "create socket"]


def test_a_process_that_exits_while_its_threads_write_is_still_recorded_in_full(trace):
    traced = trace(*python("""
        import os, threading
        for round in range(8):
            if os.fork():
                os.wait()
                continue
            file, wrote = os.open(f"log-{round}", os.O_WRONLY | os.O_CREAT), threading.Event()
            def work():
                while os.pwrite(file, os.urandom(50_000), 0):
                    wrote.set()
            for _ in range(3):
                threading.Thread(target=work).start()
            wrote.wait()
            os._exit(0)
    """))  # fmt: skip
    assert len(traced["operations"]) >= 16


def test_a_call_that_does_not_exist_fails_as_untraced_and_hides_nothing(trace):
    traced = trace(*python("""
        import ctypes, errno
        print(ctypes.CDLL(None, use_errno=True).syscall(-1), errno.errorcode[ctypes.get_errno()])
    """))  # fmt: skip
    assert (traced["printed"], traced["remarks"]) == (["-1 ENOSYS"], {})


def test_an_exec_from_another_thread_takes_over_the_id_of_one_that_was_about_to_write(trace, tmp_path):
    (tmp_path / "again.c").write_text("""
        #include <fcntl.h>
        #include <pthread.h>
        #include <signal.h>
        #include <unistd.h>
        void *again(void *words) { char **argv = words; usleep(1000), argv[1]++, execv(argv[0], argv); return 0; }
        int main(int count, char **argv) {
            pthread_t thread;
            int file = open(argv[1], O_WRONLY | O_CREAT | O_SYNC, 0600);
            if (!argv[1][1]) return signal(SIGTERM, SIG_IGN), kill(0, SIGTERM);
            if (argv[1][0] == 'f' && !fork() && fork() + 1) for (;;) write(file, "x", 1);  // to keep the tracer waiting
            for (pthread_create(&thread, 0, again, argv);;) write(file, "x", 1);
        }
    """)  # fmt: skip
    subprocess.run([program("cc"), "-pthread", "again.c", "-o", "again"], cwd=tmp_path, check=True)
    traced = trace(tmp_path / "again", "f" + "a" * 29)
    assert (sum(each.startswith("create") for each in traced["operations"]), traced["remarks"]) == (30, {})


def test_a_descriptor_that_comes_to_mean_another_file(trace):
    traced = trace("sh", "-c", "echo 1 > a; rm a; echo 22 > a; echo 3 > b; mv b a; echo 4 >> a")
    assert traced["operations"][-1] == "write a (2 bytes at 2)"


def test_io_uring_is_switched_off_so_that_its_writes_are_seen(trace):
    traced = trace(*python("""
        import ctypes, errno
        libc = ctypes.CDLL(None, use_errno=True)
        print(libc.syscall(425, 8, ctypes.create_string_buffer(120)), errno.errorcode[ctypes.get_errno()])
    """))  # fmt: skip
    assert traced["printed"] == ["-1 ENOSYS"]


def test_stores_through_a_mapping_are_found_at_the_next_call_and_msync_covers_its_range(trace):
    traced = trace(*python("""
        import mmap, os
        os.ftruncate(file := os.open("db", os.O_RDWR | os.O_CREAT), 2 << 20)
        pages = mmap.mmap(file, 0)
        pages[0] = pages[1 << 20] = 1
        os.write(1, b"stored\\n")
        os.pwrite(file, b"call", 9)
        pages.flush(0, 4096)
        pages.flush()
        pages[1] = 2
    """))  # fmt: skip
    assert traced["operations"][2:] == [
        "store to mapped db (4,096 bytes at 0)",
        "store to mapped db (4,096 bytes at 1,048,576)",
        "write db (4 bytes at 9)",
        "store to mapped db (4,096 bytes at 0, synced)",
        "fsync db",
        "store to mapped db (4,096 bytes at 0)",
    ]
    assert [state["lines"] for state in traced["states"][2:5]] == [0, 0, 1]


def test_a_mapping_that_threads_keep_storing_to_is_read_at_one_moment(trace, tmp_path):
    (tmp_path / "count.c").write_text("""
        #include <fcntl.h>
        #include <pthread.h>
        #include <sys/mman.h>
        #include <unistd.h>
        volatile long *first, *last;
        void *count(void *none) { for (;;) ++*last, ++*first; }
        int main() {
            pthread_t thread;
            int file = open("db", O_RDWR | O_CREAT, 0600);
            ftruncate(file, 1 << 18);
            first = mmap(0, 1 << 18, 3, MAP_SHARED, file, 0), last = first + (1 << 15) - 1;
            for (pthread_create(&thread, 0, count, 0); !*first;) {}
            for (int round = 0; round < 20; round++) usleep(500), write(1, "look\\n", 5);
        }
    """)  # fmt: skip
    subprocess.run([program("cc"), "-w", "-pthread", "count.c", "-o", "count"], cwd=tmp_path, check=True)
    trace(tmp_path / "count")
    with (tmp_path / "trace").open("rb") as file:
        found = read_trace(file, 0)
        counters, gaps = {}, []
        for each in [*found.operations[2:], Operation("end")]:
            if counters and not each.flags & JOINED:
                gaps.append(counters[(1 << 18) - 4096] - counters[0])
            at = each.data_at + (4088 if each.number else 0)
            counters[each.number] = int.from_bytes(found.read(8, at), sys.byteorder)
    assert len(gaps) > 1
    assert set(gaps) <= {0, 1}


def test_a_change_out_of_the_tracers_sight_is_unknown_and_named(any_user):
    any_user.write("in/notes", "old")
    script = "touch other; ln notes $0/alias; echo new >> $0/alias"
    options = ["--from", "in", "--allow-write", "/"]
    any_user("sweep", *options, "--", "sh", "-ec", script, any_user.folder).is_unknown("not give the real notes")


def test_a_process_that_hides_its_files_never_passes(any_user, as_user):
    any_user.write("in/notes", "old")
    script = "import ctypes; open('x', 'w'); ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open('notes', 'w').write('old')"
    # In a user namespace of the harness's own, the tracer would have the right to look.
    outcome = any_user("sweep", "--from", "in", "--allow-write", "/", "--", *python(script))
    if as_user or os.geteuid() != 0:
        outcome.is_unknown("non-dumpable", "missed changes to notes")
    else:
        outcome.fails("notes is empty")


def test_an_app_that_needs_setuid_is_not_blamed(harness):
    harness.run("""
        app: sh -c 'echo The SUID sandbox helper binary was found; exit 133'
        steps: [launch, {wait: ready}, crash]
        sweep: true
    """).is_unknown("nor under a tracer")


def test_where_tracing_is_refused_a_sweep_copies_states_and_says_why(harness):
    harness.write("in/notes", "old")
    work = ["sh", "-c", "echo new > draft; mv draft notes; sleep 1"]
    sweep = [*COMMAND, "sweep", "--from=in", "--fault=power", "--", *work]
    argv = [program("strace"), "-f", "--seccomp-bpf", "-o/dev/null", "-etrace=chroot", *sweep]
    done = subprocess.run(argv, cwd=harness.folder, env=harness.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 3
    assert "ptrace is refused" in done.stdout
    assert "these faults were not tested: power" in done.stdout
    exact = "app: echo up\nsteps: [launch, {wait: up, exact: true}]"
    harness.run(exact, env={"CRASH_HARNESS_PORTABLE": "1"}).is_unknown("--repeat N` with a random `sleep`")
