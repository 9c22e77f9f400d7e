"""Finding stored values again after a migration: nothing lost in a change of format, and each dropped one seen."""

import base64
import csv
import gzip
import io
import itertools
import json
import os
import random
import re
import shutil
import sqlite3
import string
from contextlib import closing
from functools import partial

import pytest
from builds import put

from harness.data.contents import StoredData
from harness.data.experiments import take_away
from harness.data.formats import Item, ItemKind, digest_of
from harness.data.migration import Migration, PreviousData
from harness.data.text import Text
from harness.data.upgrades import UpgradeJudge
from harness.data.wanted import RequiredData
from harness.gate.run.observation import AppObservation
from harness.gate.upgrade.losses import findings_of

NOTES = ["note 1", "note 2", "note 10", 'Tromsø: "rain" & wind', "milk", "call Ann on 2024-05-01"]


def as_sqlite(folder, notes):
    with closing(sqlite3.connect(folder / "notes.db")) as database, database:
        database.execute("create table notes(id integer primary key, text)")
        database.executemany("insert into notes values(?, ?)", enumerate(NOTES))
        database.executemany("delete from notes where text = ?", [(each,) for each in NOTES if each not in notes])


def as_csv(folder, notes):
    csv.writer(text := io.StringIO()).writerows([each] for each in notes)
    put(folder / "notes.csv", text.getvalue())


FORMATS = [
    as_sqlite,
    as_csv,
    lambda folder, notes: put(folder / "notes", "\n".join(notes)),
    lambda folder, notes: put(folder / "n.json", json.dumps({"all": [{"text": n} for n in notes]})),
    lambda folder, notes: put(folder / "n.jsonl.gz", gzip.compress("\n".join(json.dumps([n]) for n in notes).encode())),
    lambda folder, notes: put(folder / "n.xml", "".join(f"<n>{n.replace('&', '&amp;')}</n>" for n in notes)),
]
DAYS = {"v1/days": "Monday: rain\nTuesday: fog\nFriday: sun"}
LOG = {"log": "added Monday: rain\nadded Tuesday: fog\nadded Friday: sun"}
PHOTO = b"\0" + random.Random(1).randbytes(900)
NUMBERS = itertools.count()


@pytest.fixture
def stored(tmp_path):
    def make(content, *notes, **options):
        (home := tmp_path / str(next(NUMBERS)) / "home").mkdir(parents=True)
        if callable(content):
            content(home, *notes)
        else:
            for name, text in content.items():
                put(home / name, text)
        data = StoredData(str(home.parent), **options)
        data.home = home
        return data

    return make


def writes_nothing(home):
    """Stand for a release that makes no data by itself, so that all its data is the user's."""


def seeds(files):
    """Return a release that writes each of these files if it is missing."""
    return lambda home: [put(home / name, text) for name, text in files.items() if not (home / name).exists()]


def judge(old, new, scenario="", shown=((), ()), start_old=writes_nothing, start_new=writes_nothing, first=None):
    def experiment(start, change, makes_data=False):
        root = shutil.copytree(old.home.parent, old.home.parent.with_name(str(next(NUMBERS))))
        change(root)
        try:
            start(root / "home")
        except (OSError, ValueError, sqlite3.Error):
            return None
        return StoredData(str(root))

    migration = Migration(PreviousData(first or old, old), new)
    experiments = [partial(experiment, start) for start in (start_old, start_new)]
    upgrade = UpgradeJudge(migration, *experiments, Text(scenario.splitlines()), Text(shown[1]))
    row, *_ = findings_of(upgrade, migration, *(AppObservation(shown=each) for each in shown))
    return f"{'aside ' * row.advisory}{row.verdict}: {row.evidence}"


def test_between_any_two_formats(stored):
    chance = random.Random(1)
    for before, after in itertools.product(FORMATS, repeat=2):
        old, dropped = stored(before, NOTES), chance.choice(NOTES[:3])
        assert judge(old, stored(after, NOTES)).startswith("pass: found 6 values")
        assert f'lost "{dropped}" of' in judge(old, stored(after, [each for each in NOTES if each != dropped]))


