"""What `sweep -- CMD` holds a state to, with no check to go by. Each bug has its sound twin."""

import re
import subprocess
from pathlib import Path

import pytest
from command_sweeps import findings, replays, titles
from support import program

GIT = "git -c user.name=a -c user.email=a@example.com -c maintenance.auto=false"
REPOSITORY = f"git init -q --template= -b main; echo 1 > a; git add a; {GIT} commit -qm 1"
DATABASE = "sqlite3 db 'create table t(x); insert into t values(1), (2)'"


def test_a_pass_says_how_each_file_was_judged_and_what_it_leaves_open(sweep):
    script = """
        mkdir lock; echo 2 >> log; echo 3 >> log; sqlite3 db 'insert into t values(3); insert into t values(4)'
        t=$(mktemp); echo 2 > $t; mv $t index; echo made > out; rm junk; rmdir lock
    """
    sweep(f"echo 1 | tee log index; echo junk > junk; {DATABASE}", script).passes(
        "log by whole lines",
        "db after SQLite's recovery",
        "index came from TMPDIR by a rename",
        "it made out, which nothing judged",
        "log and index can be caught apart",
        "the lock lock",
        "add --again",
    )


@pytest.mark.parametrize(
    ("setup", "script", "option", "lost"),
    [
        ("echo x > a", "x=$(cat a); rm a; echo $x > b", "kill", "a is missing, and b is missing"),
        ("seq 9 > a; seq 8 > b", "gzip --synchronous a; gzip b", "power", "b is missing, and b.gz"),
        ("echo x > a", "{ tr x y < a; rm a; echo y; } > b; sync b", "power", "a is missing, and b"),
        (f"seq 3 5 > a; {DATABASE}", "{ rm a; sqlite3 db '.import /dev/stdin t'; } < a", "kill", "3 rows made from it"),
        ("seq 9 > a", "gzip < a > a.gz; : > a", "power", "a is empty, and a.gz"),
        ("seq 3 > a; echo 0 > b", "sed -i 1d a; echo 1 >> b", "kill", "and b was not updated"),
        ("seq 9 > a", "{ date +%N; cat a; } > b; rm a", "power", "a is missing, and b"),
        ("seq 9 > a", "x=$(cat a); rm a; echo $x | gzip > b-$(date +%N).gz", "kill", "a is missing, and b-"),
        ("echo 1 > a; echo 2 > b", "x=$(cat a); cp b t; mv t a; echo $x > t; mv t b", "kill", "b was not updated"),
    ],
)
def test_content_that_moves_is_at_its_old_place_or_whole_at_its_new_one(harness, sweep, setup, script, option, lost):
    outcome = sweep(setup, script, "--fault", option).fails("held is lost", lost)
    if "rm" in script or "synchronous" in script:
        assert titles(outcome)[0].endswith("is deleted before its copy or successor is durable")
    if "synchronous" in script:
        replays(harness, outcome)


def test_sound_moves_pass_and_a_deletion_is_no_move(sweep):
    script = """
        rm junk; echo stamp > stamp; gzip --synchronous a b
        for f in c d; do tr 1 x < $f >> all; sync all .; rm $f; done
    """
    setup = "seq 9 > a; seq 8 > b; seq 7 > c; seq 6 > d; echo junk > junk"
    sweep(setup, script, "--fault", "power").passes("the content of a, b, c and 1 more", "it made stamp")


def test_an_output_with_the_time_in_its_name_is_followed_onto_a_full_disk(sweep):
    pack = "gzip < a > b-$(date +%N).gz"
    sweep("seq 9 > a", f"{pack}; rm a", "--fault", "disk-full").fails("what a held is lost")
    sweep("true", f"{pack} && rm a && (echo 1 > stamp; true)", "--fault", "disk-full", "--ignore", "stamp").passes()


