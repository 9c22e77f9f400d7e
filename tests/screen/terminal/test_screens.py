"""What a terminal shows, and the state that it is left in, with real programs on it."""

import html
import re

import pytest
from support import FIXTURES, ROOT

from harness.runtime.clock import OWN_WORK_LIMIT

TUI = f"$python {FIXTURES / 'tui.py'}"


def verdicts(outcome):
    """Of each row of a matrix."""
    assert "itself broke" not in outcome.stdout, outcome.stdout
    return [
        " ".join([each["verdict"], *(f["message"] for f in each["failures"])]) for each in outcome.record["scenarios"]
    ]


def test_text_counts_only_while_it_can_be_read(harness):
    outcome = harness.run(f"""
        matrix: {{bug: [none, wipes, unseen]}}
        app: {TUI} --bug $bug
        steps:
          - launch
          - wait: {{on_terminal: '^Notes 日本語 (?P<columns>\\d+)x24$'}}
          - send: '!'
          - wait: {{not: {{on_terminal: '^>$'}}}}
          - expect: [output: Notes, on_terminal: 'Notes .* ${{columns}}x']
    """)
    sound, wiped, unseen = verdicts(outcome)
    assert sound == "pass"
    assert wiped == unseen
    assert wiped.startswith("fail the terminal of the app does not show /Notes")
    assert "none; it is blank" in outcome.stdout


def test_the_moment_between_a_clear_and_its_redraw_counts_neither_way(harness):
    harness.write(
        "flickers.py",
        r"""
        import os, time
        for text in [b"\x1b[2J\x1b[H", b"Error"] * 100_000:
            os.write(1, text)
            time.sleep(0.01)
    """,
    )
    outcome = harness.run("""
        app: $python $here/flickers.py
        steps:
          - launch
          - wait: {on_terminal: Error}
          - {watch: {on_terminal: Error}, for: 300ms}
          - {wait: {on_terminal: Error, count: 0}, timeout: 300ms}
    """).fails("shows 1 row matching /Error/")
    assert [step["verdict"] for step in outcome.scenario["steps"]] == ["pass", "pass", "pass", "fail"]


def test_each_mode_that_is_left_behind_is_named(harness):
    left = {
        "raw": "line mode is off",
        "echo": "echo is off",
        "alternate": "it is on the alternate screen",
        "cursor": "the cursor is hidden",
        "mouse": "the mouse is reported",
    }
    outcome = harness.run(f"""
        matrix: {{kept: [nothing, {", ".join(left)}]}}
        app: {TUI} --bug keeps-$kept
        steps: [launch, wait: Notes, send: "\\x04", wait: {{exit: 0}}, expect: terminal_restored]
    """)
    assert verdicts(outcome) == ["pass", *(f"fail the app has not restored its terminal: {e}" for e in left.values())]


def test_a_terminal_is_not_restored_before_the_app_is_done_or_where_echo_cannot_tell(harness):
    outcome = harness.run("""
        matrix: [{seconds: 600, echo: true}, {seconds: 0, echo: false}]
        app: {command: sleep $seconds, echo: $echo}
        steps: [launch, wait: {processes: ..$seconds}, expect: terminal_restored]
    """)
    running, echoless = verdicts(outcome)
    assert running.startswith("unknown the app still runs")
    assert echoless.startswith("unknown cannot tell whether the app restores echo")


def test_an_echo_is_on_the_screen_but_is_not_output(harness):
    harness.run("""
        app: [sh, -c, 'read line; echo "got $${#line}"; exec sleep 600']
        steps:
          - launch
          - send: "hello\\n"
          - wait: '^got 5'
          - expect: [on_terminal: '^hello$', {output: hello, count: 0}]
    """).passes()


def test_queries_are_answered_in_a_scenario_that_never_looks_at_the_screen(harness):
    harness.write(
        "asks.py",
        r"""
        import os, time, tty
        tty.setraw(0)
        os.write(1, b"\r\n\xe6\x97\xa5x\x1b[")
        time.sleep(0.05)
        os.write(1, b"6n\x1b]11;?\x07\x1b[c")
        answers = b""
        while not (answers.endswith(b"c") and b"[?" in answers):
            answers += os.read(0, 1)
        print("heard", answers.replace(b"\x1b", b"E"))
    """,
    )
    harness.run(r"""
        app: $python $here/asks.py
        steps: [launch, wait: 'heard b.E\[2;4RE\]11;rgb:.*E\[\?']
    """).passes()


