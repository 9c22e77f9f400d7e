"""Finding stored values again after a migration: nothing lost in a change of format, and each dropped one seen."""

import csv
import gzip
import io
import itertools
import json
import random
import re
import sqlite3
from contextlib import closing

import pytest
from builds import put

from harness.data.contents import StoredData
from harness.gate.run.observation import AppObservation
from harness.gate.upgrade.losses import PreviousData

NOTES = ["note 1", "note 2", "note 10", 'Tromsø: "rain" & wind', "milk", "call Ann on 2024-05-01"]


def as_sqlite(folder, notes):
    with closing(sqlite3.connect(folder / "notes.db")) as database, database:
        database.execute("create table notes(id integer primary key, text)")
        database.executemany("insert into notes values(?, ?)", enumerate(NOTES))
        database.executemany("delete from notes where text = ?", [(each,) for each in NOTES if each not in notes])


def as_csv(folder, notes):
    csv.writer(text := io.StringIO()).writerows([["text"], *([each] for each in notes)])
    put(folder / "notes.csv", text.getvalue())


FORMATS = [
    as_sqlite,
    as_csv,
    lambda folder, notes: put(folder / "notes", "\n".join(notes)),
    lambda folder, notes: put(folder / "n.json", json.dumps({"version": "two", "all": [{"text": n} for n in notes]})),
    lambda folder, notes: put(folder / "n.jsonl.gz", gzip.compress("\n".join(json.dumps([n]) for n in notes).encode())),
    lambda folder, notes: put(folder / "n.xml", "".join(f"<n>{n.replace('&', '&amp;')}</n>" for n in notes)),
]
DAYS = {"v1/days": "Monday: rain\nTuesday: fog\nFriday: sun"}
NUMBERS = itertools.count()


@pytest.fixture
def stored(tmp_path):
    def make(content, *notes):
        (home := tmp_path / str(next(NUMBERS)) / "home").mkdir(parents=True)
        if callable(content):
            content(home, *notes)
        else:
            for name, text in content.items():
                put(home / name, text)
        return StoredData(str(home.parent), is_chromium=False)

    return make


def judge(old, new, scenario="", shown=((), ())):
    row = PreviousData(old, old, AppObservation(shown=shown[0]), scenario, []).judge(
        new, AppObservation(shown=shown[1])
    )
    return f"{'aside ' * row.advisory}{row.verdict}: {row.evidence}"


