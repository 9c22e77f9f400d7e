"""crash-harness sweep -- CMD"""

import os
import signal

import pytest
from support import is_alive, until


@pytest.fixture
def folder(harness):
    harness.write("notes.txt", "old\n")
    return harness.folder


def listing(folder):
    paths = [path for path in folder.rglob("*") if "reports" not in path.parts and path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_an_in_place_rewrite_fails_a_rename_passes_and_the_folder_is_untouched(any_user, folder):
    before = listing(folder)
    outcome = any_user("sweep", "--", "sh", "-c", "echo new > notes.txt; exit 3").fails("notes.txt is empty")
    any_user("replay", outcome.scenario["failures"][0]["case"]).fails("notes.txt is empty")
    any_user("sweep", "--", "sed", "-i", "s/old/$new/", "notes.txt").passes("1 passed")
    any_user("sweep", "--fault", "power", "--", "sed", "-i", "s/old/new/", "notes.txt").ends(
        1, "no fsync before rename"
    )
    assert listing(folder) == before


def test_paths_and_links_into_the_folder_lead_into_the_copy(harness, folder):
    (folder / "link").symlink_to(folder / "notes.txt")
    harness("sweep", "--", "cp", "/dev/null", folder / "notes.txt").passes("2 points")
    harness("sweep", "--", "sh", "-c", "echo new > link").fails("notes.txt is empty")
    harness("sweep", "--check", f"test -s {folder}/notes.txt", "--", "sh", "-c", "echo new > link").fails("status 1")
    assert (folder / "notes.txt").read_text() == "old\n"


def test_a_check_reaches_the_copy_however_it_quotes_the_folder(harness, folder):
    path = folder / "notes.txt"
    check = f"""cd /; test -s {path}; test -s '{path}'; test -s "{path}"; sh -c 'test -s "{path}"'"""
    harness("sweep", "--check", check, "--", "sed", "-i", "s/old/new/", "notes.txt").passes()
    harness("sweep", "--check", f"test -s '{path}'", "--", "sh", "-c", "echo new > notes.txt").fails("status 1")


@pytest.mark.parametrize(
    "change", ["echo new > $FOLDER/notes.txt", "echo new >> $FOLDER/notes.txt", "rm $FOLDER/notes.txt"]
)
def test_a_command_that_finds_the_original_folder_is_refused_there(harness, folder, change):
    harness("sweep", "--", "sh", "-c", f"touch a; {change}", env={"FOLDER": str(folder)}).is_unknown("original folder")
    assert (folder / "notes.txt").read_text() == "old\n"


def test_a_check_replaces_old_or_new_but_must_be_able_to_fail(harness, folder):
    append = ["--", "sh", "-c", "printf a >> notes.txt; echo b >> notes.txt"]
    harness("sweep", *append).fails("notes.txt ends in half a line")
    harness("sweep", "--check", "grep -q old notes.txt", *append).passes()
    harness("sweep", "--check", "! grep -q old notes.txt\ntest -s notes.txt", *append).fails("sh -c '! grep")
    harness("sweep", "--check", "true", *append).is_unknown("--check proves nothing")
    harness.write("other", "x")
    harness("sweep", "--check", "grep -q x other", *append).is_unknown("also passes with notes.txt emptied")


def test_a_command_that_changes_nothing_or_never_ends_is_unknown(harness, folder):
    harness("sweep", "--", "sh", "-c", "cat; touch $HOME/a").is_unknown("no crash point")
    harness("sweep", "--timeout", "100ms", "--", "sleep", "60").is_unknown("did not end within 100ms")


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--from", "/", "--", "true"], "root of the file system"),
        (["--from", "home", "--", "true"], "your home folder"),
        (["--from", "linked", "--", "true"], "leads outside"),
        (["--from", "small", "--max-copy", "2", "--", "true"], "more than 2 bytes"),
        (["--from", "small", "--", "no-such-program"], "missing program"),
        (["--from", "small", "--check", "no-such-program x", "--", "true"], "missing program"),
        (["--from", "small", "--check", "if", "--", "true"], "not a shell command"),
        (["--from", "small", "a.yaml"], "only to a command given after --"),
        (["--"], "give either"),
        ([], "give scenario files"),
    ],
)
def test_bad_usage_is_refused(harness, arguments, why):
    harness.write("home/a", "a")
    harness.write("small/a", "abc")
    (harness.write("linked/a", "a").parent / "link").symlink_to("../small")
    harness("sweep", *arguments, env={"HOME": str(harness.folder / "home")}).is_refused(why)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interrupted_sweep(harness, tmp_path_factory, folder, number):
    outside, temporary = tmp_path_factory.mktemp("outside") / "pid", tmp_path_factory.mktemp("t")
    script = f"touch a; echo $$ > {outside}; exec sleep 60"
    process = harness.start(
        "sweep", "--allow-write", outside.parent, "--", "sh", "-c", script, env={"TMPDIR": str(temporary)}
    )
    pid = int(until(lambda: outside.exists() and outside.read_text()))
    os.kill(process.pid, number)
    assert harness.finish(process).code == (130 if number == signal.SIGINT else -9)
    until(lambda: not is_alive(pid))
    harness("clean").passes()
    assert not list(temporary.iterdir())


def test_a_fault_with_no_crash_point_does_not_keep_the_others_from_being_judged(sweep):
    faults = ["--fault", "kill", "--fault", "io-error"]
    outcome = sweep("echo old > a", "truncate -s 0 a; truncate -s 2 a", *faults)
    outcome.ends(1, "a is empty", "there is no crash point for io-error")
    sweep("true", "mv a b", *faults).is_unknown("there is no crash point for io-error")


@pytest.mark.parametrize(("draft", "options"), [("$TMPDIR/draft", []), ("draft", ["--only", "a"])])
def test_the_disk_can_be_full_at_a_temporary_file(sweep, draft, options):
    options = ["--fault", "disk-full", *options]
    sweep("echo old > a", f"echo new > {draft}; mv {draft} a", *options).fails("a is empty")
    sweep("true", f"echo new > {draft} && mv {draft} a", *options).passes()
