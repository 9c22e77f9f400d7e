"""The sweep that macOS, Windows and containers without ptrace get."""

import sys

import pytest

SAVER = """
    import mmap, os, sys, time

    def linger():
        time.sleep(float(sys.argv[2]))

    def save(way, text):
        if way == "unlink first":
            os.unlink("notes")
            linger()
        if way == "mapped":
            with open("notes", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
                for at in (0, 3):
                    pages[at : at + 3] = text[at : at + 3]
                    linger()
            return
        if way == "fresh file":
            os.unlink("notes")
        with open("notes" if way in ("in place", "fresh file") else "draft", "wb", buffering=0) as file:
            file.write(text[:3])
            linger()
            file.write(text[3:])
        if os.path.exists("draft"):
            os.replace("draft", "notes")

    for number in range(1, 4):
        if sys.argv[1] == "early ack":
            print("saved", number, flush=True)
            linger()
        save(sys.argv[1], b"%d" % number * 6)
        with open("list", "a") as file:
            print(number, file=file)
        print("saved", number, flush=True)
        linger()
"""
SCENARIO = r"""
    app: [$python, -S, $here/saver.py, $way, $linger]
    setup: [{write: notes, text: '000000'}, write: list]
    steps:
      - launch
      - wait: {exit: 0}
      - crash
      - expect: [old_or_new: notes, {acked: 'saved (\d)', listed_by: cat list}]
    sweep: true
"""


@pytest.fixture
def sweep(harness):
    harness.env["CRASH_HARNESS_PORTABLE"] = "1"
    harness.write("saver.py", SAVER)

    def run(way, *options):
        """A bad state lingers far longer than the 20 ms that an idle machine needs."""
        return harness.run(SCENARIO, "--var", f"way={way}", "--var", "linger=0.2", *options, command="sweep")

    return run


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("in place", "notes holds something else"),
        ("fresh file", "neither old nor new"),
        ("mapped", "notes holds something else"),
        ("unlink first", "notes is missing"),
        ("early ack", "lost"),
    ],
)
def test_a_planted_bug_is_found_and_replays(sweep, harness, way, message):
    outcome = sweep(way).fails(message)
    if way == "in place":
        harness("replay", outcome.scenario["sweep"]["findings"][0]["case"]).fails(message)


def test_the_sound_twin_passes_only_if_a_sample_was_asked_for_and_only_under_kill(sweep):
    sweep("rename").is_unknown("only a sample", "give a --budget")
    sweep("rename", "--budget", "1h").passes("this is a sample, of", "states that lasted under")
    sweep("rename", "--fault", "power").is_unknown("these faults were not tested: power")


def test_a_run_in_which_nothing_was_caught_does_not_pass(harness):
    scenario = "steps: [{write: a, text: x}, crash, expect: {file: .}]\nsweep: true"
    harness.run(scenario, env={"CRASH_HARNESS_PORTABLE": "1"}).is_unknown("before any change was caught")


def test_a_file_that_the_crash_caught_half_written_is_not_taken_for_new(harness):
    scenario = """
        setup: [{write: notes, text: old}]
        app: [sh, -c, 'exec 3<>notes; printf n >&3; echo going; sleep 600']
        steps: [launch, wait: going, crash, expect: {old_or_new: notes}]
        sweep: true
    """
    harness.run(scenario, env={"CRASH_HARNESS_PORTABLE": "1"}).is_unknown("notes was changed in place")


def test_a_store_through_an_old_mapping_is_seen_though_it_leaves_no_stamp(harness):
    app = """
        import mmap, time
        with open("notes", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
            for text in (b"00", b"10", b"11"):
                pages[:] = text
                time.sleep(0.2)
    """
    harness.write("app.py", app)
    scenario = """
        app: $python -S $here/app.py
        setup: [{write: notes, text: '00'}]
        steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
        sweep: true
    """
    harness.run(scenario, env={"CRASH_HARNESS_PORTABLE": "1"}).fails("notes holds something else")


def test_an_inode_that_comes_back_among_many_files_is_no_rewrite_in_place(harness):
    app = """
        import os, time
        for number in range(6):
            with open("draft", "w") as file:
                file.write(str(number))
            os.replace("draft", "notes")
            time.sleep(0.1 * (number % 2))
    """
    harness.write("app.py", app)
    scenario = """
        app: $python -S $here/app.py
        setup: [shell: 'seq -f a%g 200 | xargs touch; echo old > notes; seq -f z%g 200 | xargs touch']
        steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
        sweep: {budget: 1h}
    """
    harness.run(scenario, env={"CRASH_HARNESS_PORTABLE": "1"}).passes()


def test_a_command_is_swept_too(sweep, harness):
    harness.write("in/notes", "000000")
    command = [sys.executable, "-S", harness.folder / "saver.py"]
    harness("sweep", "--from", "in", "--", *command, "in place", "0.2").fails("notes")
    harness("sweep", "--from", "in", "--", *command, "rename", "0.2").passes("this is a sample")


def test_a_quick_rewrite_in_place_does_not_pass_without_a_check_of_the_users(sweep, harness):
    harness.write("in/notes", "000000")
    command = ["--", sys.executable, "-Sc", "import os, time; os.write(os.open('notes', 1), b'111111'); time.sleep(.3)"]
    harness("sweep", "--from", "in", *command).is_unknown("notes changed in place")
    check = ["--check", "grep -qE '^(0+|1+)$' notes", "--budget", "1h"]
    harness("sweep", "--from", "in", *check, *command).passes("this is a sample")
    harness("sweep", "--from", "in", "--", "sh", "-c", "chmod 600 notes; sed -i s/0/1/ notes; sleep .3").passes()


def test_a_file_that_is_removed_and_made_again_at_once_does_not_pass(sweep, harness):
    harness.write("in/notes", "000000")
    script = "import os, time; os.remove('notes'); open('notes', 'w').write('1'); time.sleep(.1)"
    outcome = harness("sweep", "--from", "in", "--", sys.executable, "-Sc", script)
    assert outcome.code == 1 or outcome.is_unknown("a crash between two looks")
