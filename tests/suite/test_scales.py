"""`matrix`, and `scales` across its rows."""

import shlex

import pytest

from harness.record.run import Run, ScenarioResult
from harness.record.timing import Measurement
from harness.suite.scales import judge_matrices

SCENARIO = """
    matrix:
      size: [20, 10, 30]
    vars: {limit: 3x, expected: ''}
    xfail: $expected
    steps:
      - run: echo took $size
      - expect: {metric: 'took (\\d+)', name: cost, scales: $limit}
"""


def test_scales_compares_the_highest_row_with_the_lowest_even_across_workers(harness):
    harness.run(SCENARIO).passes("Timeline: scenario")
    outcome = harness.run(SCENARIO, "--var", "limit=2.9x", "--jobs", "2").ends(1)
    outcome.fails("cost does not scale", "at size=10 to 30").ends(1, "scenario.yaml:7", "2 passed, 1 failed")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass", "pass", "fail"]
    grown = outcome.record["scenarios"][2]
    assert [each["line"] for each in grown["failures"]] == [7]
    harness(*shlex.split(grown["reproduce"])[1:]).fails("cost does not scale")


def test_one_row_alone_is_no_comparison(harness):
    harness.run(SCENARIO, "--var", "size=10").is_unknown("`scales` was not judged", "only the row size=10 ran")


def test_xfail_can_expect_scales_to_fail(harness):
    harness.run(SCENARIO, "--var", "limit=2x", "--var", "expected=does not scale").passes("Failed as expected")
    harness.run(SCENARIO, "--var", "limit=2x", "--var", "expected=other").fails("does not scale")
    harness.run(SCENARIO, "--var", "expected=does not scale").fails("it passed, but xfail")


@pytest.mark.parametrize(("stage", "code"), [("cost", 0), ("draw", 1)])
def test_a_secret_in_xfail_does_not_let_it_accept_another_stage(harness, stage, code):
    options = ["--var", "limit=2x", "--var", f"expected={stage} does not scale"]
    harness.run(SCENARIO, *options, env={"PASSWORD": stage}).ends(code, "does not scale")


@pytest.mark.parametrize(
    ("matrix", "options", "rows"),
    [
        ("{a: [1, 2], b: [x, 010]}", [], ["1 x", "1 010", "2 x", "2 010"]),
        ("[{a: 1, b: x}, {a: 2}]", [], ["1 x", "2 default"]),
        ("{a: [1, 2], b: [x, y]}", ["--var", "b=y"], ["1 y", "2 y"]),
        ("{a: [1, 2], b: [x, y]}", ["--var", "a=7"], ["7 x", "7 y"]),
        ("{a: [1, 2], b: [x, y]}", ["--var", "a=7", "--var", "b=y"], ["7 y"]),
        ("[{a: 1, b: x}, {a: 2, b: y}]", ["--var", "a=1", "--var", "b=y"], ["1 y"]),
    ],
)
def test_each_row_runs_with_its_own_values_in_a_new_sandbox(harness, matrix, options, rows):
    outcome = harness.run(
        f"""
        matrix: {matrix}
        vars: {{b: default}}
        steps:
          - shell: mkdir once && echo $a $b >> "$here/rows"
        """,
        *options,
    ).passes()
    assert (harness.folder / "rows").read_text().splitlines() == rows
    assert len({each["name"] for each in outcome.record["scenarios"]}) == len(rows)


def row(history, attempt=1, scales=None, floor=1, **stages):
    measurements = [
        Measurement(kind="latency", title=title, unit="ms", line=line, count=100, p50=p95, p95=p95, p99=p95, max=p95)
        for line, (title, p95) in enumerate(stages.items(), 1)
    ]
    for each in measurements:
        each.scales, each.floor = scales, floor
    return ScenarioResult(name="a", file="a.yaml", row={"history": history}, attempt=attempt, measurements=measurements)


def verdicts(*rows):
    judge_matrices(Run(scenarios=list(rows)))
    return [failure.verdict for each in rows for failure in each.failures]


def test_a_row_without_figures_leaves_scales_unknown_unless_the_others_already_fail():
    assert verdicts(row("1", scales=2, path=5), row("2", scales=2, path=6), row("3")) == ["unknown"]
    assert verdicts(row("1", scales=2, path=5), row("2", scales=2, path=60), row("3")) == ["fail"]


def test_repeats_are_compared_apart_and_noise_under_the_floor_is_no_growth():
    assert verdicts(*(row(name, attempt, 2, path=5 * attempt**2) for name in "12" for attempt in (1, 2))) == []
    assert verdicts(row("1", scales=2, path=0.01), row("2", scales=2, path=0.9)) == []
    assert verdicts(row("1", scales=2, floor=0, path=0), row("2", scales=2, floor=0, path=1)) == ["fail"]


def test_the_stage_named_is_neither_the_whole_path_nor_one_that_hardly_matters():
    run = Run(scenarios=[row("1", path=60, draw=0.1, commit=20), row("2", path=170, draw=9, commit=120)])
    judge_matrices(run)
    (table,) = run.tables
    assert (
        table.finding
        == "The stage that grows most is commit: p95 grows from 20.0ms at history=1 to 120ms at history=2."
    )


@pytest.mark.parametrize(
    ("bounds", "verdict", "says"),
    [
        (None, [], ""),
        ((11, 15), [], ""),
        ((11, 25), ["unknown"], "p95 is 11.0ms at history=large"),
        ((11, None), ["unknown"], "p95 is at least 11.0ms (29 of 30 never ended) at history=large"),
        ((2000, None), ["fail"], "grows from 10.0ms at history=small to at least 2000ms (29 of 30 never ended)"),
        ((None, None), ["fail"], "to infinity (29 of 30 never ended)"),
    ],
)
def test_scales_counts_what_never_ended(bounds, verdict, says):
    small, large = row("small", scales=2, draw=10), row("large", scales=2, draw=10)
    (measured,) = large.measurements
    measured.count, measured.unclosed, measured.p95_bounds = 1, 29, bounds
    assert verdicts(small, large) == verdict
    assert says in "".join(failure.message for failure in large.failures)


def test_lines_and_keys_that_were_never_answered_do_not_scale(harness):
    harness.write("app.sh", 'stty raw -echo; echo ready; while k=$(head -c1); do echo "<$k>" | grep "[$1]"; done')
    outcome = harness.run(r"""
        matrix: {answered: [ab, a]}
        app: sh $here/app.sh $answered
        setup: [launch, wait: ready]
        steps:
          - {run: 'printf "sent a\nsent b\n"'}
          - {type: ab, terminal: true}
          - sleep: 700ms
          - expect:
              - {key_to_paint: , scales: 1.2x, floor: 500ms}
              - {latency: 'sent (?P<id>.)', until: '<(?P<id>.)>', name: lines, scales: 1.2x, floor: 500ms}
    """)
    outcome.fails("key to paint does not scale", "lines does not scale", "(1 of 2 never ended) at answered=a")
