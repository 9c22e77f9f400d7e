"""Databases with their safe settings, and with syncing turned off. `./dev stores` runs these; it needs root."""

from pathlib import Path

import pytest
from support import FIXTURES

CRASHES = "kill power power-strict"
EVERY_FAULT = f"{CRASHES} disk-full io-error"
NAMES_IN_ORDER = "kill power disk-full io-error"
EMBEDDED = rf"""
    setup:
      - run: cc -o $tmp/store {FIXTURES}/stores/%s
      - run: mkdir db
      - run: $tmp/store list
    steps:
      - {{run: $tmp/store write $mode, status: 0..1}}
      - crash
      - expect:
          - command: $tmp/store list
          - {{acked: '^saved (\d+)', listed_by: $tmp/store list}}
"""
SQLITE = r"""
    setup:
      - run: sqlite3 db 'pragma journal_mode=%s; create table t(id, pad); create index i on t(id)'
    steps:
      - run:
          - sqlite3
          - -bail
          - db
          - pragma synchronous=$mode
          - insert into t values(1, randomblob(6000)); select 'saved 1'
          - insert into t values(2, randomblob(6000)); select 'saved 2'
        status: 0..255
      - crash
      - expect:
          - sqlite: db
          - {acked: '^saved (\d+)', listed_by: sqlite3 db 'select id from t'}
"""
POSTGRES = r"""
    timeout: 120s
    app:
      command: $bin/postgres -D db -k $tmp -h '' -c fsync=$mode -c shared_buffers=1MB -c dynamic_shared_memory_type=mmap
      user: nobody
    setup:
      - run: runuser -u nobody -- $bin/initdb -D db --no-sync --wal-segsize=1 --locale=C --auth=trust
      - shell: |
          echo 'create table t(id int primary key, pad text)' |
            runuser -u nobody -- $bin/postgres --single -F -D db postgres
    steps:
      - launch
      - wait: ready to accept
      - shell: |
          for id in 1 2 3; do
            $psql "insert into t values ($id, (select string_agg(md5(n::text), '') from generate_series(1, 200) n))"
            echo saved $id
            [ $id != 2 ] || $psql checkpoint
          done
      - crash
      - launch
      - wait: ready to accept
      - expect: {acked: '^saved (\d+)', listed_by: $psql 'select id from t where length(pad) = 6400'}
      - quit
    sweep: {from: ready to accept, ignore: db/pg_dynshmem, budget: 5m}
""".replace("$psql", "$bin/psql -h $tmp -U nobody -d postgres -XAtqc")
STORES = {
    "sqlite-wal": (SQLITE % "wal", "full", "off", EVERY_FAULT),
    "sqlite-journal": (SQLITE % "delete", "extra", "off", EVERY_FAULT),
    "lmdb": (EMBEDDED % "lmdb.c -llmdb", "sync", "nosync", EVERY_FAULT),
    "lmdb-writemap": (EMBEDDED.replace("$mode", "$mode writemap") % "lmdb.c -llmdb", "sync", "nosync", CRASHES),
    "leveldb": (EMBEDDED % "lsm.c -lleveldb", "sync", "nosync", NAMES_IN_ORDER),
    "rocksdb": (
        EMBEDDED % "lsm.c -DROCKSDB -lrocksdb" + "    sweep: {ignore: db/LOG*}",
        "sync",
        "nosync",
        NAMES_IN_ORDER,
    ),
    "postgres": (POSTGRES, "on", "off", CRASHES),
}


def sweep(harness, scenario, mode, *options):
    if scenario is POSTGRES:
        options += (f"--var=bin={max(Path('/usr/lib/postgresql').glob('*/bin'))}",)
    harness.write("scenario.yaml", scenario)
    outcome = harness.finish(harness.start("sweep", "scenario.yaml", f"--var=mode={mode}", *options), 900)
    print(outcome.stdout, outcome.stderr, flush=True)
    return outcome


@pytest.mark.parametrize("name", STORES)
def test_with_its_safe_settings_it_passes(harness, name):
    scenario, safe, _, faults = STORES[name]
    sweep(harness, scenario, safe, *(f"--fault={fault}" for fault in faults.split())).passes()


@pytest.mark.parametrize(("name", "moment"), [("leveldb", "remove db/MANIFEST-"), ("rocksdb", "rename db/")])
def test_it_changes_its_manifest_with_two_names_and_no_folder_fsync_between(harness, name, moment):
    sweep(harness, STORES[name][0], "sync", "--fault=power-strict").fails(f"[power-strict, after {moment}")


@pytest.mark.parametrize("name", STORES)
def test_with_syncing_off_it_fails_a_power_cut(harness, name):
    scenario, _, unsafe, _ = STORES[name]
    sweep(harness, scenario, unsafe, "--fault=power", "--limit=12").fails("[power, ")
