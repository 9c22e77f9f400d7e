"""A write that confinement refused is explained, unless an experiment shows that it made no difference."""

import re
import shlex
import sys
import uuid
from pathlib import Path

import pytest
from support import program

EDIT = "sed -i s/old/new/ notes"
TRACED = pytest.mark.parametrize("lacks", ["", "namespaces"], ids=["namespace", "landlock"])


@pytest.fixture
def real(harness):
    harness.write("in/notes", "old\n")
    return harness.write("real/published", "b\na\n")


def sweep(harness, script, *options):
    return harness("sweep", "--from=in", *options, "--", "sh", "-c", script)


def follow_advice(harness, outcome):
    return harness(*shlex.split(re.search("run: crash-harness (.*)", outcome.messages[0])[1]))


@TRACED
@pytest.mark.parametrize(
    "script",
    [
        "cp notes REAL",
        "cp notes REAL; echo published",
        "cp notes REAL 2> /dev/null",
        "cp notes REAL 2> /dev/null && touch published; true",
        "rm REAL 2> /dev/null",
        "test -w REAL",
        "cp notes REAL 2> /dev/null && echo last > notes || { echo last > draft; mv draft notes; }",
        "(mkdir -p REAL.d/a && cd REAL.d/a && echo 1 > f && grep -q 1 ../a/f) 2> /dev/null",
    ],
)
def test_a_refusal_that_changes_what_the_command_does_is_unknown(harness, machine, real, lacks, script):
    machine(lacks)
    outcome = sweep(harness, f"{EDIT}; {script.replace('REAL', str(real))}")
    outcome.is_unknown(f"a change to {real}", f"--allow-write {real.parent} ")
    assert [(path.name, path.read_text()) for path in real.parent.iterdir()] == [("published", "b\na\n")]


@pytest.mark.parametrize("is_root", [True, False])
@pytest.mark.parametrize("is_moved", [False, True])
def test_a_refusal_is_seen_in_the_commands_own_mounts(harness, machine, real, is_root, is_moved):
    machine("", is_root=is_root)
    folder = "/mnt" if is_moved else real.parent

    def with_mounts(script):
        mounts = f"mount -n --bind {real.parent} /mnt; mount -n -t tmpfs none /media; exec 2> /dev/null"
        return harness("sweep", "--from=in", "--", program("unshare"), "-rm", "sh", "-c", f"{mounts}; {script}")

    with_mounts(f"echo > {folder}/state && echo new > notes || {EDIT}").is_unknown(f"{real.parent}/state")
    with_mounts(f"echo > {folder}/cache; {EDIT}").passes(f"{real.parent}/cache")
    assert not with_mounts(f"echo > /media/its-own && {EDIT}").passes().scenario["sweep"]["refused"]


def test_a_command_that_mounts_the_sandbox_elsewhere_does_not_pass_unseen(harness, real):
    rewrite = "unshare -rm sh -c 'mount -n --bind . /mnt; sort -o /mnt/notes /mnt/notes'"
    sweep(harness, f"{EDIT}; {rewrite}").is_unknown("reaches the sandbox by a mount of its own, /mnt")


def test_an_experiment_that_the_command_cannot_reach_proves_nothing(harness, real):
    script = f"cp notes {real} 2> /dev/null && echo new > notes || {EDIT}"
    system = " ".join(f"--ro-bind-try {folder} {folder}" for folder in ("/usr", "/bin", "/lib", "/lib64"))
    hiding = f'exec bwrap {system} --dev /dev --bind . "$PWD" --bind {real.parent} {real.parent} sh -c "$0"'
    harness("sweep", "--from=in", "--", "sh", "-c", hiding, script).is_unknown(f"a change to {real}")


@pytest.mark.parametrize("odd_run", [2, 3, 4])
@pytest.mark.parametrize("allowed", ["echo new > notes", "true"])
def test_one_run_that_goes_wrong_by_chance_does_not_hide_a_difference(harness, real, odd_run, allowed):
    runs = harness.write("counting/runs", "")
    script = f"echo >> {runs}; test $(wc -l < {runs}) = {odd_run} && exit 1; echo 1 > a; "
    script += f"cp notes {real} 2> /dev/null && {allowed} || {EDIT}"
    sweep(harness, script, f"--allow-write={runs.parent}").is_unknown(f"a change to {real}")


