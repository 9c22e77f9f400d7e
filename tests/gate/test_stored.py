"""Finding stored values again after a migration: nothing lost in a change of format, and each dropped one seen."""

import csv
import gzip
import io
import itertools
import json
import random
import sqlite3
from contextlib import closing

import pytest
from builds import put

from harness.gate.losses import Baseline
from harness.gate.sight import Sight
from harness.gate.stored import Stored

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
        return Stored(str(home.parent), is_chromium=False)

    return make


def judge(old, new, scenario="", shown=((), ())):
    row = Baseline(old, old, Sight(shown=shown[0]), scenario, []).judge(new, Sight(shown=shown[1]))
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


def test_a_setting_counts_if_the_scenario_made_it(stored):
    old, new = (stored({"a.json": json.dumps({"theme": theme, "font": "serif"})}) for theme in ("dark", "light"))
    assert judge(old, new).startswith("pass")
    assert judge(old, new, "- launch: set theme dark").startswith('fail: the new build lost "dark"')


def test_data_that_is_on_disk_and_no_longer_shown(stored):
    data = stored({"days": "Monday: rain"})
    assert judge(data, data, shown=(["1. Monday: rain"], ["rain (Monday)"])).startswith("pass")
    assert "the new one shows none of it" in judge(data, data, shown=(["1. Monday: rain"], ["no days yet"]))
    assert judge(data, stored({"days": ""}), shown=(["Monday: rain"], ["Monday: rain"])).startswith("fail")