def test_lines_and_rows_may_move_one_by_one_if_each_arrives_before_it_leaves(sweep):
    sweep("seq 3 > a; echo 0 > b", "for n in 1 2; do echo $n >> b; sed -i 1d a; done").passes("the content of a")
    leave, arrive = "sqlite3 db 'delete from t where x = 1'", "sqlite3 other 'insert into t values(1)'"
    sweep(f"{DATABASE}; sqlite3 other 'create table t(x)'", f"{leave}; {arrive}").fails("what db held is lost")
    sweep("true", f"{arrive}; {leave}").passes("other and db can be caught apart")


def test_an_empty_file_that_a_rename_puts_in_place_is_no_version(sweep):
    sweep("echo old > a", ": > t; mv t a; echo new >> a").fails("a is empty")


def test_a_file_that_a_failing_command_removes_is_not_known_to_be_meant_to_go(sweep):
    sweep("echo old > a", "rm a; exit 1").is_unknown("status 1, and a is gone", "--ignore")


def test_a_link_must_not_be_turned_before_its_target_is_whole(sweep):
    setup = "mkdir -p v1; echo 1 > v1/a; ln -sfn v1 now"
    turn, fill = "ln -s v2 next; mv -T next now", "mkdir v2; echo 2 > v2/a"
    sweep(setup, f"{turn}; {fill}").fails("now is a link, and v2/a is missing")
    sweep(setup, f"{fill}; {turn}").passes()


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("pragma journal_mode=wal; insert into t values(3); update t set x = 9 where x = 3", None),
        ("delete from t; insert into t values(1), (2), (3)", "lacks 2 rows that it has before and after"),
        ("pragma journal_mode=off; create table u as select * from t", "the database db"),
    ],
)
def test_a_database_is_judged_after_its_own_recovery(harness, sweep, sql, fault):
    outcome = sweep(DATABASE, f"sqlite3 db '{sql}'")
    if fault:
        assert "in-place" not in str(titles(outcome.fails(fault)))
        replays(harness, outcome)
    else:
        outcome.passes()


def test_a_repository_is_judged_as_git_sees_it(sweep):
    sweep(REPOSITORY, f"{GIT} commit -qm 2 --allow-empty; git pack-refs --all").passes(".git as git sees it")
    by_hand = "id=$(git rev-parse main); rm .git/refs/heads/main; echo $id refs/heads/main > .git/packed-refs"
    sweep("true", by_hand).fails("the repository .git has lost refs/heads/main")


def test_success_on_a_full_disk_must_be_true_even_where_no_two_runs_write_the_same(harness, sweep):
    save = "date +%N%N > next && mv next doc"
    outcome = sweep("echo old > doc", f"{save}; echo saved", "--fault", "disk-full")
    replays(harness, outcome.fails("exited with status 0 on a full disk, but doc was not updated"))
    sweep("true", f"{save} && touch other", "--fault", "disk-full").passes("only its length counted")


def test_a_command_that_reports_a_full_disk_is_not_told_to_check_for_errors(sweep):
    (finding,) = findings(sweep("echo old > doc", "echo new > doc", "--fault", "disk-full").fails("doc is empty"))
    assert finding["fix"].startswith("write a temporary file")


def test_a_command_that_changes_none_of_the_users_files_proves_nothing(sweep):
    outcome = sweep("echo x > a", "touch cache; echo cannot parse >&2; exit 2")
    outcome.is_unknown("changed none of your files", "status 2", "it made cache").ends(3, "cannot parse")


def test_the_status_decides_nothing_but_a_failing_command_must_not_wreck_a_file(sweep):
    sweep("echo old > a", "sed -i s/old/new/ a; exit 1").passes("exits with status 1")
    outcome = sweep("echo [1] > b", ": > a; echo [ > t; mv t b; exit 1").fails("a is empty", "b holds something else")
    assert titles(outcome) == ["the files are wrong even with no crash"]


