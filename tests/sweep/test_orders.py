"""Bugs that show only when unsynced changes land out of order. `$safely` is `sync` in each one's sound twin."""

import re

import pytest

PUT = "dd of=db bs=4096 conv=notrunc status=none"
BUGS = {
    "writes to db can land out of order": (
        "truncate -s 8k db",
        f"echo record | {PUT} seek=1; $safely db; echo header | {PUT}; sync db",
        "! grep -q header db || grep -q record db",
        "write db (7 bytes at 4,096), though a later write landed",
    ),
    "log can grow before its data lands, leaving zeros": (
        "touch log",
        "echo record >> log; sync log",
        "[ $safely = sync ] || [ $(tr -dc '\\0' < log | wc -c) = 0 ]",
        "write log (7 bytes at 0), which leaves zeros",
    ),
    "a write to db can land in part, in any order": (
        "truncate -s 1k db; printf 'head%600s tail' > new",
        f"[ $safely != sync ] || {{ echo head | {PUT}; sync db; }}; {PUT} < new; sync db",
        "! grep -q tail db || grep -q head db",
        "part of write db (609 bytes at 0)",
    ),
    "data is relied on before it is synced": (
        "touch intent data a b c index",
        "for f in intent data; do echo 1 > $f; done; $safely data; for f in a b c index; do echo 1 > $f; done",
        "[ ! -s intent ] || [ ! -s index ] || grep -q 1 data",
        "write data (2 bytes at 0)",
    ),
    "a later change of names can land before that of part": (
        "true",
        "touch part; $safely .; touch done; sync .",
        "[ ! -e done ] || [ -e part ]",
        "create part",
    ),
}


@pytest.mark.parametrize("title", BUGS)
def test_it_is_found_and_named_and_its_twin_passes(harness, title):
    setup, work, check, lost = BUGS[title]
    scenario = f"""
        setup:
          - shell: |
              {setup}
        steps:
          - shell: |
              {work}
          - crash
          - shell: |
              {check}
          - expect: {{file: .}}
        sweep: {{faults: power-strict}}
    """
    findings = harness.run(scenario, "--var=safely=true").fails().scenario["sweep"]["findings"]
    assert [(each["title"], each["lost"]) for each in findings] == [(title, [lost])]
    harness.run(scenario, "--var=safely=sync").passes()


def test_a_small_sample_goes_to_the_acknowledgements(harness):
    scenario = r"""
        setup: [write: log]
        steps:
          - shell: |
              for name in a b c d e f; do echo x > $name.new; mv $name.new $name; rm $name; done
              echo 1 >> log; $safely log; echo saved 1
              for name in g h i; do mkdir $name; done
          - crash
          - expect: {acked: '^saved (\d+)', listed_by: cat log}
        sweep: {faults: [kill, power], limit: 4}
    """
    for seed in (1, 2, 3):
        harness.run(scenario, "--var=safely=true", "--seed", seed).fails("acknowledged item lost")
    harness.run(scenario, "--var=safely=sync").is_unknown("it has states of 4 of ")
    outcome = harness.run(scenario, "--var=safely=sync", "--limit=99", command="sweep").passes()
    scope = r"Judged acked in \d+ of \d+ states under kill, power. Not tried: power-strict, disk-full, io-error; "
    assert re.search(scope, outcome.stdout)
