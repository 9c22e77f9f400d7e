"""`latency`, `metric` and `rate`. Where a figure must be exact, the app prints its own clock."""

import pytest

STAGE = {"latency": r"in (?P<id>\d+) (?P<time>\S+)", "until": r"out (?P<id>\d+) (?P<time>\S+)", "name": "stage"}


def test_percentiles_are_by_nearest_rank_and_each_limit_can_fail(judge):
    text = "".join(f"in {n} 1000\n" for n in range(1, 101)) + "".join(
        f"out {n} {1000 + n}\n" for n in range(100, 0, -1)
    )
    assert judge(
        text,
        STAGE | {"p50": "50ms", "p95": "95ms", "p99": "99ms", "max": "100ms"},
        STAGE | {"p50": "49ms"},
        STAGE | {"p95": "94ms", "p99": "98ms"},
        STAGE | {"max": "101ms.."},
        STAGE | {"min": "1ms"},
        STAGE | {"min": "2ms", "max": "1s"},
    ) == [
        "pass: p50 50.0ms, p95 95.0ms, p99 99.0ms, max 100ms over 100 samples",
        "fail: stage: p50 is 50.0ms over 100 samples",
        "fail: stage: p95 is 95.0ms over 100 samples; stage: p99 is 99.0ms over 100 samples",
        "fail: stage: max is 100ms over 100 samples",
        "pass: min 1.0ms over 100 samples",
        "fail: stage: min is 1.0ms over 100 samples",
    ]


def test_a_batched_closer_closes_every_earlier_id_and_what_is_never_closed_is_not_left_out(judge):
    batched, unbatched, median, unlimited = judge(
        "in 1 0\nin 2 10\nin 3 20\nout 3 30\nin 4 30\nout 5 31\n"
        "in 6 40\nout 6 42\nin 7 50\nout 7 52\nin 8 60\nout 8 62",
        STAGE | {"batched": True, "max": "30ms", "p95": "1s"},
        STAGE | {"max": "1h"},
        STAGE | {"p50": "10ms"},
        STAGE,
    )
    assert batched == "pass: p95 30.0ms, max 30.0ms over 7 samples (too few for p95, so the largest stands in)"
    assert unbatched.startswith("fail: stage: max is past its limit, as 3 openings were never closed: in 1 0 (")
    assert median == "pass: p50 2.0ms over 4 samples; 3 not closed"
    assert unlimited.endswith("3 not closed")


def test_lines_without_ids_pair_in_order(judge):
    check = {"latency": r"ask (?P<time>\d+)", "until": r"answer (?P<time>\d+)"}
    assert judge("answer 0\nask 1\nask 2\nanswer 11\nanswer 22\nanswer 99\n", check) == [
        "pass: p50 10.0ms, max 20.0ms over 2 samples"
    ]


def test_what_cannot_be_measured_is_unknown(judge):
    verdicts = judge(
        "in 1 50\nout 1 40\nsize nan\n",
        {"latency": "absent", "until": "out", "max": "1s"},
        {"latency": "in", "until": "absent", "max": "1s"},
        STAGE,
        {"metric": r"absent (\d+)", "max": 1},
        {"metric": r"size (\S+)", "max": 1},
        {"rate": "absent", "per_second": 1},
        {"not": {"metric": r"absent (\d+)", "max": 1}},
    )
    causes = ["no line matched", "closed any of 1", "runs backwards", "no line", "not a number", "no line", "no line"]
    for verdict, cause in zip(verdicts, causes, strict=True):
        assert verdict.startswith("unknown") and cause in verdict


def test_a_line_that_could_not_be_read_is_not_passed_over_the_second_time(judge):
    check = {"metric": r"size (\S+)", "max": 5}
    assert [each[:7] for each in judge("size 1\nsize big\nsize 9\n", check, check)] == ["unknown", "unknown"]


def test_metric_reads_every_number_and_the_last_line_needs_no_newline(judge):
    check = {"metric": r"n=(\S+)", "name": "n"}
    assert judge("n=-1.5 n=2\nn=3\nn=1000001", check | {"p50": 2}, check | {"max": 1000000}) == [
        "pass: p50 2 over 4 samples",
        "fail: n: max is 1,000,001 over 4 samples",
    ]