PAIRS = [
    ({"days": "Monday: rain"}, {"days.json": '[{"day": "Monday", "weather": "rain"}]'}, "pass"),
    ({"days": "Monday: rain"}, {"days/Monday": "rain"}, "pass"),
    ({"days": "Monday: rain"}, {"days": ""}, "fail"),
    ({"days": "Monday: rain"}, {"days.bak": "Monday: rain", "days": ""}, "only in $home/days.bak, which is a copy"),
    ({"days": "Monday: rain"}, {"days.bak": "Monday: rain", "n": "[]"}, "only in $home/days.bak, which is a copy"),
    (DAYS | LOG, LOG, "fail: the new build lost .* $home/log has the same words"),
    (DAYS | LOG, {"log.1.gz": gzip.compress(LOG["log"].encode())}, "fail: the new build lost"),
    (DAYS | {"twin": DAYS["v1/days"]}, DAYS, "unknown: .* only a spare copy"),
    (DAYS | {"codes": "0a1b2c3d4e5f60718293"}, DAYS, 'fail: the new build lost "0a1b'),
    (DAYS | {"balance": "4711"}, DAYS, 'unknown: $home/balance had "4711"'),
    ({"photo": PHOTO}, {"photo": PHOTO[:400]}, "fail: the new build lost $home/photo"),
    (DAYS, {"v1/days": "Monday: rain", "dump": PHOTO}, 'fail: the new build lost "Tuesday: fog"'),
    ({"photo": gzip.compress(PHOTO, mtime=0)}, {"photo": gzip.compress(PHOTO, mtime=0)[:400]}, "fail"),
    ({"photo": PHOTO}, {"photo": ""}, "fail: the new build lost $home/photo"),
    ({"photo": PHOTO}, {"photo.gz": gzip.compress(PHOTO)}, "pass"),
    ({"days": "Monday: rain"}, {"days.enc": random.Random(1).randbytes(99)}, "unknown: cannot find"),
    ({"photo": b"\xff\0\1"}, {"photos/1": b"\xff\0\1"}, "pass"),
    ({"photo": b"\xff\0\1"}, {}, "fail: the new build lost $home/photo"),
    ({"a.ini": "theme=dark\nbeta=on"}, {"a.ini": "look=dark"}, 'fail: the new build lost "on"'),
    ({"a.ini": "theme=dark"}, {}, "fail"),
    ({"db": b"\0\1Monday rain\0Tuesday" + bytes(99)}, {"db": b"\0\2"}, "unknown: .* it was rewritten"),
    ({"db": b"\0\1Monday"}, {"db": b"\0\2Monday"}, "^unknown: .* it was rewritten"),
    (DAYS, DAYS | {"v2": "Monday,rain\nTuesday,fog\nFriday,sun"}, "pass"),
    (DAYS, DAYS | {"v2": "Monday,rain\nTuesday,fog"}, 'unknown: "Friday: sun" of $home/v1/days is only where'),
    (DAYS, DAYS | {"new/days": DAYS["v1/days"]}, "pass"),
    (DAYS, DAYS | {"new/days": ""}, "unknown: "),
    ({"photo": PHOTO}, {"photo": b"\0\1"}, "unknown: .* it was rewritten"),
    ({"a.json": '{"Buy milk": false, "size": "x"}'}, {"a.json": '{"size": "x"}'}, 'fail: the new build lost "Buy'),
    ({"v.json": '{"a": {"u": "ann", "p": "x1"}, "b": {"u": "bo", "p": "x2"}}'}, {"v.json": "{}"}, 'lost "ann"'),
    ({"n.json": '["Buy milk\\nand bread"]'}, {"n.toml": 'text = "Buy milk\\nand bread"'}, "pass"),
    ({"n.json": '["Buy milk\\nand bread", "Call Ann"]'}, {"n": "Buy milk\nand bread\nCall Ann"}, "pass"),
    ({"n": "Meet Zoé\nCall Ann".encode("latin-1")}, {"n.json": '["Meet Zoé", "Call Ann"]'}, "pass: found 2"),
    ({"n": "Meet Zoé\nCall Ann".encode("latin-1")}, {"n": "Call Ann"}, 'lost "Meet Zoé"'),
    (DAYS, {"v1/days": "Monday,rain", "v1/days.1": DAYS["v1/days"]}, "only in $home/v1/days.1, which is a copy"),
    (DAYS, {"elsewhere": DAYS["v1/days"]}, "pass"),
    ({"b.csv": "title,read\nDune,true"}, {"b.json": '[{"title": "Dune", "read": 1}]'}, "pass"),
    (DAYS, DAYS | {"latest": "Friday: sun"}, "pass"),
    (DAYS | {"codes": '["4821937465"]'}, DAYS, 'unknown: $home/codes had "4821937465"'),
    (DAYS | {"codes": '["4821937465", "99"]'}, DAYS | {"moved": '["4821937465", "99"]'}, "pass"),
    (DAYS | {"retries": "2"}, DAYS | {"version": "2"}, 'unknown: $home/retries had "2"'),
    (DAYS | {"feeds": '<feed title="Gardens"/>'}, DAYS | {"feeds": ""}, 'unknown: $home/feeds had "Gardens"'),
    (DAYS | {"last": "1700000000"}, DAYS | {"last": "1700000001"}, 'unknown: $home/last had "1700000000"'),
    (DAYS | {"w": '{"balance": 1200}'}, DAYS | {"w": '{"balance": 0}'}, 'unknown: .* under balance, and now has "0"'),
    ({"w": '{"to": "ann", "n": 12}'}, {"v": '{"to": "ann"}'}, 'unknown: $home/w had "12" under n'),
    ({"w": '{"to": "ann", "n": 12}'}, {"v": "to=ann\nn=12.0"}, "pass"),
    ({"w": '{"to": "ann", "n": 12}'}, {"v": "to=ann\nfont=12"}, 'unknown: $home/w had "12" under n'),
    ({"w": '{"to": "ann", "codes": "4821 9938"}'}, {"w": '{"to": "ann", "codes": ""}'}, "unknown: .* under codes"),
    ({"w": "password = Xk9-Qz!R"}, {"w": "password = Xk9-Qz R"}, "unknown: .* under password"),
    ({"w": "password: Xk9"}, {"v": '{"password": "xk9"}'}, "unknown: .* was not seen to keep"),
    ({"c": "name,city\nAnn,Paris"}, {"j": '[{"who": "Ann", "town": "Paris"}]'}, "unknown: .* name the columns"),
    ({"c": "name,city\nAnn,Paris\nBo,Rome"}, {"j": '[{"name": "Ann", "city": "Paris"}]'}, 'fail: .* "Bo,Rome"'),
    ({"x": "<a><to>ann</to><n>12</n></a>"}, {"x": "<a><to>ann</to><n>0</n></a>"}, 'unknown: .* "12" under n'),
    (DAYS | {"x": '<a><f t="Art"/><f t="Law"/></a>'}, DAYS | {"x": '<a><f t="Art"/></a>'}, 'unknown: .* "Law" under t'),
    ({"x": '<?xml version="1.0"?><a xmlns="u:v" n="7">ann</a>'}, {"j": '{"to": "ann", "n": 7}'}, "pass"),
    ({"y": "lock: true"}, {"y": "lock: false"}, "unknown: .* under lock"),
    ({"y": "to=ann\nlock=true"}, {"j": '{"to": "ann", "lock": true}'}, "pass"),
    (DAYS | {"call-ann": ""}, DAYS, "unknown: the empty file or link $home/call-ann is gone"),
    (DAYS | {"a/call-ann": ""}, DAYS | {"b/call-ann": ""}, "pass"),
    (DAYS | {"none": '{"notes": []}'}, DAYS, "pass"),
    ({".cache/a": "some words", "empty": ""}, {"empty": ""}, "aside unknown"),
]


