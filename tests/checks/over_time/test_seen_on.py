"""`latency` and `silence` on a terminal's screen, and whose output they read."""

import re

import pytest

from harness.checks.sightings import new_matches


@pytest.mark.parametrize(
    ("pattern", "before", "after", "new"),
    [
        (r"tok-\d", "tok-1", "tok-2", ["tok-2"]),
        (r"tok-\d", "tok-1 |", "tok-1 /", []),
        (r"tok-\d", "tok-1 |", "tok-1 tok-2 /", ["tok-2"]),
        ("tok-", "tok-1", "tok-1,tok-2", ["tok-"]),
        ("tok-", "tok-1,tok-2,tok-3", "tok-2,tok-3,tok-4", ["tok-"]),
        ("tok-", "tok-1,tok-2,working |", "tok-2,tok-3,working /", ["tok-"]),
        ("tok-", "log 1,tok-1,log 2", "tok-1,log 2,log 3", []),
        ("tok-", "log 1,log 2,tok-1 |", "log 2,log 3,tok-1 /", []),
        ("tok-", "a,b,tok-1", "tok-1,a,b", []),
        ("done", "done,a", "done,a,done", ["done"]),
    ],
)
def test_which_matches_are_new(pattern, before, after, new):
    found = new_matches(re.compile(pattern), before.split(","), after.split(","))
    assert [match[0] for match in found.values()] == new


def verdicts(outcome):
    return [step["verdict"] for step in outcome.scenario["steps"][-1]["steps"]]


def test_latency_ends_when_the_text_is_drawn(harness):
    """Only the digit is redrawn. The second one comes late, and the third is drawn and removed in one update."""
    harness.write(
        "app.sh",
        r"""
        stty -echo
        printf 'tok-0'
        read go; printf '\033[1;5H1'
        read go; printf '\033[?2026h\033[1;5H3'; sleep 0.3; printf '\033[1;5H2\033[?2026l'
        read go
        """,
    )
    outcome = harness.run(r"""
        app: sh $here/app.sh
        setup: [launch, wait: {on_terminal: tok-0}]
        steps:
          - {run: echo sent 1, name: provider}
          - press: Enter
          - wait: {on_terminal: tok-1}
          - {run: echo sent 2, name: provider}
          - {run: echo sent 3, name: other}
          - press: Enter
          - wait: {on_terminal: tok-2}
          - expect:
              - &drawn {latency: 'sent (?P<id>\d)', until: 'tok-(?P<id>\d)', seen_on: terminal, from: provider}
              - {<<: *drawn, max: 250ms}
              - {<<: *drawn, from: other}
              - {latency: 'sent (?P<id>\d)', until: 'tok-(?P<id>\d)'}
    """).fails("max is")
    assert verdicts(outcome) == ["pass", "fail", "unknown", "unknown"]
    measured = outcome.scenario["measurements"][0]
    assert (measured["count"], measured["unclosed"]) == (2, 0)


def test_only_a_new_match_ends_a_silence_on_the_screen(harness):
    """All the while, a counter runs, and the whole screen is cleared and drawn again in two writes."""
    harness.write(
        "app.py",
        r"""
        import os, time
        for count in range(1000):
            os.write(1, b"\x1b[2J\x1b[H")
            time.sleep(0.002)
            os.write(1, b"stuck-1 moving-%d" % count)
            time.sleep(0.03)
        """,
    )
    outcome = harness.run(r"""
        app: $python $here/app.py
        setup: [launch, wait: {on_terminal: moving}]
        steps:
          - sleep: 1s
          - expect:
              - {silence: 800ms, seen_on: terminal, matching: 'moving-\d+'}
              - {silence: 800ms, seen_on: terminal}
              - {silence: 800ms, seen_on: terminal, matching: 'stuck-\d+'}
              - {silence: 800ms, matching: 'moving-\d+'}
              - {silence: 800ms, matching: 'stuck-\d+'}
    """).fails(r"the terminal showed no new match of /stuck-\d+/")
    assert verdicts(outcome) == ["pass", "pass", "fail", "unknown", "fail"]


def test_text_that_is_uncovered_is_not_new_but_a_repeated_token_is(harness):
    """Each companion draws a frame every 0.2 s, so text stays hidden for longer than a redraw takes."""
    harness.write(
        "app.py",
        r"""
        import itertools, os, sys, time
        clear = "\x1b[2J\x1b[H"
        frames = {
            "dialog": [clear + "tok-1 tok-2 (%d s)", clear + "Are you sure? (%d s)"],
            "appends": ["tok-1 %d "],
            "alternates": [clear + "tok-1 %d", clear + "tok-2 %d"],
            "restarts": [clear + "%d", " tok-1 %d", " tok-2 %d", " tok-3 %d"],
            "scrolls": ["%d\n" * 20 + "tok-1\n", "%d\n" * 12, "%d\n" * 12],
        }[sys.argv[1]]
        numbers = itertools.count()
        for frame in itertools.cycle(frames):
            os.write(1, (frame % tuple(next(numbers) for _ in range(frame.count("%d")))).encode())
            time.sleep(0.2)
        """,
    )
    names = ["dialog", "appends", "alternates", "restarts", "scrolls"]
    starts = ", ".join(f"{{start: $python $here/app.py {name}, name: {name}}}" for name in names)
    waits = ", ".join(f"{{wait: {{on_terminal: tok, from: {name}}}}}" for name in names)
    checks = ", ".join(rf"{{silence: 1500ms, seen_on: terminal, matching: 'tok-\d', from: {name}}}" for name in names)
    outcome = harness.run(f"setup: [{starts}, {waits}]\nsteps: [sleep: 2s, expect: [{checks}]]")
    assert verdicts(outcome.is_unknown("vanished and came back")) == ["unknown", "pass", "pass", "pass", "pass"]


def test_a_companion_does_not_end_the_apps_silence(harness):
    outcome = harness.run("""
        app: sleep 60
        setup:
          - {start: [sh, -c, 'i=0; while :; do echo beat $$((i+=1)); sleep 0.05; done'], name: provider}
          - launch
        steps:
          - sleep: 1s
          - expect:
              - {silence: 800ms}
              - {silence: 800ms, matching: beat}
              - {silence: 800ms, from: provider}
              - {silence: 800ms, from: provider, matching: beat}
              - {silence: 800ms, from: provider, seen_on: terminal}
    """).fails("nothing was printed")
    assert verdicts(outcome) == ["fail", "fail", "pass", "pass", "pass"]


def test_a_screen_has_no_clock_of_its_own(harness):
    check = "{latency: '(?P<time>.+)', until: '(?P<time>.+)', seen_on: terminal}"
    harness.run(f"app: cat\nsteps: [launch, expect: {check}]").is_refused("no group `time`")
