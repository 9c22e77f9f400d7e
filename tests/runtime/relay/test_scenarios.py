"""`relay` and `disrupt` in scenarios."""

import pytest
from support import ROOT

SHIPPED = ROOT / "scenarios/connections"


@pytest.mark.parametrize(
    ("name", "bug", "message", "account"),
    [
        ("lost-event", "trusts-events", "the spinner must end", "dropped 1 message, first: event: completed"),
        ("half-open", "patient-abort", "the abort must not hang", "went silent, at: POST /jobs/1/abort"),
    ],
)
def test_the_fixed_client_passes_and_the_planted_bug_fails(harness, name, bug, message, account):
    assert account in str(harness("run", SHIPPED / f"{name}.yaml").passes().scenario["events"])
    assert account in harness("run", SHIPPED / f"{name}.yaml", "--var", f"bug={bug}").fails(message).stdout


def test_a_disruption_that_never_took_effect_is_unknown_whatever_the_steps_said(harness):
    outcome = harness.run("""
        matrix:
          - {server: $tmp/server, lost: two, times: 1, printed: 0}
          - {server: $tmp/server, lost: three, times: 1, printed: 1}
          - {server: $tmp/server, lost: three, times: 1, printed: 0}
          - {server: $tmp/server, lost: two, times: 2, printed: 0}
          - {server: cat, lost: two, times: 1, printed: 1}
        app: [sh, -c, 'printf "one\\ntwo\\n" | "$$0" | cat', $server]
        steps:
          - {relay: $tmp/server, command: cat}
          - {disrupt: drop, matching: $lost, count: $times}
          - launch
          - wait: {exit: 0}
          - expect: [output: one, {output: two, count: $printed}]
    """)
    rows = outcome.is_unknown().record["scenarios"]
    assert [each["verdict"] for each in rows] == ["pass", *["unknown"] * 4]
    assert [each["failures"][-1]["message"].removeprefix("the disruption ") for each in rows[1:]] == [
        *["never took effect: no message after it matched /three/"] * 2,
        "took effect on only 1 of 2 messages",
        "never took effect: nothing connected to the relay; is the app pointed at it?",
    ]


def test_all_messages_can_be_dropped_and_a_failure_stands_after_fewer_than_were_ordered(harness):
    outcome = harness.run("""
        matrix: [{times: all, printed: 0}, {times: 2, printed: 0}, {times: 5, printed: 1}]
        app: [sh, -c, 'printf "one\\ntwo\\ntwo\\ntwo\\n" | "$tmp/server" | cat']
        steps:
          - {relay: $tmp/server, command: cat}
          - {disrupt: drop, matching: two, count: $times}
          - launch
          - wait: {exit: 0}
          - expect: [output: one, {output: two, count: $printed}]
    """).ends(1, "dropped 3 messages")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass", "fail", "fail"]


def test_mistakes_are_named(harness):
    harness.run("""
        steps:
          - relay: $port
          - {relay: example.org:80, to: $port}
          - {relay: 8000, to: 8000}
          - disrupt: drop
          - disrupt: delay
          - {disrupt: heal, matching: x}
    """).is_refused(
        "needs either `to`", "takes a port of its own", "needs a port of", "needs `matching`", "needs `by`", "goes with"
    )
    harness.run("steps: [{relay: ../../outside, command: cat}]").is_refused("outside the sandbox")
    harness.run("steps: [disrupt: cut]").is_unknown("no relay has been started")


def test_a_check_of_the_relays_own_port_says_which_port_to_check(harness):
    harness.run("""
        steps:
          - {relay: $port.relay, to: $port}
          - expect: {http: 'http://127.0.0.1:$port.relay/'}
    """).is_unknown("belongs to a relay", "check the server's port")