def says(found, expected):
    return re.search(expected.replace("$", r"\$"), found)


@pytest.mark.parametrize(("before", "after", "expected"), PAIRS)
def test_what_counts_as_lost(stored, before, after, expected):
    assert says(found := judge(stored(before), stored(after)), expected), found


def converts(convert):
    """Return a release that replaces the file `old` with the file `new`."""

    def start(home):
        put(home / "new", convert((home / "old").read_bytes()))
        (home / "old").unlink()

    return start


@pytest.mark.parametrize(
    ("old", "convert", "expected"),
    [
        (b"\0\1Monday\0rain", lambda old: old[2:].replace(b"\0", b": "), "unknown: .* may have been converted"),
        (
            "Ada King\nCall Ann\nBuy milk",
            lambda old: old.replace(b" ", b"\n", 1),
            "unknown: .* may have been converted",
        ),
        ("dear diary", base64.b64encode, "unknown: .* may have been converted"),
        ("dear diary", lambda old: b"\0" + os.urandom(40), "unknown: .* cannot be read"),
        ("dear diary", lambda old: base64.b64encode(os.urandom(32)), "unknown: .* cannot be read"),
        ("dear diary", lambda old: PHOTO, 'fail: the new build lost "dear diary"'),
        ("4711", lambda old: b'{"balance": %s}' % old, "pass"),
        ("4711", lambda old: b'{"port": 4711}', "unknown"),
        ("to=ann\nn=12", lambda old: old.replace(b"n=", b"count="), "pass"),
        ("to=ann\nn=12", lambda old: b"to=ann\nfont=12", 'unknown: .* "12" under n'),
    ],
)
def test_a_value_was_converted_only_if_the_new_file_follows_it(stored, old, convert, expected):
    start = converts(convert)
    new = stored(lambda home: [put(home / "old", old), start(home)])
    assert says(found := judge(stored({"old": old}), new, start_new=start), f"^{expected}"), found


