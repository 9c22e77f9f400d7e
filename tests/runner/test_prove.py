"""`--prove`: a scenario must fail when its data is destroyed."""

import pytest
from inprocess import gives

SCENARIO = """
app: [sh, -c, 'test -e draft || { echo text > draft; ln $here/mine hard; ln -s $here/mine soft; }; echo ready; read x']
setup: [{write: old, text: kept}]
steps:
  - launch
  - wait: ready
  - crash
  - launch
  - wait: ready
  - expect: %s
"""
SWEEP = """
setup: [{write: note, text: old}, {write: other, text: kept}]
steps: [shell: echo new > next; mv next note, crash, expect: %s]
"""


@pytest.mark.parametrize(
    ("check", "wanted"),
    [
        ("{file: draft, contains: text}", "pass"),
        (
            "{file: draft}",
            r"unknown: not proved: the scenario also passes with draft.* nothing: .*file: draft \(line 10\)",
        ),
        ("{file: old, contains: kept}", "unknown: not proved: the scenario also passes"),
        ("{file: draft, contains: other}", "fail: draft lacks"),
    ],
)
def test_only_a_scenario_that_notices_the_loss_passes(tmp_path, check, wanted):
    (tmp_path / "mine").write_text("precious")
    gives(wanted, SCENARIO % check, tmp_path, prove=True)
    assert (tmp_path / "mine").read_text() == "precious"


@pytest.mark.parametrize(
    ("steps", "why"),
    [("[write: a, expect: {file: a}]", "has no crash"), ("[launch, crash, expect: {processes: 0}]", "changed no file")],
)
def test_without_data_at_a_crash_nothing_is_proved(tmp_path, steps, why):
    gives(f"unknown: not proved.*{why}", f"app: sleep 600\nsteps: {steps}", tmp_path, prove=True)


def test_a_sweep_is_proved_on_its_final_state(harness):
    harness.run(SWEEP % "{old_or_new: note}", "--prove", command="sweep").passes("with note destroyed")
    blind = harness.run(SWEEP % "{file: other, contains: kept}", "--prove", command="sweep")
    assert "--prove" in blind.is_unknown("these checks noticed nothing: file: other").scenario["reproduce"]


def test_the_real_home_is_refused_before_anything_starts(harness):
    scenario = "{app: {command: touch $here/ran, home: real}, steps: [launch, crash]}"
    harness.run(scenario, "--prove").is_refused("--prove does not work with `home: real`")
    assert not (harness.folder / "ran").exists()


def test_a_second_run_that_goes_wrong_before_the_crash_is_shown(harness):
    harness.write("app.sh", 'if mkdir "$1"; then echo ready; else echo stuck this time; fi; read x')
    outcome = harness.run(
        """
        app: sh $here/app.sh $here/ran
        steps:
          - launch
          - {wait: {on_terminal: ready|stuck}}
          - {expect: {on_terminal: ready}}
          - crash
          - expect: {processes: 0}
        """,
        "--prove",
    ).is_unknown("nothing was destroyed")
    result = outcome.scenario
    assert "expect: {on_terminal: ready}" in result["failures"][0]["source"]
    assert any("│stuck this time" in note for note in result["notes"])
    assert result["last_lines"][-1] == "stuck this time"
    (log,) = [each["path"] for each in result["attachments"] if each["title"] == "--prove: Output"]
    assert "stuck this time" in next(harness.folder.rglob(log)).read_text()


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_a_pass_by_xfail_says_that_it_is_not_proved_and_is_no_skip(harness, command):
    scenario = "xfail: match b\napp: sleep 600\nsteps: [launch, run: touch a, crash, expect: {file: b}]"
    harness.run(scenario, "--prove", "--junit", "x.xml", command=command).passes("--prove: not tried")
    assert "<skipped" not in (harness.folder / "x.xml").read_text()
