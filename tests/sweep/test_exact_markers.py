"""`wait` with `exact: true`."""

import pytest

COUNTER = "for i in $$(seq 300); do echo $$i >> count; echo step $$i; done; sleep 60"


@pytest.mark.parametrize("terminal", ["true", "false"])
def test_the_kill_comes_at_the_very_write_of_the_marker(any_user, terminal):
    any_user.run(f"""
        app: {{command: [sh, -c, '{COUNTER}'], terminal: {terminal}}}
        steps:
          - repeat: 5
            steps:
              - launch
              - wait: step 2
              - wait: ^step 1$i\\b
                exact: true
              - expect: {{command: tail -1 count, equals: 1$i}}
              - crash
              - expect: {{command: tail -1 count, equals: 1$i}}
    """).passes()


def test_the_app_goes_on_after_an_exact_marker_that_no_crash_follows(harness):
    harness.run(f"""
        app: [sh, -c, 'echo ready; read line; {COUNTER}']
        steps:
          - launch
          - wait: ready
          - run: 'true'
          - send: "\\n"
          - {{wait: {{output: step, count: 3}}, exact: true}}
          - expect: {{command: tail -1 count, equals: 3}}
          - wait: {{file: count, contains: 300}}
    """).passes()


def test_a_marker_that_went_by_earlier_is_not_passed_off_as_exact(harness):
    harness.run(f"""
        app: [sh, -c, '{COUNTER}']
        steps:
          - launch
          - wait: {{file: count, contains: 9}}
          - {{wait: step 3, exact: true}}
          - crash
    """).is_unknown("could not be paused right after it")


def test_only_a_marker_can_be_exact(harness):
    harness.run("app: sh\nsteps: [launch, {wait: {exit: 0}, exact: true}]").is_refused(
        "`exact` goes only with a wait for a line of output"
    )
