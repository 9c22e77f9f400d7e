"""More ways to kill an app than `crash`, and more ways to name a profile."""

from harness.process import table


def test_quit_with_a_fatal_signal_spares_a_profile_outside_the_sandbox(harness):
    scenario = """
        app: [sh, -c, 'trap "touch $here/closed; exit" TERM; echo ready; read x', helper, --type=renderer]
        steps: [launch: --user-data-dir=$here/profile, wait: ready, quit: SIGKILL, expect: {processes: 0}]
    """
    harness.run(scenario).is_unknown("nothing was killed")
    assert (harness.folder / "closed").exists()


def test_the_prefetch_switch_of_windows_is_no_part_of_the_profile(monkeypatch):
    monkeypatch.setattr(table, "command_line", lambda pid: "app --type=renderer --user-data-dir=/My App /prefetch:1")
    assert table.chromium_profiles([1]) == {"/My App"}
