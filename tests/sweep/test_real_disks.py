"""Sweeps on a real file system, and the model held against one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import support
from support import ROOT, program

needs_loop_devices = pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists("/dev/loop-control"), reason="needs root and loop devices"
)
KINDS = os.environ.get("REAL_DISKS", "ext4").split()
"""`./dev disks` names all three."""
SAVING = r"""
    allow_write: $here
    setup: [shell: echo old > notes]
    steps:
      - {write: given, text: by a step}
      - shell: stat -f -c %T . >> $here/ran-on; echo new > draft; $sync; mv draft notes; $sync_folder; echo saved
      - crash
      - expect: {old_or_new: notes}
      - {expect: [{file: notes, contains: new}, {file: given, contains: by a step}], if_seen: saved}
"""


def save(harness, kind, sync, sync_folder):
    return harness.run(SAVING, "--fs", kind, f"--var=sync={sync}", f"--var=sync_folder={sync_folder}", command="sweep")


def loop_devices_under(folder):
    files = subprocess.run(["losetup", "--noheadings", "--output", "BACK-FILE"], capture_output=True, text=True)
    return [line for line in files.stdout.splitlines() if line.startswith(str(folder))]


@needs_loop_devices
@pytest.mark.parametrize("kind", KINDS)
def test_a_real_file_system_keeps_what_was_synced_and_loses_what_was_not(harness, kind):
    save(harness, kind, "sync draft", "sync .").passes(f"of a real {kind} disk")
    assert (harness.folder / "ran-on").read_text().split()[-1] == {"ext4": "ext2/ext3"}.get(kind, kind)
    outcome = save(harness, kind, "sync draft", "true").fails("notes lacks 'new'")
    (finding,) = outcome.scenario["sweep"]["findings"]
    assert (finding["title"], finding["lost"]) == ("no folder fsync for notes", ["rename draft to notes"])
    assert f"power on {kind}" in outcome.stdout
    harness("replay", finding["case"]).fails("notes lacks 'new'")


@needs_loop_devices
@pytest.mark.parametrize("kind", KINDS)
def test_a_journal_that_commits_by_itself_shows_a_file_that_was_never_synced(harness, kind):
    outcome = harness.run(f"""
        steps: [shell: echo new > draft; mv draft notes, crash, expect: {{command: test -s notes -o ! -e notes}}]
        sweep: {{fs: {kind}}}
    """)
    assert [each["title"] for each in outcome.scenario["sweep"]["findings"]] == ["no fsync before rename: notes"]


@needs_loop_devices
def test_ext4_can_commit_a_rename_over_a_file_before_its_data_lands(harness):
    """Whether the commit overtakes the data is a race inside the kernel, so each of ten files gives it a chance."""
    outcome = harness.run("""
        setup: [shell: echo old | tee a b c d e f g h i j]
        steps: [shell: sed -i s/old/new/ a b c d e f g h i j, crash, expect: {old_or_new: '?'}]
        sweep: {fs: ext4}
    """).fails("neither old nor new")
    assert "no fsync before rename" in outcome.scenario["sweep"]["findings"][0]["title"]


@needs_loop_devices
def test_nothing_stays_mounted_when_the_harness_is_killed(harness):
    (temporary := harness.folder / "temporary").mkdir()
    work = "touch a; if [ -e $here/once ]; then touch $here/again; sleep 600; fi; touch $here/once"
    harness.write("scenario.yaml", f"steps:\n  - shell: {work}\n  - crash\n  - expect: {{file: .}}")
    process = harness.start(
        "sweep", "scenario.yaml", "--fs", "ext4", "--allow-write", ".", env={"TMPDIR": str(temporary)}
    )
    try:
        support.until((harness.folder / "again").exists)
        assert loop_devices_under(temporary)
        assert str(temporary) not in Path("/proc/self/mounts").read_text()
    finally:
        process.kill()
        harness.finish(process)
    support.until(lambda: not loop_devices_under(temporary))
    harness("clean").passes()
    assert not list(temporary.iterdir())


def test_a_real_file_system_needs_root_and_says_so(harness, monkeypatch):
    as_user = [program("unshare"), "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    monkeypatch.setattr(support, "COMMAND", [*as_user, *support.COMMAND])
    save(harness, "ext4", "true", "true").is_unknown("fs ext4 needs root")
    assert not (harness.folder / "ran-on").exists()


@needs_loop_devices
def test_what_ext4_leaves_is_allowed_by_the_model():
    argv = [sys.executable, ROOT / "tests/sweep/real_disks.py", "2", "30", "ext4"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=170, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.returncode == 0, done.stdout + done.stderr


@needs_loop_devices
def test_each_run_on_a_real_disk_has_its_own_new_content(harness):
    harness.run("""
        setup: [{write: a, text: old}]
        steps: [shell: date +%s%N > t; sync t; mv t a, crash, expect: {old_or_new: a}]
        sweep: {fs: ext4}
    """).passes()