@pytest.mark.parametrize(
    ("setup", "script", "fault", "title"),
    [
        ("echo 0 > a", "mkdir lock && sed -i s/0/1/ a && rmdir lock", "status 1, not 0", "stale lock lock"),
        (
            DATABASE,
            "sqlite3 db 'pragma user_version' | grep -q 1 || sqlite3 db 'create table u(x); pragma user_version=1'",
            "status 1, not 0",
            "half-applied migration of db",
        ),
        (
            "echo 0 > log",
            "date +%N | tr -d '\\n' >> log; echo ' done' >> log",
            "the next record is joined to half a line",
            "log is left between two writes",
        ),
        (
            "echo x > a",
            "test -d cache || { mkdir cache; cat a > cache/a; }",
            "cache/a is missing",
            "cache is there before it is whole",
        ),
    ],
)
def test_again_finds_what_only_the_next_run_meets(harness, sweep, setup, script, fault, title):
    outcome = sweep(setup, script, "--again").fails(fault)
    assert titles(outcome) == [title]
    if "log" in script:
        replays(harness, outcome)


def test_again_passes_what_mends_itself_and_names_what_it_cannot_compare(sweep):
    script = """
        exec 9> lock; flock 9; test -e a || mv a.old a; echo new > t; mv a a.old; mv t a; rm a.old
        date +%s > stamp; date +%N >> log; echo done >> log
    """
    sweep("echo old > a; echo 0 > log", script, "--again").passes(
        "the bytes of stamp cannot be compared", "can damage a, and it stays damaged until"
    )


def test_again_does_not_excuse_a_loss_that_a_second_clean_run_has_too(sweep):
    sweep("echo x > a", "x=$(cat a); rm a; echo $x > b", "--again").fails("what a held is lost")


def test_again_asks_what_the_program_carries_over_where_clean_runs_differ(harness, sweep):
    sweep("echo 0 > a", "date +%N > a", "--again").passes("the bytes of a cannot be compared")
    count = "n=$(cut -d' ' -f1 a); echo $((n + 1)) at $(date +%s%N)"
    outcome = sweep("echo 41 at 0 > a", f'x=$({count}); echo "$x" > a', "--again")
    replays(harness, outcome.fails('a lacks the text "4', "right after the crash, a is empty"))
    sweep("true", f"{count} > t; mv t a", "--again").passes()


def test_again_is_unknown_where_clean_runs_do_not_end_alike(harness, sweep):
    script = f"touch b; echo >> {harness.folder}/runs; exit $(wc -l < {harness.folder}/runs)"
    sweep("true", script, "--again", "--allow-write", ".").is_unknown("needs clean runs that end alike")


def test_again_reports_no_finding_if_runs_begin_to_differ_after_the_clean_ones(harness, sweep):
    runs = harness.folder / "runs"
    script = f"echo >> {runs}; echo $(( $(wc -l < {runs}) > 4 )) > b; mv b a"
    outcome = sweep("echo old > a", script, "--again", "--allow-write", ".", "--ignore", str(runs))
    outcome.is_unknown("clean runs that end alike, and with no crash")
    assert (findings(outcome), outcome.scenario["sweep"]["failed"]) == ([], 0)


def test_a_command_with_no_crash_point_says_whether_it_changed_the_sandbox(sweep):
    outcome = sweep("true", 'touch "$HOME/a"').is_unknown("the command changed nothing in the folder")
    assert [failure["cause"] for failure in outcome.scenario["failures"]] == ["no-crash-point"]
    sweep("true", "true").is_unknown("the work changed nothing in the sandbox")


def test_state_in_home_is_named_with_the_command_line_that_judges_it(harness, sweep):
    script = 'echo new > "$XDG_CONFIG_HOME/rc"'
    outcome = sweep("mkdir .config; echo old > .config/rc", f'mkdir -p "$XDG_CONFIG_HOME"; {script}')
    outcome.is_unknown("it wrote .config/rc", "run: crash-harness sweep --from in --home -- sh -c")
    replays(harness, sweep("true", script, "--home").fails(".config/rc is empty"))


