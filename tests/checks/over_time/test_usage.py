"""Sampling, and the `usage` check."""

import json
import math
import random
import runpy

import pytest
from support import FIXTURES

from harness.checks.distribution import MOST_EXACT, Distribution
from harness.process.sampling import activity
from harness.record.downsampling import Downsampled

APP = """
    import os, subprocess, sys, time
    kept = []
    print("ready")
    for line in sys.stdin:
        exec(line)
        print("done")
"""


@pytest.fixture
def after(harness):
    """Has the app run a line of Python after the snapshot `warm`, and goes on with these steps."""
    harness.write("app.py", APP)

    def run(code, *steps, **options):
        head = "app: $python $here/app.py\nsteps:\n- launch\n- wait: ready\n- snapshot: warm\n"
        send = f"- send: |\n    {code}\n- wait: ^done\n"
        return harness.run(head + send + "".join(f"- {step}\n" for step in steps), **options)

    return run


def checks(outcome):
    return [step["verdict"] for step in outcome.scenario["steps"][-1]["steps"]]


@pytest.mark.parametrize("env", [{}, {"CRASH_HARNESS_PORTABLE": "1"}])
def test_each_limit_holds_above_what_was_used_and_fails_below_it(after, env):
    code = "kept += [b'x' * (50 << 20), *(open('/dev/null') for _ in range(30))]; open('f', 'w').write('x' * 4096000)"
    limits = {
        "memory": ("50MiB", "100MiB"),
        "memory_growth": ("45MiB", "55MiB"),
        "open_files": (32, 40),
        "open_files_growth": (29, 30),
        "disk": ("4MB", "4.1MB"),
        "disk_growth": ("4MB", "4.1MB"),
    }
    keys = {name: f"since: warm, {name}" if name.endswith("_growth") else name for name in limits}
    each = [f"{{usage: app, {keys[name]}: {limit}}}" for name, pair in limits.items() for limit in pair]
    outcome = after(code, f"expect: [{', '.join(each)}]", env=env)
    outcome.fails("the app: memory peaked at", "open files grew by 30 since warm", "disk use grew by 3.9MiB")
    assert checks(outcome) == ["fail", "pass"] * len(limits)


def test_a_spike_between_samples_is_a_peak_but_no_growth(after):
    expect = "expect: [{usage: app, memory: 60MiB}, {usage: app, memory_growth: 5MiB, since: warm}]"
    assert checks(after("len(b'x' * (60 << 20))", expect)) == ["fail", "pass"]


@pytest.mark.parametrize("env", [{}, {"CRASH_HARNESS_PORTABLE": "1"}])
def test_a_spike_just_before_the_exit_is_a_peak(after, env):
    code = "subprocess.run([sys.executable, '-Sc', 'b\"x\" * (60 << 20)']); print('done', flush=True); os._exit(0)"
    expect = "expect: [{usage: app, memory: 60MiB}, {usage: app, memory: 100MiB}]"
    assert checks(after(code, "wait: {exit: 0}", expect, env=env)) == ["fail", "pass"]


def test_a_crash_and_a_new_launch_do_not_wipe_out_a_leak(after):
    growth = "expect: {usage: app, memory_growth: 20MiB, since: warm}"
    steps = ["expect: {usage: app, memory: 1GiB}", "crash", "launch", "wait: ready", growth]
    after("kept.append(b'x' * (40 << 20))", *steps).fails("memory grew by")


def test_growth_from_before_the_launch_says_so(after):
    after("pass", "expect: {usage: app, memory_growth: 1MiB}").fails("since start, when it was not running")


def test_a_regex_picks_processes_and_one_that_picks_none_is_unknown(after):
    expect = "expect: [{usage: ^sleep, memory: 5MiB}, {usage: app, memory: 5MiB}, {usage: absent, memory: 1GiB}]"
    outcome = after("kept.append(subprocess.Popen(['sleep', '60']))", expect)
    assert checks(outcome) == ["pass", "fail", "unknown"]


def test_cpu_includes_children_too_brief_to_be_sampled(after):
    code = "while sum(os.times()[2:4]) < 0.3: subprocess.run(['seq', '300000'], stdout=subprocess.DEVNULL)"
    outcome = after(code, "expect: [{usage: app, cpu: 1%}, {usage: app, cpu: 150}]").fails("CPU averaged")
    assert checks(outcome) == ["fail", "pass"]
    seconds = 0
    for process in outcome.scenario["usage"]:
        at = 0
        for moment, _, cpu, _ in process["samples"]:
            seconds, at = seconds + cpu / 100 * max(moment - at, 0.05), moment
    assert seconds >= 0.25


def test_every_run_records_each_process_by_role(harness):
    outcome = harness.run("""
        app: sh -c 'sleep 60 & wait'
        steps:
          - {start: sleep 61, name: helper}
          - launch
          - wait: {processes: 1, matching: ^sleep}
          - sleep: 600ms
    """).passes()
    usage = {each["role"]: each["samples"] for each in outcome.scenario["usage"]}
    assert usage.keys() == {"main", "sleep", "companion helper"}
    assert all(memory > 100_000 and files >= 3 for samples in usage.values() for _, memory, _, files in samples)


def test_thinning_keeps_the_peak_and_an_even_spread():
    series = Downsampled(100, lambda one, other: (one[0], max(one[1], other[1])))
    for moment in range(72_000):
        series.add((moment, 9 if moment == 31_337 else 1))
    assert 50 <= len(series.items) <= 100
    assert [value for _, value in series.items].count(9) == 1
    assert len({later[0] - earlier[0] for earlier, later in zip(series.items, series.items[1:], strict=False)}) == 1


@pytest.mark.parametrize("count", [1, 2, 19, 20, 101, 2 * MOST_EXACT])
def test_percentiles_agree_with_sorting(count):
    chance, distribution = random.Random(count), Distribution()
    values = [chance.lognormvariate(0, 2) - 0.1 for _ in range(count)]
    for moment, value in enumerate(values):
        distribution.add(moment, value)
    exact = {f"p{rank}": sorted(values)[math.ceil(count * rank / 100) - 1] for rank in (50, 95, 99)}
    figures = dict(distribution.figures())
    assert (figures.pop("min"), figures.pop("max")) == (min(values), max(values))
    assert figures == (exact if count <= MOST_EXACT else pytest.approx(exact, rel=5e-4))


def test_a_process_that_always_wants_a_core_is_spinning_however_little_it_gets():
    assert activity([{"R", "S"}] * 10, 0.04).startswith("spinning")
    assert activity([{"R"}, {"S"}] * 5, 0.04) == "idle"
    assert activity([{"R"}, {"T"}], 0.5) == "stopped"


def test_chromiums_processes_are_known_by_role(harness):
    browser = runpy.run_path(str(FIXTURES / "browser.py"))["chromium_command"]("$home/profile", "--headless")
    steps = [
        {"launch": "--remote-debugging-port=0 about:blank"},
        {"wait": {"usage": "--type=renderer", "memory": "5MiB.."}, "timeout": "2m"},
        {"expect": {"usage": "app", "memory": "50MiB..", "open_files": "20.."}},
    ]
    outcome = harness.run(json.dumps({"app": {"command": browser}, "steps": steps})).passes()
    assert {"main", "zygote", "renderer"} <= {each["role"] for each in outcome.scenario["usage"]}
