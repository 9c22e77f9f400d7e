"""What is known to survive each fault, on real programs."""

import pytest
from support import FIXTURES, program

FAULTS = ["kill", "power", "power-strict"]
SAVER = f"""
    app: $python -S {FIXTURES}/saver.py $way settings.json
    setup:
      - write: settings.json
        text: '{{"value": 1}}'
    steps:
      - launch: 2
      - wait: {{exit: 0}}
      - crash
      - expect: {{file: settings.json, parses: json}}
      - expect: {{file: settings.json, query: value, equals: 2}}
        if_seen: saved 2
"""
SQLITE = r"""
    app: sqlite3 db
    setup:
      - run: sqlite3 db 'pragma journal_mode=$mode; create table t(id, pad); create index i on t(id)'
    steps:
      - launch:
          - pragma journal_mode=$mode; pragma synchronous=$sync
          - insert into t values(1, zeroblob(3000)); select 'saved 1'
          - insert into t values(2, zeroblob(3000)); select 'saved 2'
      - wait: {exit: 0}
      - crash
      - expect:
          - sqlite: db
          - acked: ^saved (\d+)
            listed_by: sqlite3 db 'select id from t'
"""
REDIS = r"""
    app: redis-server --port 0 --unixsocket $tmp/socket --save '' --appendonly yes --appendfsync $sync
    setup:
      - run: mkdir appendonlydir
    steps:
      - launch
      - wait: (?i)ready to accept
      - shell: for key in a b; do redis-cli -e -s $tmp/socket set $key 1; echo saved $key; done
      - crash
      - launch
      - wait: (?i)ready to accept
      - expect:
          acked: ^saved (\w+)
          listed_by: redis-cli -s $tmp/socket keys *
"""
REPAIR = "- crash\n      - shell: echo y | redis-check-aof --fix appendonlydir/*.manifest"
REPAIRED_REDIS = REDIS.replace("- crash", REPAIR) + "    sweep: {from: '(?i)ready to accept'}\n"
TABLE = [
    (SAVER, "way=in-place", "fail fail fail"),
    (SAVER, "way=rename", "pass fail fail"),
    (SAVER, "way=fsync-rename", "pass pass fail"),
    (SAVER, "way=durable", "pass pass pass"),
    (SQLITE, "mode=delete sync=extra", "pass pass pass"),
    (SQLITE, "mode=delete sync=full", "pass pass fail"),
    (SQLITE, "mode=wal sync=full", "pass pass pass"),
    (SQLITE, "mode=wal sync=normal", "pass fail fail"),
    (SQLITE, "mode=wal sync=off", "pass fail fail"),
    (SQLITE, "mode=delete sync=off", "pass fail fail"),
    (SQLITE, "mode=off sync=full", "fail fail fail"),
    (REDIS, "sync=always", "pass fail fail"),  # it will not start on a log that ends in zeros
    (REPAIRED_REDIS, "sync=always", "pass pass pass"),
    (REPAIRED_REDIS, "sync=no", "pass fail fail"),  # with everysec, it depends on when the second falls
]


@pytest.mark.parametrize(
    ("scenario", "settings", "answers"),
    [pytest.param(*row, id=row[1] + " repaired" * (row[0] is REPAIRED_REDIS)) for row in TABLE],
)
@pytest.mark.thorough
def test_known_answer(harness, scenario, settings, answers):
    """A fault fails if one of its own states does, or one of a milder fault's."""
    program("redis-server" if "redis" in scenario else "sqlite3")
    options = [f"--var={setting}" for setting in settings.split()] + [f"--fault={fault}" for fault in FAULTS]
    outcome = harness.run(scenario, *options, command="sweep")
    outcome.fails(f"[{FAULTS[answers.split().index('fail')]}, ") if "fail" in answers else outcome.passes()
    tried = outcome.scenario["sweep"]["tried"]
    worst = {FAULTS.index(fault) for _, fault, _, verdict, *_ in tried if verdict.lower() != "pass"}
    assert ["fail" if worst and rank >= min(worst) else "pass" for rank in range(3)] == answers.split()
    assert len(tried) > 2