def test_dependencies_are_copied_if_they_fit_and_else_linked_and_protected(harness, sweep):
    setup = """
        echo old > a; mkdir -p env/bin node_modules big; touch env/pyvenv.cfg; ln -s /bin/sh env/bin/python
        seq 2000 | tee big/a > node_modules/a; ln -s /usr big/link
    """
    edit = "env/bin/python -c 'test -s node_modules/a && test ! -e big && sed -i s/old/new/ a'"
    sweep(setup, edit, "--exclude", "big").passes()
    lean = ["--exclude", "big", "--max-copy", "1KiB"]
    sweep("true", edit, *lean).passes("too large to copy")
    sweep("true", f"{edit}; : > node_modules/a", *lean).is_unknown("original folder")
    sweep("true", f"test ! -e b || : > node_modules/a; touch b; {edit}", "--again", *lean).is_unknown("original folder")
    sweep("true", edit, "--allow-write", "/", *lean).is_refused("node_modules", "--exclude")
    assert (harness.folder / "in/node_modules/a").read_text().startswith("1\n")


@pytest.mark.parametrize(
    ("script", "title"),
    [
        ("echo 1 1<> a; touch x.lock; echo 2 1<> a", "in-place rewrite of a"),
        ("{ mv t a; echo new; } > t", "a is renamed into place before it is written"),
        ("echo new 1<> a; truncate -s 4 a", "a is overwritten, then truncated"),
    ],
)
def test_the_cause_is_the_one_whose_repair_helps(sweep, script, title):
    assert titles(sweep("echo 'a long line' > a", script).fails()) == [title]


def test_a_folder_is_not_told_to_be_renamed_over(sweep):
    (finding,) = findings(sweep("mkdir d; echo 1 > d/a", "cp -r d new; mv d old; mv new d").fails("d/a is missing"))
    assert (finding["title"], "RENAME_EXCHANGE" in finding["fix"]) == ("d is gone before its successor is there", True)


def test_with_no_proof_there_is_no_advice(sweep):
    script = "touch x.lock; echo 2 > t; mv t a; echo 2 > t; mv t b; rm x.lock"
    (finding,) = findings(sweep("echo 1 | tee a b", script, "--check", "cmp a b").fails())
    assert (finding["title"], finding["fix"]) == ("a crash while a is being changed is not survived", None)


def test_a_lock_with_no_owner_record_is_one_finding(sweep):
    script = "test -s lock/pid && rm -r lock; mkdir lock && echo $$ > lock/pid && rm -r lock"
    assert titles(sweep("true", script, "--again").fails()) == ["stale lock lock, with no record of its owner"]


def test_the_users_file_is_named_before_its_backup(sweep):
    outcome = sweep("echo old > z; echo older > a.bak", "rm a.bak; mv z a.bak; echo new > z")
    (finding,) = findings(outcome.fails("z is missing"))
    assert finding["notes"] == ["in other states it damages a.bak"]


def test_the_report_for_a_maintainer_has_a_line_of_strace_that_does_the_harm(harness):
    program("strace")
    notes = harness.write("in/my `notes`", "b\na\n")
    outcome = harness("sweep", "--letter", "--from", "in", "--", "sort", "-o", notes.name, notes.name).fails()
    text = (harness.folder / Path(findings(outcome)[0]["report"])).read_text()
    assert text.startswith("# sort: after a kill, my \\`notes\\` is empty\n")
    for part in (
        "sort (GNU coreutils)",
        "It was tried",
        "in-place rewrite of my",
        "truncate my `notes` to 0",
        "Write a temporary file",
    ):
        assert part in text
    subprocess.run(re.search("^strace .*", text, re.MULTILINE)[0], shell=True, cwd=notes.parent, capture_output=True)
    assert notes.read_text() == ""
