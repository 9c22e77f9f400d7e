"""Logs that carry ISO 8601 times, and markers that have no newline."""

import pytest

STAGE = {"latency": r"^(?P<time>.+) in$", "until": r"^(?P<time>.+) out$"}


def test_each_form_of_iso_8601_is_read(judge):
    forms = [
        ("2031-03-04T09:00:00.100000Z", "2031-03-04T09:00:00.350000Z"),
        ("2031-03-04T09:00:00.100000001+02:00", "2031-03-04T07:00:00.350000001Z"),
        ("2031-12-31 23:59:59,900", "2032-01-01 00:00:00,150"),
        ("09:00:00", "09:00:00.25"),
    ]
    text = "".join(f"{began} in\n{ended} out\n" for began, ended in forms)
    exact, over, rate = judge(
        text, STAGE | {"min": "250ms", "max": "250ms"}, STAGE | {"max": "249ms"}, {"rate": r"^(?P<time>2031-03\S+)"}
    )
    assert exact == "pass: min 250ms, max 250ms over 4 samples"
    assert over.startswith("fail") and "max is 250ms" in over
    assert rate.startswith("pass")


@pytest.mark.parametrize(
    ("stamp", "why"), [("2031-03-04", "not a number or an ISO 8601 time"), ("2031-03-04T09:00:00Z", "whole seconds")]
)
def test_a_clock_too_coarse_for_the_limit_is_unknown(judge, stamp, why):
    (verdict,) = judge(f"{stamp} in\n{stamp} out\n", STAGE | {"max": "100ms"})
    assert verdict.startswith("unknown") and why in verdict


def test_whole_seconds_at_one_end_are_as_coarse(judge):
    (verdict,) = judge("09:00:00.950 in\n09:00:01 out\n", STAGE | {"max": "100ms"})
    assert verdict.startswith("unknown") and "whole seconds" in verdict


def test_a_marker_with_no_newline_that_came_in_time_is_not_late(harness):
    """An unfinished line is believed only after a rest, which is longer than this limit."""
    harness.run("""
        app: [sh, -c, 'printf Q; touch printed; exec sleep 600']
        steps:
          - launch
          - shell: until test -e printed; do :; done
          - {wait: Q, takes: ..1ms}
    """).passes()
