"""Which series of memory samples count as a leak, and which stacks are blamed for one."""

import random
from collections import Counter

import pytest

from harness.record.usage import ProcessUsage, Sample
from harness.screen.pages.leaks import largest_allocators
from harness.screen.probe.growth import growth_of

MIB = 1 << 20
SHAPES = {
    "steady leak": (lambda at: 100 + 10 * at, True),
    "leak under garbage": (lambda at: 100 + 10 * at + 20 * (at % 4), True),
    "leak that begins late": (lambda at: 100 + 50 * max(at - 50, 0), True),
    "flat": (lambda at: 100, False),
    "start-up": (lambda at: min(50 + 100 * at, 400), False),
    "a large file is opened": (lambda at: 100 if at < 40 else 900, False),
    "a large file is opened at the end": (lambda at: 100 if at < 59 else 900, False),
    "garbage that is collected": (lambda at: 100 + 20 * (at % 15), False),
    "a leak that was freed": (lambda at: 100 + 10 * at * (at < 45), False),
    "too small": (lambda at: 100 + at / 2, False),
}


def process(shape, dice):
    moments = [step / 4 for step in range(240)]
    samples = [Sample(at, int((shape(at) + dice.uniform(0, 3)) * MIB), 0, 0) for at in moments]
    return ProcessUsage(pid=7, role="renderer", samples=samples)


@pytest.mark.parametrize("name", SHAPES)
def test_only_a_rise_that_goes_on_is_a_leak(name):
    shape, is_leak = SHAPES[name]
    for seed in range(20):
        growth = growth_of(process(shape, random.Random(seed)))
        assert bool(growth and growth.goes_on) == is_leak, seed


def test_the_rate_is_that_of_the_growth_and_not_of_the_whole_watch():
    growth = growth_of(process(SHAPES["leak that begins late"][0], random.Random(1)))
    assert growth.first.at == pytest.approx(50, abs=1)
    assert growth.size / (growth.last.at - growth.first.at) == pytest.approx(50 * MIB, rel=0.02)


def test_what_came_before_the_watch_is_left_out():
    assert growth_of(process(SHAPES["steady leak"][0], random.Random(1)), since=100) is None


def test_a_function_with_many_callers_is_blamed_once_and_a_small_one_is_not():
    stacks = Counter({("parse", "keep (a.js:1:1)", f"caller (a.js:{line}:1)"): 100 + line for line in range(50)})
    stacks["draw (a.js:90:1)",] = 300
    heaviest = ("parse", "keep (a.js:1:1)", "caller (a.js:49:1)")
    assert largest_allocators(stacks, 6000) == [(stacks.total() - 300, heaviest)]
    assert largest_allocators(stacks, 1_000_000) == []
