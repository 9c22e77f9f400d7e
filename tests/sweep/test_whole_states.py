"""A state holds all that a recovery can look at, or the sweep says that it does not."""

import os
import sys

import pytest

is_root = os.geteuid() == 0
OLD_OR_NEW = "expect: {old_or_new: doc}"


def scenario(setup, work, recovery, sweep="true", end="{exit: 0}"):
    lines = ["app: sh $here/work.sh", "setup: [shell: . $here/setup.sh]", "steps:", "  - launch", f"  - wait: {end}"]
    return setup, work, "\n".join([*lines, "  - crash", f"  - {recovery}", f"sweep: {sweep}", ""])


def run_all(harness, **scenarios):
    """Each one's verdict, followed by its messages."""
    for name, (setup, work, text) in scenarios.items():
        for file, content in (("setup.sh", setup), ("work.sh", work), ("sweep.yaml", text)):
            harness.write(f"all/{name}/{file}", content)
    outcome = harness("run", *(f"all/{name}/sweep.yaml" for name in scenarios), "--allow-write", ".")
    assert "itself broke" not in outcome.stdout + outcome.stderr
    return {
        each["file"].split("/")[-2]: " ".join([each["verdict"], *(failure["message"] for failure in each["failures"])])
        for each in outcome.record["scenarios"]
    }


def assert_begin(found, **beginnings):
    assert {name: found[name][: len(text)] for name, text in beginnings.items()} == beginnings, found


def python(script):
    return f'{sys.executable} -Sc "import os; {script}"'


def test_old_or_new_follows_links_and_takes_nothing_unfinished_for_new(harness):
    linked, old = "mkdir v1; echo old > v1/doc; ln -s v1/doc doc", "echo old > doc"
    switch = "mkdir v2; echo new > v2/doc; ln -s {} t; mv -T t {}"
    in_folder = "mkdir v1; echo old > v1/doc; ln -s v1 now", "expect: {old_or_new: now/doc}"
    found = run_all(
        harness,
        through_link=scenario(linked, "echo new > doc", OLD_OR_NEW),
        through_folder=scenario(in_folder[0], "echo new > now/doc", in_folder[1]),
        behind_link=scenario(linked, "echo new > t; mv t v1/doc", OLD_OR_NEW),
        over_link=scenario(linked, "echo new > t; mv t doc", OLD_OR_NEW),
        switched=scenario(linked, switch.format("v2/doc", "doc"), OLD_OR_NEW),
        switched_folder=scenario(in_folder[0], switch.format("v2", "now"), in_folder[1]),
        dangling=scenario(linked, "ln -s v2 t; mv t doc; echo new > u; mv u v2", OLD_OR_NEW),
        renamed_early=scenario(old, "exec 3> t; echo ne >&3; mv t doc; echo w >&3", OLD_OR_NEW),
        renamed_open=scenario(old, "exec 3> t; echo new >&3; mv t doc; echo a > u; mv u doc", OLD_OR_NEW),
        appended_later=scenario(old, "echo new > t; mv t doc; echo more >> doc", OLD_OR_NEW),
        emptied=scenario(old, "exec 3> doc; echo saving; sleep 99", OLD_OR_NEW, end="saving"),
        half=scenario(old, "exec 3>> doc; echo ne >&3; echo saving; sleep 99", OLD_OR_NEW, end="saving"),
        died=scenario(old, ": > doc; exit 1", OLD_OR_NEW, end="{exit: 1}"),
        cleared=scenario(old, ": > doc", OLD_OR_NEW),
    )
    empty = "fail neither old nor new: doc is empty"
    assert_begin(
        found,
        through_link=empty,
        through_folder="fail neither old nor new: now/doc is empty",
        dangling="fail neither old nor new: doc is missing",
        renamed_early="fail neither old nor new: doc holds something else (3 bytes)",
        emptied=empty,
        half="unknown the new content is not known: doc was still open",
        died="unknown the new content is not known: doc was left empty",
        **dict.fromkeys(["behind_link", "over_link", "switched", "switched_folder"], "pass"),
        **dict.fromkeys(["renamed_open", "appended_later", "cleared"], "pass"),
    )


def test_a_recovery_that_reads_what_the_work_left_outside_is_unknown(harness):
    outside = harness.folder / "outside"
    work = f"touch a; echo 1 > {outside}"
    found = run_all(
        harness,
        reads=scenario("", work, f"run: cat {outside}"),
        in_one_state=scenario("", work, f"shell: test -e a || cat {outside}"),
        check_reads=scenario("", work, f"expect: {{file: {outside}, contains: '1'}}"),
        appends=scenario("", work, f"shell: echo 2 >> {outside}\n  - expect: {{file: .}}"),
        ignored=scenario("", work, f"expect: {{command: cat {outside}}}", f"{{ignore: {outside}}}"),
    )
    named = f"unknown the recovery read {outside}, which the work wrote outside"
    assert_begin(found, reads=named, in_one_state=named, check_reads=named, appends="pass", ignored="pass")