def test_the_busiest_second_may_straddle_two(judge):
    text = "".join(f"draw {moment}\n" for moment in [0, 800, 900, 1100, 1200, 1799, 1900, 5000])
    check = {"rate": r"draw (?P<time>\d+)", "name": "draws"}
    assert judge(text, check | {"per_second": 5}, check | {"per_second": 4}, check | {"per_second": "6.."}) == [
        "pass: 5 lines in the busiest second",
        "fail: draws: 5 lines in the busiest second",
        "fail: draws: 5 lines in the busiest second",
    ]


def test_without_a_clock_of_its_own_lines_are_timed_as_they_arrive_and_setup_is_left_out(harness):
    outcome = harness.run("""
        app: sh -c 'echo ask 1; read go; echo answer 1; echo answer 1; read go'
        setup:
          - shell: echo ask 9; echo answer 9
        steps:
          - launch
          - wait: ask
          - sleep: 200ms
          - send: "\\n"
          - wait: {output: answer, count: 2}
          - expect:
              - {latency: 'ask (?P<id>\\d)', until: 'answer (?P<id>\\d)', max: 200ms..}
              - {rate: ask, per_second: 1}
    """).passes()
    latency, rate = outcome.scenario["measurements"]
    assert (latency["count"], latency["unit"], rate["max"]) == (1, "ms", 1)


def test_a_closer_may_overtake_an_opening_from_another_process(harness):
    harness.run("""
        app: sh -c 'echo got 1; read go'
        steps:
          - start: sh -c 'until [ -e go ]; do sleep 0.01; done; echo sent 1'
            name: client
          - launch
          - wait: got
          - write: go
            text: ''
          - wait: {output: sent, from: client}
          - expect: {paired: 'sent (\\d)', closed_by: 'got (\\d)'}
    """).passes()


def test_a_closer_from_before_a_launch_does_not_close_what_that_launch_opens(harness):
    harness.run("""
        app: echo
        steps:
          - launch: got 1
          - wait: {exit: 0}
          - launch: sent 1
          - wait: {exit: 0}
          - expect: {paired: 'sent (\\d)', closed_by: 'got (\\d)'}
    """).fails("never closed: sent 1")


def test_an_opening_that_a_crash_cut_short_is_not_closed_by_the_next_launch(harness):
    harness.run("""
        app: sh -c 'echo in 1 $$0; read go; echo out 1 $$(($$0 + 5)); read go'
        steps:
          - launch: 0
          - wait: in
          - crash
          - launch: 9000000
          - send: "\\n"
          - wait: out
          - expect: {latency: 'in (?P<id>1) (?P<time>.+)', until: 'out (?P<id>1) (?P<time>.+)', max: 1m}
    """).passes("max 5.0ms over 1 sample; 1 not closed")


def test_watch_ends_as_soon_as_an_open_stage_is_overdue(harness):
    harness.run("""
        app: sh -c 'echo ask; read never'
        steps:
          - launch
          - watch: {latency: ask, until: answer, max: 100ms}
            for: 60s
    """).fails("max is past its limit, as 1 opening was never closed: ask")


def test_watch_judges_a_percentile_of_few_samples_only_at_its_end(harness):
    outcome = harness.run("""
        steps:
          - watch: {metric: 'n=(\\d+)', p95: 5}
            steps:
              - run: echo n=9
              - sleep: 120ms
              - shell: yes n=1 | head -40
          - watch: {metric: 'm=(\\d+)', p95: 5}
            steps:
              - run: echo m=9
    """).fails("p95 is 9 over 1 sample")
    assert [step["verdict"] for step in outcome.scenario["steps"]] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("{latency: '(?P<time>1)', until: b}", "the group `time` must be in both"),
        ("{latency: a, until: '(?P<id>1)'}", "`latency` needs one too"),
        ("{latency: a, until: b, scales: 0.5x}", "not a factor of at least 1"),
        ("{metric: '(1)', p95: 5ms}", "is not a number"),
        ("{usage: app}", "usage needs a limit"),
        ("{usage: app, memory_growth: 1MiB, since: warm}", "no earlier step takes a snapshot"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(harness, check, message):
    harness.run(f"steps: [expect: {check}]").is_refused(message)