def test_between_any_two_formats(stored):
    chance = random.Random(1)
    for before, after in itertools.product(FORMATS, repeat=2):
        old, dropped = stored(before, NOTES), chance.choice(NOTES[:3])
        assert judge(old, stored(after, NOTES)).startswith("pass: found 6 values")
        assert f'lost "{dropped}" of' in judge(old, stored(after, [each for each in NOTES if each != dropped]))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"days": "Monday: rain"}, {"days.json": '[{"day": "Monday", "weather": "rain"}]'}, "pass"),
        ({"days": "Monday: rain"}, {"days/Monday": "rain"}, "pass"),
        ({"days": "Monday: rain"}, {"days": ""}, "fail"),
        ({"days": "Monday: rain"}, {"days.bak": "Monday: rain"}, "only $home/days.bak has it"),
        ({"days": "Monday: rain"}, {"days.enc": random.Random(1).randbytes(99)}, "unknown: cannot find"),
        ({"photo": b"\xff\0\1"}, {"photos/1": b"\xff\0\1"}, "pass"),
        ({"photo": b"\xff\0\1"}, {}, "fail: the new build lost $home/photo"),
        ({"a.ini": "theme=dark\nbeta=on"}, {"a.ini": "look=dark"}, 'settings that have gone or changed: "on"'),
        ({"a.ini": "theme=dark"}, {}, "fail"),
        ({"db": b"\0\1Monday rain\0Tuesday" + bytes(99)}, {"db": b"\0\2"}, "unknown: most of the text in $home/db"),
        ({"db": b"\0\1Monday"}, {"db": b"\0\2Monday"}, "aside unknown: rewritten, and not looked into: $home/db"),
        (DAYS, DAYS | {"v2": "Monday,rain\nTuesday,fog\nFriday,sun"}, "pass"),
        (DAYS, DAYS | {"v2": "Monday,rain\nTuesday,fog"}, 'unknown: "Friday: sun" of $home/v1/days is only where'),
        (DAYS, DAYS | {"new/days": ""}, "unknown: "),
        ({"photo": b"\0" + random.Random(1).randbytes(900)}, {"photo": b"\0\1"}, "unknown: $home/photo has shrunk"),
        ({"a.json": '{"Buy milk": false, "size": "x"}'}, {"a.json": '{"size": "x"}'}, 'fail: the new build lost "Buy'),
        ({"v.json": '{"a": {"u": "ann", "p": "x1"}, "b": {"u": "bo", "p": "x2"}}'}, {"v.json": "{}"}, 'lost "ann"'),
        ({"n.json": '["Buy milk\\nand bread"]'}, {"n.toml": 'text = "Buy milk\\nand bread"'}, "pass"),
        ({"n.json": '["Buy milk\\nand bread", "Call Ann"]'}, {"n": "Buy milk\nand bread\nCall Ann"}, "pass"),
        ({"n": "Meet Zoé\nCall Ann".encode("latin-1")}, {"n.json": '["Meet Zoé", "Call Ann"]'}, "pass: found 2"),
        ({"n": "Meet Zoé\nCall Ann".encode("latin-1")}, {"n": "Call Ann"}, 'lost "Meet Zoé"'),
        (DAYS, {"v1/days": "Monday,rain", "v1/days.1": DAYS["v1/days"]}, "only in $home/v1/days.1, which is a copy"),
        (DAYS, {"elsewhere": DAYS["v1/days"]}, "pass"),
        (DAYS | {"last_run": "v1.4.2"}, DAYS | {"last_run": "v1.5.0"}, "pass"),
        ({"n": "Ada King\nCall Ann\nBuy milk"}, {"n": "King\nAda\nCall Ann\nBuy milk"}, "unknown: finds the words"),
        ({"b.csv": "title,read\nDune,true"}, {"b.json": '[{"title": "Dune", "read": 1}]'}, "pass"),
        (DAYS, DAYS | {"latest": "Friday: sun"}, "pass"),
        (
            {"a.log": "started well", "a.pid": "7", ".cache/a": "some words", "version": "first one"},
            {},
            "aside unknown",
        ),
    ],
)
def test_what_counts_as_lost(stored, before, after, expected):
    assert expected in judge(stored(before), stored(after))


def sql(script):
    def make(folder):
        with closing(sqlite3.connect(folder / "app.db")) as database:
            database.executescript(script)

    return make


BILLS = "create table bills(id, payee, cents); insert into bills values (1, 'The baker', 250), (2, 'The baker', 300),"
BILLS += "(3, 'City bus', 120);"
SEARCH = "create virtual table search using fts5(payee); insert into search select payee from bills;"
SCAN = f"create table scans(content); insert into scans values (x'{bytes(range(99)).hex()}');"


