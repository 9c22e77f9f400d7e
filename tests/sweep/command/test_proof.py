"""A FAIL needs proof, a cause needs a repair that the program could make, and a letter says how to see the loss."""

import subprocess

import pytest
from command_sweeps import findings, letter, replays, titles

STORE = r"printf '\0\0older entry\0\0\0\0\0\0\0\0' > db"
PUT = "printf {} | dd of=db bs=1 seek={} conv=notrunc status=none"
UPDATE = f"{PUT.format('X', 0)}; {PUT.format('$(date +%6N)', 14)}; {PUT.format('Y', 0)}"


def test_a_binary_store_that_is_changed_in_place_is_left_to_its_program(sweep):
    sweep(STORE, UPDATE).is_unknown("only the program can tell", "--again or --check")
    sweep("true", UPDATE, "--again").passes("the bytes of db cannot be compared")


@pytest.mark.thorough
def test_a_store_is_damaged_if_its_program_says_so_and_in_doubt_if_its_data_is_gone(sweep):
    sweep(STORE, f"grep -qa ^X db && exit 4; {UPDATE}", "--again").fails("exits with status 4")
    wipe = r"grep -qa ^X db && head -c 21 /dev/zero > db"
    sweep("true", f"{wipe}; {UPDATE}", "--again").is_unknown('lacks the text "entry", "older"', "--check")
    sweep("true", f"grep -qa ^X db && echo nothing found; {UPDATE}", "--again").is_unknown("prints something else")


@pytest.mark.parametrize(
    ("setup", "script", "proof"),
    [
        (STORE, f"{PUT.format('X', 0)}; truncate -s 5 db; {PUT.format('Y', 20)}", "db is cut to 5 of 21 bytes"),
        ("seq 9 | gzip > db", "seq 5 | gzip | dd bs=12 status=none >> db", "db is no longer valid gzip"),
    ],
)
def test_a_store_that_is_cut_or_that_its_format_rejects_is_damaged(harness, sweep, setup, script, proof):
    replays(harness, sweep(setup, script).fails(proof))


@pytest.mark.thorough
def test_a_second_run_that_starts_an_unreadable_file_afresh_has_lost_it(sweep):
    cipher = "openssl enc -aes-256-cbc -pbkdf2 -iter 1 -k key"
    save = f"x=$({cipher} -d < vault); echo $x more | {cipher}"
    sweep(f"seq 99 | {cipher} > vault", f"{save} > vault", "--again").fails("a second run, vault is cut to")
    sweep("true", f"{save} > t; mv t vault", "--again").passes()


@pytest.mark.thorough
def test_a_fresh_start_of_the_same_length_is_no_repair(sweep):
    count = r"n=$(tr -d '\1' < n); printf '\1%04d' $(expr ${n:-0} + 1) > n"
    sweep(r"printf '\1%s' 1000 > n", count, "--again").fails("n has been begun afresh")
    rewrap = r"{ printf '\1'; head -c 32 /dev/urandom | tr A-Za-z 0; } > key"
    sweep(f"rm n; {rewrap}", rewrap, "--again").is_unknown("nothing shows that key has its old content")


@pytest.mark.thorough
def test_a_full_disk_is_judged_when_the_successor_has_a_random_name(sweep):
    pack = "gzip -n < f > $(mktemp f-XXXXXX.gz)"
    sweep("seq 300 > f", f"{pack}; rm f", "--fault", "disk-full").fails("what f held is lost")
    sweep("true", f"{pack} && rm f", "--fault", "disk-full").passes()


@pytest.mark.thorough
def test_a_note_about_a_removed_file_does_not_hold_its_content(sweep):
    script = 'n=$(wc -c < junk); rm junk; echo "freed $n bytes" >> log'
    sweep("echo some words > junk; echo started > log", script).is_unknown("what junk held may be lost")


@pytest.mark.thorough
def test_a_line_that_moves_is_followed_although_a_heading_changes(sweep):
    take, give = r"printf '# 1\nmilk\n' > t; mv t todo", r"printf 'old\ncall\n' > t; mv t done"
    sweep(r"printf '# 2\nmilk\ncall\n' > todo; echo old > done", f"{take}; {give}").fails("what todo held is lost")
    sweep("true", f"{give}; {take}").passes()


@pytest.mark.thorough
def test_what_the_program_itself_writes_into_a_whole_file_is_no_proof(sweep):
    script = "test -e mark && at=512 || at=0; touch mark; echo at $at > t; mv t index; rm mark"
    sweep("echo none > index", script, "--again").is_unknown("index holds something else", "--check")


@pytest.mark.thorough
def test_only_the_timeout_says_when_a_second_run_has_hung(sweep):
    script = "mkdir lock 2> /dev/null || sleep 11; mv new n 2> /dev/null; rmdir lock"
    sweep("echo old > n; echo new > new", script, "--again", "--timeout", "60s").passes()
    assert titles(sweep("true", script, "--again", "--timeout", "1s").fails("within 1s")) == ["stale lock lock"]


@pytest.mark.thorough
def test_depth_2_crashes_the_second_run_too(harness, sweep):
    script = """
        grep -q v= conf || exit 2; wipe() { printf XXX 1<> $1; rm $1; }; test ! -e old || %s old
        ln conf old; echo v=2 > t; mv t conf; wipe old
    """
    sweep("echo v=1 > conf", script % "wipe", "--again").passes()
    outcome = sweep("true", script % "wipe", "--depth", "2").fails("status 2", "in the recovery")
    assert "it takes two crashes in a row" in letter(outcome)
    replays(harness, outcome)