def test_a_scenario_that_does_not_look_loads_no_emulator(harness):
    outcome = harness.run(
        r"""
        app: printf '\033[?1049h\033[1mbold\n'
        steps: [launch, wait: {exit: 0}, expect: {output: absent}]
        """,
        env={"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "harness.runtime.observers.terminals" in outcome.fails().stderr and "bittty" not in outcome.stderr


def test_a_resize_reaches_the_app_and_the_screen(harness):
    outcome = harness.run(f"""
        matrix: {{bug: [none, ignores-resize]}}
        app: {TUI} --bug $bug
        steps:
          - launch
          - wait: {{on_terminal: 80x24}}
          - resize: 100x10
          - send: k
          - wait: {{on_terminal: '^> k'}}
          - expect: {{on_terminal: '^─{{100}}$'}}
    """)
    assert [each.split()[0] for each in verdicts(outcome)] == ["pass", "fail"]
    assert "(100x10)" in outcome.stdout


def test_a_failure_shows_the_screen_as_text_with_secrets_masked(harness):
    outcome = harness.run(
        r"""
        app:
          command: [printf, 'gone\033[2J\033[H<b>kept</b>\n0123456789abcd%s\n', $env.TOKEN]
          terminal: 20x30
        steps: [launch, wait: {exit: 0}, expect: {on_terminal: gone}]
        """,
        env={"TOKEN": "wrapped-secret"},
    ).fails()
    screen = "│<b>kept</b>         │\n│0123456789abcd******│\n│********            │"
    assert screen in re.sub("(?m)^ +", "", outcome.stdout)
    page = (outcome.run_folder / "report.html").read_text()
    assert html.escape(screen) in re.search(r'<pre class="terminal[^>]*>(.*?)</pre>', page, re.DOTALL)[1]


def test_the_screen_after_a_flood(harness):
    harness.run("""
        app: seq 1000000 1500000
        timeout: 2m
        steps: [launch, wait: {exit: 0}, expect: [on_terminal: ^1500000$, {on_terminal: '^\\d{7}$', count: 23}]]
    """).passes()


NOISY = r"""
    import os, random, sys, tty
    tty.setraw(0)
    sys.stdout.buffer.write(random.Random(0).randbytes(8_000_000).replace(b"\x1b", b"\x1b\x01") + b"\x18")
    print("\x1bc\x1b[3;4H\x1b[6n", end="", flush=True)
    heard = b""
    while b"[3;4R" not in heard:
        heard += os.read(0, 100)
    print("answered", flush=True)
    os.read(0, 1)
"""
"""This app prints noise that takes about 45 s to emulate, and then waits for the answer to a query."""


def test_after_a_flood_a_query_is_answered_and_a_look_keeps_its_deadline(harness):
    harness.write("noisy.py", NOISY)
    outcome = harness.run("""
        app: $python $here/noisy.py
        steps: [launch, wait: answered, {wait: {on_terminal: answered}, timeout: 100ms}]
    """).is_unknown("painted faster than its screen could be followed")
    _, answered, looked = outcome.scenario["steps"]
    assert answered["verdict"] == "pass"
    assert looked["seconds"] < OWN_WORK_LIMIT


def test_key_to_paint_and_paint_rate(harness):
    outcome = harness.run(f"""
        matrix: [{{bug: none, lag: 0}}, {{bug: none, lag: 1200}}, {{bug: storm, lag: 0}}]
        app: {TUI} --bug $bug --lag $lag
        setup: [launch, wait: {{on_terminal: Notes}}]
        steps:
          - send: N
          - wait: {{on_terminal: '> N'}}
          - sleep: 500ms
          - expect: [{{key_to_paint: , max: 1s}}, paint_rate: 5]
    """)
    sound, slow, storm = verdicts(outcome)
    assert sound == "pass"
    assert slow.startswith("fail key to paint: max is") and "paints" not in slow
    assert storm.startswith("fail paints:")


def test_other_paints_do_not_answer_for_a_key(harness):
    """A spinner turns and text scrolls, with that very letter in it, while nothing reads the keys."""
    harness.run(r"""
        app: [sh, -c, 'stty -echo; seq 30; echo the end; while :; do printf "\r|\r/\n"; sleep 0.1; done']
        setup: [launch, wait: the end]
        steps:
          - send: e
          - sleep: 400ms
          - expect: {key_to_paint: , max: 300ms}
    """).fails("no paint for 'e'")


def test_the_systems_echo_does_not_answer_for_a_command(harness):
    harness.run(r"""
        app: [sh, -c, 'echo ready; exec sleep 600']
        steps: [launch, wait: ready, send: "go\n", sleep: 400ms, expect: {key_to_paint: , any_change: true, max: 300ms}]
    """).fails("no paint for 'go")


def test_vim_shows_the_recovered_text(harness):
    harness("run", ROOT / "scenarios/gallery/vim-screen.yaml").passes("日本語 in mid-sent")


@pytest.mark.parametrize(
    ("step", "message"), [("resize: wide", "not a size in columns"), ("expect: {paint_rate: 1000}", "at most 250")]
)
def test_bad_input_is_refused(harness, step, message):
    harness.run(f"app: cat\nsteps: [launch, {step}]").is_refused(message)