def test_a_refusal_of_a_process_that_hides_its_paths_names_no_path(harness, machine, real):
    machine("namespaces", is_root=False)
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open('notes', 'w')"  # PR_SET_DUMPABLE
    outcome = sweep(harness, f"{EDIT}; {shlex.join([sys.executable, '-c', script])}")
    outcome.is_unknown("hides which files it changes", "--allow-write / ")


def test_the_advice_serves(harness, real):
    follow_advice(harness, harness("sweep", "--from=in", "--", "sort", "-o", real, real).is_unknown("--from")).fails(
        "published is empty"
    )
    assert real.read_text() == "b\na\n"
    follow_advice(harness, sweep(harness, f"{EDIT}; cp notes {real}").is_unknown("--allow-write")).passes()
    assert real.read_text() == "new\n"


def test_the_advice_knows_a_folder_that_is_named_through_a_link(harness, real):
    (link := harness.folder / "link").symlink_to(real.parent)
    outcome = harness("sweep", "--from=in", "--", "sort", "-o", link / real.name, link / real.name)
    follow_advice(harness, outcome.is_unknown(f"--from {link}")).fails("published is empty")


def test_no_advice_opens_real_files_to_a_command_that_would_leave_nothing_to_judge(harness, real):
    outcome = sweep(harness, f"sed -i s/a/c/ {real}").is_unknown(f"Give {real.parent} to --from")
    assert "--allow-write" not in outcome.stdout


@TRACED
def test_a_recovery_that_passes_thanks_to_a_refusal_is_not_a_pass(harness, machine, real, lacks):
    machine(lacks)
    stale_check = f"--check=test -f notes || exit 1; cp notes {real} || true; test -s {real}"
    sweep(harness, "echo new > notes", stale_check).is_unknown("passes only while it is confined", str(real))
    sweep(harness, EDIT, stale_check).passes(f"refused a change to {real}")
    discards = f"if [ -e draft ]; then mv notes {real}; fi; sort notes > draft; mv draft notes"
    sweep(harness, discards, "--again").is_unknown("passes only while it is confined")


COUNT = "for n in 1 2 3 4 5 6; do echo $n > count; done"


@pytest.mark.parametrize(
    ("lacks", "others", "options"),
    [
        ("", "true", []),
        ("namespaces", "true", []),
        ("", "true 2>&- >> REAL || true", []),
        ("", "sleep 0.05", ["--jobs=2"]),
    ],
    ids=["namespace", "landlock", "the others are refused the same file", "in a worker"],
)
def test_a_silent_refusal_in_only_one_of_many_recoveries_is_found(harness, machine, real, lacks, others, options):
    machine(lacks)
    check = f"--check=if grep -qsx 5 count; then true 2>&- > REAL || true; else {others}; fi; test -s REAL"
    outcome = sweep(harness, COUNT, check.replace("REAL", str(real)), *options)
    outcome.is_unknown("passes only while it is confined", str(real))


def test_a_refusal_in_a_recovery_that_is_itself_crashed_is_found(harness, real):
    recovery = f"grep -qsx 5 count && true 2>&- > {real} || true; test -s {real}"
    harness.run(f"""
        steps: [shell: '{COUNT}', crash, shell: '{recovery}', expect: {{file: .}}]
        sweep: {{depth: 2}}
    """).is_unknown("passes only while it is confined")


def test_a_log_that_both_the_work_and_the_recovery_are_refused_spoils_nothing(harness, real):
    logs = f"(echo started >> {real}) 2> /dev/null || true"
    sweep(harness, f"{logs}; {EDIT}", f"--check={logs}; test -s notes").passes(f"refused a change to {real}")


@pytest.mark.parametrize("pause", ["true", "sleep 0.05"], ids=["alone", "in workers"])
def test_what_one_recovery_makes_in_tmp_is_gone_before_the_next(harness, real, pause):
    scratch = Path(f"/tmp/test-{uuid.uuid4()}")
    check = f"--check={pause}; mkdir {scratch} {scratch}-$$; cp notes {scratch}; test -s {scratch}/notes"
    sweep(harness, f"{COUNT}; {EDIT}", check, "--jobs=2").passes()
    assert not list(scratch.parent.glob(f"{scratch.name}*"))


def test_a_checks_file_in_tmp_does_not_spoil_the_next_sweep(harness, real):
    scratch = Path(f"/tmp/test-{uuid.uuid4()}")
    sweep(harness, EDIT, f"--check=sort notes > {scratch} && test -s {scratch}").passes()
    assert not scratch.exists()


