"""A failure keeps its id from run to run, and accepting one failure accepts no other."""

import random
import re

import pytest

from harness.errors import Aspect, Failed
from harness.record.known import Known
from harness.runtime.failures import failure

LOST, TWICE = ("lost", "2 of 3 items lost: a, b"), ("once", "listed more than once: c")


def failed(*parts, check="{acked: x}", lead=""):
    return failure(
        Failed(lead + "; ".join(message for _, message in parts), parts=[Aspect(*each) for each in parts]), None, check
    )


def expects(found, *entries):
    return Known([re.compile(each) for each in entries]).marked(found).is_accepted


def test_an_id_follows_the_check_and_its_parts_and_not_their_wording_or_order():
    assert failed(LOST, TWICE).id == failed(TWICE, ("lost", "1 of 9 items lost: z")).id
    assert len({failed(LOST).id, failed(TWICE).id, failed(LOST, TWICE).id, failed(LOST, check="{file: x}").id}) == 4


@pytest.mark.parametrize(
    ("entries", "is_accepted"),
    [(["lost"], False), (["lost", "once"], True), (["lost|once"], True), (["^timed out"], True), (["other"], False)],
)
def test_xfail_must_match_each_part_of_a_failure(entries, is_accepted):
    assert expects(failed(LOST, TWICE, lead="timed out: "), *entries) is is_accepted


def test_short_numbers_in_a_name_count_and_long_ones_do_not():
    one, two, pid, other_pid = (failed((name, "")).id for name in ("a1", "a2", "log-4711", "log-12345"))
    assert one != two and pid == other_pid


def test_only_a_whole_id_names_a_failure():
    found = failed(LOST)
    assert expects(found, found.id)
    assert not expects(found, found.id[:6]) and not expects(failed(LOST, TWICE), found.id)


def test_a_baseline_accepts_a_failure_exactly_if_it_has_all_of_its_parts():
    draw, parts = random.Random(0), [(key, key) for key in "uvwxyz"]
    for _ in range(200):
        earlier, now = (draw.sample(parts, draw.randint(1, 4)) for _ in range(2))
        known = Known(baseline=frozenset(part.id for part in failed(*earlier).parts))
        assert known.marked(failed(*now)).is_accepted is (set(now) <= set(earlier))