SUGGESTIVE = ["old", "backup", "bak", "log", "cache", "tmp", "lock", "config", "settings", "schema", "version", "yaml"]


@pytest.mark.parametrize("seed", range(3))
def test_renaming_every_file_changes_no_verdict(stored, seed):
    chance = random.Random(seed)

    def new_name():
        letters = "".join(chance.choices(string.ascii_lowercase, k=6))
        return chance.choice([f"{{}}-{letters}.json", f"{letters}.{{}}", f"{{}}.{letters}"]).format(
            chance.choice(SUGGESTIVE)
        )

    for before, after, _ in PAIRS:
        # A format names the folder `.cache`, and one migration turns the value "Monday" into a file's name.
        names = {".cache": ".cache", "Monday": "Monday"}
        names = {part: new_name() for path in [*before, *after] for part in path.split("/")} | names
        old, new = (
            {"/".join(map(names.get, path.split("/"))): text for path, text in each.items()} for each in (before, after)
        )
        is_seeded = chance.random() < 0.5
        verdicts = [
            judge(stored(one), stored(other), start_old=seeds(one if is_seeded else {})).partition(":")[0]
            for one, other in [(before, after), (old, new)]
        ]
        assert verdicts[0] == verdicts[1], (before, after, names)


def indexes(home):
    """Stand for a release that makes an index of its days, and a list of codes that is always the same."""
    seeds(DAYS | {"codes": "first code\nsecond code"})(home)
    seeds({"index": (home / "v1/days").read_text().upper().replace(":", " has")})(home)


def checks_its_days(home):
    if (home / "v1/days").read_text() != DAYS["v1/days"]:
        raise ValueError
    indexes(home)


@pytest.mark.parametrize(
    ("gone", "start_old", "expected"),
    [
        (["index"], indexes, 'pass: .* gone, but made from its other data: "MONDAY'),
        (["index"], writes_nothing, 'fail: the new build lost "MONDAY'),
        (["index"], checks_its_days, "unknown: .* could not be settled; .* give --not-data '$home/index'"),
        (["codes"], indexes, 'fail: the new build lost "first code"'),
        (["index", "v1/days"], indexes, "fail"),
    ],
)
def test_a_file_may_go_only_if_the_old_release_makes_it_from_its_other_data(stored, gone, start_old, expected):
    new = stored(lambda home: [indexes(home), *((home / name).unlink() for name in gone)])
    assert says(found := judge(stored(indexes), new, start_old=start_old), f"^{expected}"), found


def test_two_files_that_restore_each_other_may_not_both_lose_an_entry(stored):
    def mirrors(home):
        for one, other in itertools.permutations(("a", "b")):
            if not (home / one).exists():
                shutil.copy(home / other, home / one)

    old, new = (stored({"a": text, "b": text}) for text in ("Buy milk\nCall Ann", "Buy milk"))
    assert judge(old, new, start_old=mirrors).startswith('fail: the new build lost "Call Ann"')


@pytest.mark.parametrize(
    ("sources", "expected"), [("ab", "pass"), ("a", 'fail: the new build lost "Buy milk" of $home/b')]
)
def test_a_new_file_keeps_only_the_data_of_the_files_that_it_is_made_from(stored, sources, expected):
    def merges(home):
        put(home / "all", json.dumps([(home / name).read_text() for name in sources if (home / name).exists()]))

    new = stored({"all": json.dumps(["Buy milk" for _ in sources])})
    assert judge(stored({"a": "Buy milk", "b": "Buy milk"}), new, start_new=merges).startswith(expected)