def test_attributes_change_as_the_app_changed_them_and_are_saved_with_the_state(harness):
    tag = "os.setxattr('{}', 'user.copy', b'{}')".format
    harness.write(
        "agree.py",
        """
        import os
        copy = os.getxattr("doc", "user.copy").decode()
        assert copy == open("doc").read().strip(), f"the attribute says {copy}"
        """,
    )
    setup, agree = f"echo old > doc; {python(tag('doc', 'old'))}", "expect: {command: $python -S ../../agree.py}"
    agree = agree.replace("../..", str(harness.folder))
    found = run_all(harness, together=scenario(setup, f"echo new > t; {python(tag('t', 'new'))}; mv t doc", agree))
    assert found == {"together": "pass"}
    apart = harness.write("apart/work.sh", f"echo new 1<> doc; {python(tag('doc', 'new'))}").parent
    harness.write("apart/setup.sh", setup)
    harness.write("apart/sweep.yaml", scenario("", "", agree)[2])
    (finding,) = harness("run", apart / "sweep.yaml").ends(1, "the attribute says old").scenario["sweep"]["findings"]
    harness("replay", finding["case"]).ends(1, "the attribute says old")


def test_the_app_runs_as_another_user_who_owns_its_files_in_every_state(harness):
    outcome = harness.run("""
        app: {command: [sh, -ec, 'echo new >> d/doc; touch $$HOME/x; id -un > /dev/stdout'], user: daemon}
        setup: [write: d/doc, shell: touch roots; chown bin roots]
        steps:
          - launch
          - wait: {exit: 0}
          - crash
          - launch
          - wait: ^daemon
          - expect: {command: [sh, -c, 'echo $$(stat -c %U d d/doc roots)'], equals: daemon daemon bin}
        sweep: true
    """)
    if is_root:
        outcome.passes()
    else:
        outcome.is_refused("only root can run the app as daemon")


def test_a_user_who_does_not_exist_is_refused(harness):
    harness.run("app: {command: 'true', user: no-such-user}\nsteps: [launch]").is_refused("no user called")


TRUSTS_THE_PID = """
    test -s lock && test -d /proc/$(cat lock) && exit
    echo $$ > next; sync next; mv next lock; echo ready; rm lock
"""
HOLDS_A_LOCK = "exec 3>> lock; flock -n 3 || exit; echo $$ >&3; sync lock; echo ready"


@pytest.mark.parametrize("work", [TRUSTS_THE_PID, HOLDS_A_LOCK], ids=["pid", "flock"])
def test_after_a_power_cut_a_stranger_has_the_pid_in_the_lock(any_user, as_user, work):
    any_user.write("work.sh", work)
    any_user.write("setup.sh", "")
    outcome = any_user.run(scenario("", "", "launch\n  - wait: ready", "{faults: power}")[2])
    if as_user or not is_root:
        outcome.passes("another process having the pid in lock")
    elif work is HOLDS_A_LOCK:
        assert any("a stranger has the pid" in each[2] for each in outcome.passes().scenario["sweep"]["tried"])
    else:
        (finding,) = outcome.fails("a stranger has the pid").scenario["sweep"]["findings"]
        assert "the pid in lock is trusted" in finding["title"]
        any_user("replay", finding["case"]).fails("did not print /ready/")


@pytest.mark.parametrize(
    ("save", "code", "message"),
    [
        ("date +%s%N > t && sync t && mv t a && sync . && echo done > b", 3, "writes other bytes to a each time"),
        ("date +%s%N > t; mv t a", 1, "a is empty"),
        ("printf ne > t; printf w >> t; sync t && mv t a", 1, "a holds something else"),
    ],
)
def test_bytes_that_differ_in_every_run_are_not_taken_for_damage_by_an_error(harness, save, code, message):
    steps = f"[shell: 'set +e; {save}', crash, expect: {{old_or_new: a}}]"
    harness.run(f"setup: [{{write: a, text: old}}]\nsteps: {steps}\nsweep: {{faults: [io-error]}}").ends(code, message)


@pytest.mark.parametrize(
    ("write", "move", "code"),
    [
        ("echo 1 > a/in/log", "mv a/in store", 1),
        ("echo 1 > a/in/new; mv a/in/new a/in/log; mv a b", "mkdir store; ln b/in/log store", 1),
        ("echo 1 > a/in/new; mv a/in/new a/in/log; sync a/in/log", "mv a/in store", 0),
        ("echo 1 | dd of=a/in/log oflag=sync", "mv a/in store", 0),
    ],
)
def test_what_is_moved_in_is_as_synced_as_it_was_outside(harness, write, move, code):
    (harness.folder / "a/in").mkdir(parents=True)
    harness.run(rf"""
        steps:
          - shell: cd $here; {write}
          - shell: cd $here; {move.replace("store", "$data/store")}; echo saved 1
          - crash
          - expect: {{acked: '^saved (\d+)', listed_by: cat store/log}}
        sweep: {{faults: [power], allow_write: /}}
    """).ends(code)