@TRACED
def test_a_cache_that_the_program_shrugs_off_spoils_nothing_whatever_its_name(harness, machine, real, lacks):
    machine(lacks)
    harness.write("library/tool.py", "import os, time\nprint(time.time(), os.getpid())\n")
    caches = harness.write("thesis/kept", "").parent
    harness.env |= {
        "PYTHONPATH": f"{harness.env['PYTHONPATH']}:{harness.folder}/library",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    load = f"{sys.executable} -S -X pycache_prefix={caches} -c 'import tool'; date +%N > stamp"
    sweep(harness, f"{load}; {EDIT}").passes(f"refused a change to {caches}/", "which made no difference")
    sweep(harness, f"{load}; echo new > notes").fails("notes is empty")
    assert [path.name for path in caches.iterdir()] == ["kept"]


def test_a_file_named_like_a_cache_that_the_program_needs_is_not_one(harness, real):
    cache = harness.write("real/__pycache__/a.pyc", "")
    sweep(harness, f"{EDIT}; echo 1 > {cache}").is_unknown(f"a change to {cache} was refused")


def test_work_that_fails_is_the_apps_fault_only_if_it_fails_with_its_writes_allowed(harness, real):
    scenario = """
        app: [sh, -c, 'touch a; (echo 1 > %s) 2> /dev/null %s; echo saved']
        steps: [launch, wait: {exit: 0}, expect: {output: %s}, crash, expect: {file: .}]
        sweep: true
    """
    harness.run(scenario % (real, "|| exit 1", "saved")).is_unknown(f"a change to {real} was refused")
    harness.run(scenario % (real, "", "never")).fails("never")
    harness.run(scenario % (real, "", "saved")).passes()


def test_a_check_that_waits_for_the_refused_file_is_not_a_fail(harness, real):
    harness.run(f"""
        app: [sh, -c, 'touch a; (echo 1 > {real}.new) 2> /dev/null; true']
        steps: [launch, wait: {{file: {real}.new}}, crash, expect: {{file: .}}]
        timeout: 1s
        sweep: true
    """).is_unknown("was refused")


def test_a_recovery_that_reads_what_the_work_was_silently_refused_is_unknown(harness, real):
    harness.run(f"""
        steps: [shell: 'touch a; (echo 1 > {real}) 2> /dev/null || true', crash, expect: {{command: cat {real}}}]
        sweep: true
    """).is_unknown(f"the recovery read {real}")


@pytest.mark.parametrize("lacks", ["", "namespaces", "ptrace"])
def test_a_recovery_that_fails_of_a_refusal_is_not_a_fail_and_nor_is_its_replay(harness, machine, real, lacks):
    machine(lacks)
    scenario = f"""
        steps: [shell: touch a; sleep 0.1, crash, shell: echo 1 > {real}, expect: {{file: %s}}]
        sweep: true
    """
    harness.run(scenario % ".").is_unknown(f"in the recovery, a change to {real} was refused")
    case = harness.run(scenario % "nope", "--allow-write", real.parent).fails("nope").scenario["failures"][0]["case"]
    harness("replay", case).is_unknown(f"a change to {real} was refused")


def test_a_refusal_on_the_path_of_an_error_is_noticed(harness, real):
    script = f"(echo new > draft && mv draft notes) 2> /dev/null || cp notes {real}"
    sweep(harness, script).passes()
    sweep(harness, script, "--fault=disk-full").is_unknown(f"a change to {real} was refused")


def test_a_setup_that_fails_names_what_it_was_refused(harness, real):
    scenario = f"{{setup: [run: touch {real}], steps: [run: touch a, crash, expect: {{file: .}}], sweep: true}}"
    harness.run(scenario).is_unknown("setup failed", f"a change to {real} was refused")


@pytest.mark.parametrize("lacks", ["ptrace", "namespaces,ptrace"])
def test_with_no_tracer_the_programs_own_error_names_the_path(harness, machine, real, lacks):
    machine(lacks)
    sweep(harness, f"{EDIT}; sleep 0.1; cp notes {real}").is_unknown(f"a change to {real} was refused")


def test_with_no_tracer_a_fail_says_that_a_refusal_may_be_behind_it(harness, machine, real):
    machine("ptrace")
    check = f"--check=cp notes {real} 2> /dev/null"
    sweep(harness, f"{EDIT}; sleep 0.1", check).ends(1, "may have been refused unseen")