def test_many_thumbnails_of_binary_files_may_go(stored):
    photos = {f"photos/{number}": PHOTO + bytes([number]) for number in range(9)}

    def shrinks(home):
        seeds({f"small/{path.name}": b"\0" + path.read_bytes()[-9:] for path in home.glob("photos/*")})(home)

    old = stored(lambda home: [seeds(photos)(home), shrinks(home)])
    assert "made from its other data" in judge(old, stored(photos), start_old=shrinks)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("theme=dark\nbeta=on", "look=dark", 'pass: .* set by the app itself: "on"'),
        ('{"theme": "dark"}', '{"theme": "light"}', "pass"),
        ("theme=dark", "", "fail"),
        ("v1.4.2", "v1.5.0", "pass"),
        ("version: v1.4.2\ntheme: dark", "version: v2.0\ntheme: dark", "pass"),
        ("note 1\nnote 2", "note 3\nnote 4", "fail"),
        ("Buy milk\nCall Ann", "Buy milk", "fail"),
    ],
)
def test_a_releases_own_defaults_and_stamps_may_change(stored, before, after, expected):
    old, new = DAYS | {"a": before}, DAYS | {"a": after}
    assert says(found := judge(stored(old), stored(new), start_old=seeds(old), start_new=seeds(new)), expected), found
    assert judge(stored(old), stored(new), start_new=seeds(new)).startswith("fail")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            '{"version": 1, "to": "ann"}',
            '{"version": 2, "to": "ann"}',
            "pass: .* set by the app itself: .* under version",
        ),
        ("1.9.0", "1.10.0", "pass"),
    ],
)
def test_a_value_may_change_only_if_each_release_sets_it_by_itself(stored, before, after, expected):
    old, new = DAYS | {"a": before}, DAYS | {"a": after}
    assert says(found := judge(stored(old), stored(new), start_old=seeds(old), start_new=seeds(new)), expected), found
    assert judge(stored(old), stored(new), start_new=seeds(new)).startswith("unknown")
    assert judge(stored(old), stored(new), start_old=seeds(old)).startswith("unknown")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"limit": 10}', '{"limit": 20}'),
        ('{"limit": 10}', '{"limit": 110}'),
        ('{"balance": 1200}', '{"balance": 0}'),
        ('{"sync": false}', '{"sync": true}'),
        ('{"theme": "dark"}', '{"theme": "light"}'),
    ],
)
def test_a_new_default_may_replace_the_old_one_but_not_what_a_user_chose(stored, before, after):
    def resets(home):
        put(home / "a", after)

    def keeps_choices(home):
        if not (home / "a").exists() or (home / "a").read_text() == before:
            resets(home)

    old, new = DAYS | {"a": before}, DAYS | {"a": after}
    assert not judge(stored(old), stored(new), start_old=seeds(old), start_new=resets).startswith("pass")
    is_told_apart = after not in ('{"limit": 110}', '{"sync": true}')  # There the value that is tried is the new one.
    found = judge(stored(old), stored(new), start_old=seeds(old), start_new=keeps_choices)
    assert found.startswith("pass" if is_told_apart else "unknown")


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("make", [seeds({"app.db": "Buy milk\nCall Ann"}), lambda home: sql(BILLS)(home)])
def test_an_experiment_never_writes_through_a_link(stored, make, link):
    old, users = stored(make), stored(make).home / "app.db"
    content = users.read_bytes()
    (old.home / "app.db").unlink()
    link(users, old.home / "app.db")
    values = [item for item in old.items if item.kind == "entry"]
    for items in (values[:1], old.items):
        take_away(old, items, old.home.parent)
    assert users.read_bytes() == content


def test_a_number_may_get_another_key_in_the_same_file(stored):
    def renames(home):
        put(home / "a", (home / "a").read_text().replace("limit", "most"))

    old, new = (stored(DAYS | {"a": json.dumps({key: 10})}) for key in ("limit", "most"))
    assert judge(old, new, start_new=renames).startswith("pass")
    assert judge(old, new, start_new=lambda home: put(home / "a", '{"most": 10}')).startswith("unknown")


def test_a_number_that_each_start_overwrites_may_change(stored):
    old, new = (stored(DAYS | {"a": f"opened={time}"}) for time in (1700000000, 1700000001))
    assert judge(old, new, start_old=lambda home: put(home / "a", "opened=1700000002")).startswith("pass")


@pytest.mark.parametrize(
    ("euros", "expected"), [("cents", "pass"), ("cents / 100.0", "pass"), ("0", "unknown"), ("random()", "unknown")]
)
def test_a_column_may_go_if_a_new_one_follows_it(stored, euros, expected):
    migrates = sql(f"alter table bills add euros; update bills set euros = {euros}; alter table bills drop cents")
    new = stored(lambda home: [sql(BILLS)(home), migrates(home)])
    assert judge(stored(sql(BILLS)), new, start_new=migrates).startswith(expected)


