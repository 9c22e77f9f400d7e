"""What the PASS of a sweep claims, which files it covers, and what a recovery has around it."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest
from support import Harness


def test_a_pass_counts_the_states_in_which_each_check_was_judged(harness):
    harness.run("""
        steps:
          - shell: for i in 1 2 3; do echo $i >> log; done; echo saved
          - crash
          - {expect: {file: log, contains: '3'}, if_seen: ^saved}
          - expect: {command: 'true'}
        sweep: true
    """).passes("Judged command in 5 states, and file in 1 of 5 states under kill")


def test_a_pass_calls_the_checks_by_their_names(harness):
    checks = "{expect: {command: 'true'}, name: history}, {expect: {command: 'true'}, name: the timer}"
    harness.run(f"steps: [run: mkdir a, crash, {checks}]\nsweep: true").passes("Judged history, the timer in 2")


def test_only_and_ignore_take_paths_as_findings_print_them(harness):
    scenario = """
        setup: [{write: '$home/[id].json', text: '[1]'}]
        steps: [shell: 'echo [2] > "$HOME/[id].json"; touch other', crash, expect: {file: $home/*.json, parses: json}]
    """
    heading = "in-place rewrite of $home/[id].json"
    harness.run(scenario, "--only", "$home/[id].json", command="sweep").ends(1, heading)
    harness.run(scenario, "--ignore", "$home/[id].json", command="sweep").passes()
    harness.run(f"{scenario}    xfail: {heading}", command="sweep").passes("failed as expected")


SAVER = """
    import os, sys

    def sync(path):
        os.fsync(os.open(path, os.O_RDONLY))

    def save():
        with open("draft", "w") as file:
            file.write("new\\n")
        sync("draft")
        os.rename("draft", "notes")

    save()
    try:
        sync(".")
    except OSError:
        if sys.argv[1] == "stops":
            raise
        if sys.argv[1] == "saves-again":
            save()
        if sys.argv[1] != "ignores":
            sync(".")
    print("saved new")
"""


def test_an_io_error_at_the_fsync_of_a_folder_loses_its_names(harness):
    harness.write("save.py", SAVER)
    outcome = harness.run(r"""
        matrix: {habit: [ignores, retries, stops, saves-again]}
        setup: [{write: notes, text: "old\n"}]
        steps:
          - {run: $python -S $here/save.py $habit, status: 0..1}
          - crash
          - expect: [{acked: '^saved (\w+)', listed_by: cat notes}, {file: notes, size: 4}]
        sweep: {faults: [power-strict, io-error]}
    """).fails("lost: new [io-error, fsync $data fails]")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["fail", "fail", "pass", "pass"]


PROVIDER = """
    import socket, sys
    where = sys.argv[1]
    server = socket.socket(socket.AF_INET if where.isdigit() else socket.AF_UNIX)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    address = ("127.0.0.1", int(where)) if where.isdigit() else where
    if sys.argv[2:]:
        server.connect(address)
        sys.exit()
    server.bind(address)
    server.listen()
    print("up", flush=True)
    while True:
        server.accept()[0].close()
"""
START = "{start: $python -S $here/provider.py $where, name: provider}, wait: {output: up, from: provider}"
CALL = "run: $python -S $here/provider.py $where call"


@pytest.mark.parametrize(
    ("where", "setup", "work", "recovery"),
    [
        ("$port", f"{START}, wait: {{port: $port}}", CALL, CALL),
        ("socket", "", START, CALL),
        ("$port", START, CALL, f"{START}, {CALL}"),
    ],
    ids=["from setup", "from the work", "started by the recovery itself"],
)
def test_a_recovery_has_its_companions(harness, where, setup, work, recovery):
    harness.write("provider.py", PROVIDER)
    harness.run(f"""
        vars: {{where: {where}}}
        setup: [{setup}]
        steps: [{work}, run: mkdir history, crash, {recovery}, expect: {{command: 'true'}}]
        sweep: true
    """).passes()


def test_a_replay_has_the_companions_too(harness):
    harness.write("provider.py", PROVIDER)
    found = harness.run(f"""
        vars: {{where: $port}}
        setup: [{START}, {{write: notes, text: old}}]
        steps: [shell: echo new > notes, crash, {CALL}, expect: {{file: notes, size: 1..}}]
        sweep: true
    """).fails("notes has 0 bytes")
    harness("replay", found.scenario["failures"][0]["case"]).fails("notes has 0 bytes")


def test_a_client_of_the_work_is_not_started_again_to_repair_a_loss(harness):
    harness.run(r"""
        steps:
          - {start: [sh, -c, 'echo saved 1; echo 1 > list; echo done; sleep 60'], name: client}
          - wait: {output: done, from: client}
          - crash
          - sleep: 100ms
          - expect: {acked: '^saved (\d)', listed_by: cat list}
        sweep: true
    """).ends(1, "acknowledged before durable")


ASKS_WHEN_DIRTY = """
    import os, socket, sys, time
    time.sleep(0.05)
    if os.path.exists("dirty"):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(sys.argv[1])
            client.send(os.path.abspath("notes").encode())
            sys.exit(client.recv(9) != b"whole")
"""


@contextmanager
def server_that_reads_files(path):
    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as caller:
                    caller.send(b"whole" if os.path.getsize(caller.recv(999)) else b"empty")

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield
        server.shutdown(socket.SHUT_RDWR)


def test_a_call_to_an_outside_server_is_noticed_in_any_state(harness, tmp_path_factory):
    """Only states that are not tried first call the server, so the traced trial does not see it."""
    harness.write("recover.py", ASKS_WHEN_DIRTY)
    path = tmp_path_factory.mktemp("server") / "socket"
    with server_that_reads_files(path):
        outcome = harness.run(
            f"""
            steps:
              - shell: |
                  echo a > notes; mkdir p1 p2 p3 p4 p5 p6
                  mkdir dirty; echo b > notes; rmdir dirty; mkdir q1 q2 q3 q4 q5 q6
              - crash
              - expect: {{command: $python -S $here/recover.py {path}}}
            sweep: true
            """,
            "--jobs=2",
        )
    swept = outcome.ends(1).scenario["sweep"]
    assert (swept["failed"], swept["workers"]) == (1, 2)


def test_a_command_that_rewrites_a_file_never_passes_without_a_tracer(harness):
    harness.write("in/notes", "old")
    script = "import time; open('notes', 'w').write('new'); time.sleep(0.05)"
    outcome = harness("sweep", "--from", "in", "--", sys.executable, "-Sc", script, env={"CRASH_HARNESS_PORTABLE": "1"})
    assert outcome.code in (1, 3), outcome.stdout


QUEUE = r"""
    vars: {twice: 'no'}
    xfail: '^1 of 2 acknowledged items lost: 1 \['
    setup: [write: done]
    steps:
      - shell: |
          mkdir -p q; touch q/1 q/2; printf 'queued %s\n' 1 2
          rm q/1; echo 1 >> done
          if [ $twice = yes ]; then echo 2 >> done; rm q/2; fi
      - crash
      - expect: {acked: '^queued (\d)', listed_by: [sh, -c, 'cat done; ls q'], once: true}
    sweep: true
"""


def test_xfail_is_judged_for_each_state(harness):
    harness.run(QUEUE).passes("failed as expected")
    harness.run(QUEUE, "--var", "twice=yes").fails("listed more than once")
    harness.run(QUEUE.replace("xfail:", "#"), "--var", "twice=yes").ends(1, "lost: 1", "listed more than once")


def test_the_checks_after_an_expected_failure_still_run(harness):
    steps = "[{write: history, text: '{'}, expect: {file: draft}, run: 'true', expect: {file: history, parses: json}]"
    harness.run(f"xfail: draft\nsteps: {steps}").fails("history is not valid json")


@pytest.mark.thorough
@pytest.mark.parametrize("round_", range(20))
def test_each_answer_is_the_same_under_load(tmp_path_factory, round_):
    def new():
        return Harness(tmp_path_factory.mktemp("case"))

    burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)]
    try:
        test_a_pass_counts_the_states_in_which_each_check_was_judged(new())
        test_only_and_ignore_take_paths_as_findings_print_them(new())
        test_an_io_error_at_the_fsync_of_a_folder_loses_its_names(new())
        test_a_recovery_has_its_companions(new(), "$port", START, CALL, CALL)
        test_a_call_to_an_outside_server_is_noticed_in_any_state(new(), tmp_path_factory)
        test_a_command_that_rewrites_a_file_never_passes_without_a_tracer(new())
        test_xfail_is_judged_for_each_state(new())
        test_the_checks_after_an_expected_failure_still_run(new())
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def test_a_recovery_that_reads_the_last_of_thousands_of_outside_files_is_unknown(harness):
    (harness.folder / "outside").mkdir()
    scenario = """
        steps:
          - shell: mkdir made; cd $here/outside; for n in $(seq 2100); do echo > $n; done
          - crash
          - expect: {command: cat $here/outside/2100}
        sweep: true
    """
    harness.run(scenario, "--allow-write", "outside").is_unknown("the recovery read", "outside/2100")