def test_depth_2_passes_a_command_that_counts_its_runs(sweep):
    sweep("echo 5 > n", "echo $(($(cat n) + 1)) > t; mv t n", "--depth", "2").passes()


def test_a_journal_that_fails_when_whole_is_not_told_to_be_renamed_into_place(sweep):
    script = """
        if grep -qs set journal && grep -q old db; then echo 'error: no such record'; seq -f '  at %g' 20; exit 1; fi
        echo set > journal; echo end >> journal; echo new > t; mv t db; rm journal
    """
    outcome = sweep("echo old > db", script, "--again").fails().ends(1, "error: no such record")
    assert [each["fix"] for each in findings(outcome)] == [None]
    assert titles(outcome) == ["a crash while db is being changed is not survived"]
    assert "at 20" not in outcome.stdout


def test_a_short_write_is_told_by_the_users_file_with_a_line_that_stages_it(harness, sweep):
    script = "t=$(mktemp -p .); dd if=/dev/zero of=$t bs=9000 count=1; test -s $t && mv $t conf"
    outcome = sweep("echo old > conf", script, "--fault", "disk-full").fails("conf holds something else")
    assert titles(outcome) == ["a full disk at conf is not survived"]
    text = letter(outcome)
    assert text.startswith(
        "# sh: after a full disk, conf holds something else (4,096 bytes), yet the command exited with status 0\n"
    )
    assert "No strace line can cut a write short" in text
    assert "It was not tried, as the sweep was run without --letter" in text
    subprocess.run(text.split("```sh\n")[1].split("```")[0], shell=True, cwd=harness.folder / "in", capture_output=True)
    assert (harness.folder / "in/conf").stat().st_size == 4096


def test_a_text_that_the_program_reads_and_never_writes_alike_is_not_known_to_be_mended(sweep):
    write = "od -An -N16 -tx1 /dev/urandom | tr -d ' ' > key"
    sweep(write, f"read old < key; {write}", "--again").is_unknown("nothing shows that key has its old content")
    sweep("true", write, "--again").passes()


def test_a_value_that_moves_between_json_files_must_arrive_before_it_leaves(harness, sweep):
    take, give = """echo '["milk"]' > t; mv t todo""", """echo '[{"text": "call"}]' > t; mv t done"""
    setup = """printf '["milk", "call"]' > todo; echo [] > done"""
    replays(harness, sweep(setup, f"{take}; {give}").fails("what todo held is lost", "done was not updated"))
    sweep("true", f"{give}; {take}").passes()
    changed_on_the_way = """printf '["milk", {"text": "call", "state": "open"}]' > todo"""
    sweep(changed_on_the_way, f"{take}; {give}").is_unknown("what todo held may be lost")
    assert sweep("true", f"grep -q call todo || exit 0; {take}; {give}", "--again").code


def test_a_json_line_is_followed_into_a_file_that_had_only_one(sweep):
    setup = """printf '{"id": %s}\\n' 1 2 > todo; echo '{"id": 0}' > done"""
    sweep(setup, "x=$(sed 1d todo); sed -i 2d todo; echo $x >> done").fails("what todo held is lost")


def test_a_rewrite_is_the_cause_although_the_second_run_needs_a_later_file_too(sweep):
    script = "test -s key || exit 1; grep -q new key && exit; echo new > key; echo new > public"
    assert titles(sweep("echo old | tee key public", script, "--again").fails()) == ["in-place rewrite of key"]
    (finding,) = findings(sweep("true", "echo new > key; echo new > public", "--check", "cmp key public").fails())
    assert finding["fix"] is None


def test_a_full_disk_at_a_temporary_file_is_named_after_the_file_that_it_damages(sweep):
    outcome = sweep(
        "echo old > doc", "echo x > swap || : > doc; rm -f swap; sed -i s/old/new/ doc", "--fault", "disk-full"
    )
    assert titles(outcome.fails("doc is empty")) == ["a full disk at doc is not survived"]


def test_a_letter_tells_a_cut_successor_once_and_says_that_the_status_was_0(sweep):
    script = "exec 3> b || exit; head -c 99 a >&3 || exit; tail -c +100 a >&3; rm a"
    title = letter(sweep("seq 99 > a", script, "--fault", "disk-full").fails()).splitlines()[0]
    assert title.endswith("lost: a is missing, and b has only 99 of 288 bytes, yet the command exited with status 0")


@pytest.mark.parametrize("write", ["echo new > conf", "cp new conf"])
def test_the_strace_line_strikes_the_kind_of_call_that_wrote_the_file(harness, sweep, write):
    backup = "cp conf backup; " if "echo" in write else ""
    text = letter(sweep("echo old > conf; echo new > new", backup + write).fails("conf is empty"))
    assert "kills the command just before this call: write conf (4 bytes at 0)" in text
    subprocess.run(text.split("```sh\n")[1].split("```")[0], shell=True, cwd=harness.folder / "in", capture_output=True)
    assert (harness.folder / "in/conf").read_text() == ""


def test_the_command_is_asked_for_its_version_only_with_letter(harness):
    harness.write("in/a", "b\na\n")
    assert "coreutils" not in letter(harness("sweep", "--from", "in", "--", "sort", "-o", "a", "a").fails())