@pytest.mark.parametrize(
    ("after", "expected"),
    [("a/best", "pass"), ("b/best", "pass"), ("a/other", "unknown: the empty file or link $home/a/best")],
)
def test_a_link_must_stay_or_move(stored, after, expected):
    def links(home, name):
        seeds(DAYS)(home)
        (home / name).parent.mkdir()
        (home / name).symlink_to("../v1/days")

    assert judge(stored(links, "a/best"), stored(links, after)).startswith(expected)


def test_an_interrupted_upgrade_must_keep_each_store_that_has_the_same_words(stored):
    pages, converted = {"localStorage": {"last": "Buy oat milk"}}, {"new": '["Buy oat milk"]'}
    old = stored({"notes": "Buy oat milk"}, pages=pages)
    migration = Migration(PreviousData(old, old), stored(converted, pages=pages))
    required = RequiredData.after(migration, migration)
    assert required.loss_in(migration.now) is None
    assert (loss := required.loss_in(stored(converted, pages={}))).is_proved and "of localStorage" in loss.text
    assert required.loss_in(stored({}, pages=pages)).is_proved


def test_a_number_that_only_the_migration_changes_is_no_stamp(stored):
    old = DAYS | {"a": "the baker gets 4"}
    assert judge(stored(old), stored(DAYS | {"a": "the baker gets 0"}), start_old=seeds(old)).startswith("fail")


def test_a_line_that_the_old_release_writes_unasked_is_in_doubt_only_if_the_scenarios_text_was_kept(stored):
    heading = {"days": "Made by Days, do not edit"}
    old, new = stored({"days": f"{heading['days']}\nMonday: rain"}), stored({"days": "Monday: rain"})
    assert says(judge(old, new, "launch: 'Monday: rain'", start_old=seeds(heading)), "^unknown: .* boilerplate")
    assert judge(old, new, start_old=seeds(heading)).startswith('fail: the new build lost "Made by Days')


def test_a_log_that_has_gone_is_unknown_until_the_user_says_so(stored):
    first, second = (DAYS | {"runs/a": "started well\n" * count} for count in (1, 2))
    assert "as to a log" in judge(stored(second), stored(DAYS), first=stored(first))
    for pattern in ("$home/runs/a", "runs", "a", "r*/"):
        assert judge(stored(second, not_data=[pattern]), stored(DAYS)).startswith("pass")
    assert judge(stored(second, not_data=["uns"]), stored(DAYS)).startswith("fail")


def sql(script):
    def make(folder):
        with closing(sqlite3.connect(folder / "app.db")) as database:
            database.executescript(script)

    return make


BILLS = "create table bills(id integer primary key, payee, cents);"
BILLS += "insert into bills values (1, 'The baker', 250), (2, 'The baker', 300),"
BILLS += "(3, 'City bus', 120);"
SEARCH = "create virtual table search using fts5(payee); insert into search select payee from bills;"
SCAN = f"create table scans(content); insert into scans values (x'{bytes(range(99)).hex()}');"


