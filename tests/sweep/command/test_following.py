"""Content is followed through names and compression, and a file's name never decides a verdict."""

import random

import pytest
from command_sweeps import replays

thorough = pytest.mark.thorough
LOGS = "echo newer > {a}; echo older > {b}"
ROTATE = "mv {b} {c} && mv {a} {b}"
ENCRYPT = "openssl enc -aes-256-cbc -pbkdf2 -iter 1 -k key"
# The setup, the script, its options, and what is lost or None. The names of the files are left open.
CASES = {
    "rotation": (LOGS, ROTATE + " && : > {a}", [], None),
    "rotation that drops the oldest": (LOGS + "; echo oldest > {c}", "rm {c}; " + ROTATE + "; : > {a}", [], None),
    "rotation of a growing log": (LOGS, "echo last >> {a}; " + ROTATE + "; echo first >> {a}", [], None),
    "rotation through memory": (LOGS, "x=$(cat {b}); mv {a} {b}; echo $x > {c}; : > {a}", [], "what {b} held is lost"),
    "backup that leaves a gap": (LOGS, ROTATE + "; echo fresh > {a}", [], "{a} is missing"),
    "renamed, then compressed": ("seq 9 > {a}", "mv {a} {b} && gzip < {b} > {c} && rm {b}", [], None),
    "renamed, then dropped early": ("seq 9 > {a}", "mv {a} {b}; (rm {b}; gzip > {c}) < {b}", [], "{a} held is lost"),
    "packed in three steps": ("seq 99 > {a}", "base64 {a} > {b}; rm {a}; gzip < {b} > {c}; rm {b}", [], None),
    "rotation in an unknown format": (
        "echo newer > {a}; echo older | base64 > {b}",
        "mv {b} {c}; base64 < {a} > {b}; : > {a}",
        [],
        None,
    ),
    "encrypted": ("echo x > {a}", ENCRYPT + " < {a} > {b}; rm {a}", [], None),
    "encrypted too late": ("echo x > {a}", "(rm {a}; " + ENCRYPT + " > {b}) < {a}", [], "what {a} held is lost"),
    "only in TMPDIR": ("seq 9 > {a}", "t=$(mktemp); mv {a} $t; gzip < $t > {b}; rm $t", [], "what {a} held is lost"),
    "moved to HOME": ("seq 9 > {a}", "cp {a} ~/{b}; rm {a}", [], None),
    "moved to HOME too late": ("seq 9 > {a}", "(rm {a}; cat > ~/{b}) < {a}", [], "$home/{b} is missing"),
    "compacted, then appended to": (
        "seq 9 > {a}",
        "sed 1d {a} > {b} && sync {b} && mv {b} {a} && sync . && echo the last line >> {a}",
        ["--fault", "power"],
        None,
    ),
    "installed over a backed-up file": (LOGS, "cp {b} {c}; cat {a} > {b}; rm {a}", [], "{b} is empty"),
    "installed in place of a renamed file": (LOGS, "mv {b} {c}; cp {a} {b}; rm {a}", [], "{b} is missing"),
    "installed by a rename": (LOGS, "cp {b} {c}; cp {a} t; mv t {b}; rm {a}", [], None),
    "rotation by a copy": (LOGS, "mv {b} {c}; cp {a} {b}; : > {a}", [], None),
    "rewritten in place": ("echo old > {a}", "echo new > {a}", [], "{a} is empty"),
}
SUGGESTIVE = ["notes.txt", "a.log", "a.log.1", "a.bak", "old", "cache", "x.tmp", "a.lock", "a.gz", ".version", "c~"]


def holds(sweep, case, names):
    setup, script, options, lost = CASES[case]
    outcome = sweep(setup.format(**names), script.format(**names), *options)
    return outcome.fails(lost.format(**names)) if lost else outcome.passes()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=thorough) for seed in range(1, 5))])
@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_right_under_any_names(sweep, case, seed):
    names = random.Random(f"{case} {seed}").sample(SUGGESTIVE, 3)
    holds(sweep, case, dict(zip("abc", names, strict=True)))


@pytest.mark.parametrize(
    ("script", "doubt"),
    [
        ("mv b c; mv a b", "b is missing"),
        ("cp a b; : > a", "b is empty"),
        pytest.param("mv a t; mv b a; mv t b", "a is missing", marks=thorough),
    ],
    ids=["a swap, or a rotation with no new log", "a restore, or a rotation by a copy", "an exchange"],
)
def test_what_may_be_an_update_or_a_rotation_is_left_to_the_program(sweep, script, doubt):
    sweep(LOGS.format(a="a", b="b"), script).is_unknown(f"{doubt}, which is harmless only in a rotation", "--again")


@thorough
def test_a_second_run_tells_an_update_from_a_rotation(sweep):
    sweep(LOGS.format(a="a", b="b"), "test -s a || exit 0; cp a b; : > a", "--again").passes()
    sweep("true", "test -e a || exit 0; test ! -e b || mv b c; mv a b", "--again").passes()
    sweep("true", "test -e a || exit 0; test ! -e c || mv c d; test ! -e b || mv b c; mv a b", "--again").passes()
    sweep("true", "test -e a || exit 0; rm -f c; test ! -e b || mv b c; mv a b", "--again").fails('no file has "older"')
    sweep("true", "grep -q . b || exit 2; test -e a || exit 0; mv b c; mv a b", "--again").fails("status 2")


def test_a_saved_state_is_judged_with_the_names_on_the_way(harness, sweep):
    replays(harness, holds(sweep, "renamed, then dropped early", {"a": "a", "b": "b", "c": "c"}))


@thorough
def test_a_random_name_on_the_way_is_followed_onto_a_full_disk(sweep):
    script = "t=$(mktemp -p .) && mv a $t && gzip < $t > b && rm $t"
    sweep("seq 9 > a", script, "--fault", "disk-full").passes()


def test_a_log_that_happens_to_depend_on_the_input_is_not_taken_for_its_successor(sweep):
    script = "tr 1 x < a > b; { date +%N; cat a; } >> log; sync b .; rm a; sync ."
    sweep("seq 99 > a", script, "--fault", "power").is_unknown("what a held may be lost", "--again")


def test_a_second_run_may_leave_a_rotation_under_other_names_but_must_not_drop_any_of_it(sweep):
    shift = "for n in 3 2 1; do test ! -e a.$n || mv a.$n a.$((n + 1)); done"
    setup = "echo newer > a; echo older > a.1"
    sweep(setup, f"{shift}; test ! -e a || mv a a.1; : > a", "--again").passes()
    sweep("true", f"test -e a || rm a.1; {shift}; mv a a.1; : > a", "--again").fails('no file has "newer" any more')