@pytest.mark.parametrize(
    ("before", "migration", "expected"),
    [
        ("", "alter table bills add paid default 0; update bills set id = id + 7, cents = cents * 1.0", "pass"),
        ("", "delete from bills where id = 2", "unknown: $home/app.db:bills had 3 entries, and has 2"),
        ("", "create table paid as select * from bills; drop table bills", "pass"),
        ("", "alter table bills rename to bills_old", "fail: .* only $home/app.db:bills_old has it"),
        ("", "update bills set cents = 0", "unknown: .* no longer has a record with payee: The baker, cents: 250"),
        ("", "update bills set payee = iif(id = 3, 'The baker', 'City bus')", "unknown: .* no longer has a record"),
        ("create table sums as select 7 as n;", "drop table sums", "unknown: $home/app.db:sums had 1 entry"),
        ("create table conversions as select 'A video';", "drop table conversions", 'fail: .* "A video"'),
        ("create table note_versions as select 'A draft';", "drop table note_versions", 'fail: .* "A draft"'),
        ("create table schema_migrations as select 'add a table';", "drop table schema_migrations", "pass"),
        (SEARCH, "delete from bills", 'fail: the new build lost "The baker", "City bus" of'),
        ("", "update bills set cents = null", "unknown: .* no longer has a record"),
        ("", "update bills set cents = -cents", "unknown: .* no longer has a record"),
        ("", "update bills set payee = lower(payee)", "unknown: .* no longer has a record"),
        ("alter table bills add tip default '2.50';", "update bills set tip = 2.5", "pass"),
        ("create table kg as select 61.5;", "delete from kg; create table n as select 'other'", "unknown: .*kg had 1"),
        ("create table config as select '2.21 [3c53b6] UTC';", "delete from config", "pass: .* settings that have"),
        ("create table auth_permission as select 'Can add a draft';", "delete from auth_permission", "pass"),
        ("alter table bills add status default 'Not paid';", "update bills set status = 0", "unknown: .* old codes"),
        (SEARCH, "drop table search", "pass"),
        (SEARCH + "drop table bills;", "pragma user_version = 2", "pass: found 2"),
        (SCAN, "update scans set content = null", "fail: the new build lost a blob"),
        (SCAN, "alter table scans rename to pictures", "pass"),
        (SCAN, "update scans set content = zeroblob(50)", "unknown: cannot find a blob"),
        ("alter table bills add state default 'open';", "alter table bills drop state", "unknown: .* old codes"),
    ],
)
def test_a_migration_of_a_database(stored, before, migration, expected):
    found = judge(stored(sql(BILLS + before)), stored(sql(BILLS + before + migration)))
    assert re.match(expected.replace("$", r"\$"), found), found


def test_a_binary_file_that_each_start_rewrites_must_stay(stored):
    first, second = (stored({"dump": b"\0" + each, "notes": "Monday: rain"}) for each in (b"1", b"2"))
    row = PreviousData(first, second, AppObservation(), "", []).judge(
        stored({"notes": "Monday: rain"}), AppObservation()
    )
    assert row.evidence == "the new build lost $home/dump"


def test_an_apps_folder_may_have_the_name_of_one_of_chromiums(tmp_path):
    for name in ("app/Local State", "app/Network/state", "app/databases/notes", "app/users/Default/notes"):
        put(tmp_path / "home" / name, "some words")
    files = {item.file for item in StoredData(str(tmp_path), is_chromium=True).items}
    assert files == {"home/app/databases/notes", "home/app/users/Default/notes"}


def test_what_a_page_showed_of_its_indexed_db(tmp_path):
    put(tmp_path / "home/app/IndexedDB/file__0.indexeddb.leveldb/000003.log", b'\0\1"\x0cBuy oat milk\0')
    data = StoredData(str(tmp_path), is_chromium=True, local_storage={})
    assert judge(data, data, shown=(["My notes", "1: Buy oat milk"], ["Buy oat milk"])).startswith("pass: found 1")
    assert "shows none of it" in judge(data, data, shown=(["My notes", "1: Buy oat milk"], ["My notes"]))


def test_a_sample_entry_does_not_stand_for_the_users_own(stored):
    data = stored({"days": "Welcome to Days\nMonday: rain\nTuesday: fog\nset"})
    shown = (["Welcome to Days", "Monday: rain", "Tuesday: fog"], ["Welcome to Days"])
    assert judge(data, data, "launch: ['Monday: rain', 'Tuesday: fog']", shown).startswith("fail")
    assert judge(data, data, "", shown).startswith("unknown")
    assert judge(data, data, "run: set", (["the limit is set to 0"], [])).startswith("pass")


def test_a_setting_counts_if_the_scenario_made_it(stored):
    old, new = (stored({"a.json": json.dumps({"theme": theme, "font": "serif"})}) for theme in ("dark", "light"))
    assert judge(old, new).startswith("pass")
    assert judge(old, new, "- launch: set theme dark").startswith('fail: the new build lost "dark"')


def test_data_that_is_on_disk_and_no_longer_shown(stored):
    data = stored({"days": "Monday: rain"})
    assert judge(data, data, shown=(["1. Monday: rain"], ["rain (Monday)"])).startswith("pass")
    assert "the new one shows none of it" in judge(data, data, shown=(["1. Monday: rain"], ["no days yet"]))
    assert judge(data, stored({"days": ""}), shown=(["Monday: rain"], ["Monday: rain"])).startswith("fail")