@pytest.mark.parametrize(
    ("before", "migration", "expected"),
    [
        ("", "alter table bills add paid default 0; update bills set id = id + 7, cents = cents * 1.0", "pass"),
        ("", "delete from bills where id = 2", "unknown: .* no longer has a record with payee: The baker, cents: 300"),
        ("update bills set cents = 1;", "delete from bills where id = 2", "unknown: .*bills had 3 entries, and has 2"),
        ("", "create table paid as select * from bills; drop table bills", "pass"),
        ("", "alter table bills rename to a; create table bills(payee)", "unknown: .* only in $home/app.db:a, which"),
        ("", "update bills set cents = 0", "unknown: .* no longer has a record with payee: The baker, cents: 250"),
        ("", "update bills set payee = iif(id = 3, 'The baker', 'City bus')", "unknown: .* no longer has a record"),
        ("create table sums as select 7 as n;", "drop table sums", "unknown: $home/app.db:sums had 1 entry"),
        ("create table conversions as select 'A video';", "drop table conversions", 'fail: .* "A video"'),
        ("create table note_versions as select 'A draft';", "drop table note_versions", 'fail: .* "A draft"'),
        ("create table schema_migrations as select 'add a table';", "drop table schema_migrations", "fail"),
        ("create table audit as select payee from bills;", "delete from bills", "fail: .*audit has the same words"),
        (SEARCH, "delete from bills", 'fail: the new build lost "The baker", "City bus" of'),
        ("", "update bills set cents = null", "unknown: .* no longer has a record"),
        ("alter table bills add paid default 0;", "update bills set paid = null", "pass"),
        ("alter table bills add paid default 0;", "update bills set paid = 1", "unknown: .* no longer has a record"),
        ("", "update bills set cents = -cents", "unknown: .* no longer has a record"),
        ("", "update bills set payee = lower(payee)", "unknown: .* no longer has a record"),
        ("alter table bills add tip default '2.50';", "update bills set tip = 2.5", "pass"),
        (
            "create table kg as select 61.5;",
            "delete from kg; create table n as select 'other'",
            'unknown: .*kg had "61.5"',
        ),
        ("alter table bills add status default 'Not paid';", "update bills set status = 0", "unknown: .* be codes"),
        (SEARCH, "drop table search", "pass"),
        (SEARCH + "drop table bills;", "pragma user_version = 2", "pass: found 2"),
        (SCAN, "update scans set content = null", "fail: the new build lost a blob"),
        (SCAN, "alter table scans rename to pictures", "pass"),
        (SCAN, "update scans set content = zeroblob(50)", "unknown: cannot find a blob"),
        ("alter table bills add state default 'open';", "alter table bills drop state", "unknown: .* be codes"),
        ("", "alter table bills drop cents", 'unknown: $home/app.db:bills had "120", "250", "300" under cents'),
        ("", "alter table bills add amount default 0; alter table bills drop cents", "unknown: .* under cents"),
        ("alter table bills add phone default 4821937465;", "update bills set phone = 4e9", "unknown: .* under phone"),
    ],
)
def test_a_migration_of_a_database(stored, before, migration, expected):
    found = judge(stored(sql(BILLS + before)), stored(sql(BILLS + before + migration)))
    assert re.match(expected.replace("$", r"\$"), found), found


def test_a_table_may_go_if_the_old_release_makes_it_from_the_others(stored):
    derives = sql("create table if not exists loud as select upper(payee) || ' owed' from bills")
    old = stored(lambda home: [sql(BILLS)(home), derives(home)])
    assert "made from its other data" in judge(old, stored(sql(BILLS)), start_old=derives)


def test_a_binary_file_that_each_start_rewrites_must_stay(stored):
    first, second = (stored({"dump": b"\0" + each, "notes": "Monday: rain"}) for each in (b"1", b"2"))
    assert judge(second, stored({"notes": "Monday: rain"}), first=first) == "fail: the new build lost $home/dump"


def test_a_text_that_each_start_rewrites_may_not_go_unnoticed(stored):
    first, second = (stored(DAYS | {"vault": each}) for each in ("U2FsdGVk", "X1gHkPqa"))
    assert judge(second, stored(DAYS), first=first).startswith("unknown: $home/vault is missing")
    assert judge(second, first, first=first).startswith("pass")


def test_a_large_file_hides_neither_a_small_one_nor_its_own_end(stored, monkeypatch):
    monkeypatch.setattr("harness.data.migration.MOST_ITEMS", 5)
    words = [f"word {number}" for number in range(9)]
    old = stored({"a": "\n".join(words), "wallet": "correct horse"})
    assert judge(old, old).startswith("pass")
    assert judge(old, stored({"a": "\n".join(words)})).startswith('fail: the new build lost "correct horse"')
    assert 'unknown: $home/a had "word 8"' in judge(
        old, stored({"a": "\n".join(words[:-1]), "wallet": "correct horse"})
    )


def test_a_file_whose_name_alone_follows_the_other_data_is_data(stored):
    def start(home):
        seeds({"profile": "my own"})(home)
        seeds({f"{(home / 'profile').read_text()}/codes": "alpha bravo"})(home)

    assert judge(stored(start), stored({"profile": "my own"}), start_old=start).startswith("fail")


@pytest.mark.parametrize(("lines", "expected"), [(slice(9), "unknown: .* converted"), (slice(0), "fail")])
def test_words_that_are_gone_prove_nothing_if_the_new_files_depend_on_them(stored, lines, expected):
    def encodes(home):
        days = (home / "v1/days").read_bytes().splitlines()[lines]
        put(home / "all", "days: " + b"".join(days).hex())
        (home / "v1/days").unlink()

    new = stored(lambda home: [seeds(DAYS)(home), encodes(home)])
    assert says(found := judge(stored(DAYS), new, start_new=encodes), f"^{expected}"), found


