"""`screen` on an app whose window is its terminal."""

from support import FIXTURES

TUI = f"$python {FIXTURES / 'tui.py'}"


def test_a_full_screen_app_is_green_until_it_is_blank(harness):
    outcome = harness.run(f"""
        matrix: {{bug: [none, borders-only]}}
        app: {TUI} --bug $bug
        steps:
          - launch
          - expect: {{screen: green, text: Notes}}
          - send: '!'
          - wait: {{not: {{on_terminal: '^>$'}}}}
          - expect: {{screen: green, within: 500ms}}
    """).fails("window-blank: the terminal shows no text")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass", "fail"]
    assert "The terminal of the app" in outcome.stdout


def test_what_a_launcher_shows_is_not_the_apps_screen_unless_the_scenario_says_so(harness):
    outcome = harness.run(r"""
        matrix: {told: [no, yes]}
        app: [sh, -c, 'sleep 600 & sleep 600 & printf "\033[?1049hStarting the app\n"; wait']
        steps: [launch, wait: Starting, {expect: {screen: green, terminal: $told, within: 1s}, timeout: 1s}]
    """)
    guessed, told = (each["verdict"] for each in outcome.record["scenarios"])
    assert guessed != "pass"
    assert told == "pass"