def test_a_file_that_each_start_overwrites_is_no_data_and_one_with_a_random_id_is_in_doubt(stored):
    old = stored(DAYS | {"last": "started well"})
    assert judge(old, stored(DAYS), start_old=lambda home: put(home / "last", "started well")).startswith("pass")
    assert "may be a cache" in judge(old, stored(DAYS), start_old=seeds({"last": "started again"}))
    assert judge(old, stored(DAYS), "run: started well", start_old=seeds({"last": "started again"})).startswith("fail")


def test_an_apps_folder_may_have_the_name_of_one_of_chromiums(tmp_path):
    own = ["Network/state", "databases/notes", "users/Default/notes", "Cache/drafts.json"]
    own += ["Local Storage/leveldb/drafts.json", "Service Worker/drafts.json"]
    chromiums = ["Local State", "Network/TransportSecurity", "Cache/Cache_Data/index", "Service Worker/Database/LOCK"]
    chromiums += ["Local Storage/leveldb/CURRENT", "Local Storage/leveldb/000003.log"]
    for name in [*own, *chromiums]:
        put(tmp_path / "home/app" / name, "some words")
    files = {item.place for item in StoredData(str(tmp_path), is_chromium=True).items}
    assert files == {f"home/app/{name}" for name in own}


@pytest.mark.parametrize("store", ["localStorage", "IndexedDB"])
def test_each_store_of_a_page_is_judged_by_itself(stored, store):
    pages = {"localStorage": {"last": "Buy oat milk"}, "IndexedDB": {"jot/notes": [{"text": "Buy oat milk"}]}}
    data = stored({"notes": "Buy oat milk"}, pages=pages)
    assert judge(data, data, shown=(["1: Buy oat milk"], ["Buy oat milk"])).startswith("pass: found 3")
    assert "shows none of it" in judge(data, data, shown=(["My notes", "1: Buy oat milk"], ["My notes"]))
    emptied = stored({"notes": "Buy oat milk"}, pages=pages | {store: {}})
    assert judge(data, emptied).startswith(f'fail: the new build lost "Buy oat milk" of {store}')
    assert "no page of the new build could be asked" in judge(data, stored({"notes": "Buy oat milk"}))


def test_what_is_shown_counts_only_for_data_that_may_be_in_an_unreadable_file(stored):
    shown = ([], DAYS["v1/days"].splitlines())
    assert judge(stored(DAYS), stored({"vault": PHOTO}), shown=shown).startswith("pass")
    assert judge(stored(DAYS), stored({"vault": PHOTO, "v1/days": "Monday: rain"}), shown=shown).startswith("fail")


def test_a_sample_entry_does_not_stand_for_the_users_own(stored):
    data = stored({"days": "Welcome to Days\nMonday: rain\nTuesday: fog\nset"})
    shown = (["Welcome to Days", "Monday: rain", "Tuesday: fog"], ["Welcome to Days"])
    assert judge(data, data, "launch: ['Monday: rain', 'Tuesday: fog']", shown).startswith("fail")
    assert judge(data, data, "", shown).startswith("unknown")
    assert judge(data, data, "run: set", (["the limit is set to 0"], [])).startswith("pass")


def test_data_that_is_on_disk_and_no_longer_shown(stored):
    data = stored({"days": "Monday: rain"})
    assert judge(data, data, shown=(["1. Monday: rain"], ["rain (Monday)"])).startswith("pass")
    assert "the new one shows none of it" in judge(data, data, shown=(["1. Monday: rain"], ["no days yet"]))
    assert judge(data, stored({"days": ""}), shown=(["Monday: rain"], ["Monday: rain"])).startswith("fail")


def test_the_end_of_a_file_too_large_to_parse_counts(stored, monkeypatch):
    for module in ("contents", "formats"):
        monkeypatch.setattr(f"harness.data.{module}.LARGEST_FILE", 100)
    monkeypatch.setattr("harness.data.contents._SAMPLE_BYTES", 10)
    old = stored({"film": PHOTO})
    assert judge(old, stored({"films/first": PHOTO})).startswith("pass")
    assert judge(old, stored({"film": PHOTO[:500]})).startswith("fail: the new build lost $home/film")
    assert judge(old, stored({"film": PHOTO[:-1] + b"?"})).startswith("unknown")
    # Release 0.1 saved the digest of such a file's beginning in its crash states.
    saved = Item("home/film", digest_of(PHOTO[:101]), ItemKind.FILE)
    assert old.find([saved]) == {saved: {"home/film"}}
