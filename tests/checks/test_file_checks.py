"""Each check on files, holding and failing."""

import hashlib

from support import program


def test_file(harness):
    digest = hashlib.sha256(b"hello\n").hexdigest()
    harness.expect(
        "echo hello > a.txt; echo hello > .b.txt; echo jello > c.dat; mkfifo pipe; ln -s nowhere dangling",
        {
            f"{{file: '*.txt', count: 2, size: 1..1KiB, contains: ell, sha256: {digest}, same_as: a.txt}}": "pass",
            "{file: '*.tmp', count: 0}": "pass",
            "{file: a.txt, equals: hello}": "pass",
            "{file: '*.tmp'}": "fail: 0 files match",
            "{file: '*.txt', count: 1}": "fail: 2 files match",
            "{file: a.txt, size: 7..}": "fail: a.txt has 6 bytes",
            "{file: '*.?[ax]t', contains: hello}": "fail: c.dat lacks 'hello'",
            f"{{file: c.dat, sha256: {digest}}}": "fail: c.dat has another SHA-256",
            "{file: c.dat, same_as: a.txt}": "fail: c.dat differs from a.txt",
            "{file: c.dat, same_as: nope}": "unknown: there is no file nope",
            "{file: pipe, contains: x}": "fail: pipe is not a regular file",
            "{file: dangling}": "fail: 0 files",
            "{not: {file: a.txt}}": "fail: file: a.txt holds",
            "{not: {file: nope}}": "pass",
            "{not: {file: c.dat, same_as: nope}}": "unknown",
        },
    )


def test_queries(harness):
    harness.expect(
        """
        printf '\\357\\273\\277{"n": 3, "s": "3", "v": "1.10", "no": false, "l": [1, "a"], "big": 9007199254740993}' > j
        printf '{"n": 1}\\r\\n\\r\\n{"n": 2}\\r\\n' > l; echo 'n = 4' > t
        echo '{on: !Ref x, day: 2024-01-02, ok: true}' > y; echo 'day = 2024-01-02' > day
        """,
        {
            "{file: j, query: n, equals: 3}": "pass",
            "{file: j, query: n, equals: 3.0}": "pass",
            "{file: j, query: n, equals: 1..5}": "pass",
            "{file: j, query: s, equals: 3}": "pass",
            "{file: j, query: v, equals: 1.10}": "pass",
            "{file: j, query: l, equals: [1, a]}": "pass",
            "{file: j, query: no, equals: false}": "pass",
            "{file: j, query: absent, equals: null}": "pass",
            "{file: l, parses: jsonl, query: '[].n', equals: [1, 2]}": "pass",
            "{file: t, parses: toml, equals: {n: 4}}": "pass",
            "{file: y, parses: yaml, equals: {on: x, day: 2024-01-02, ok: true}}": "pass",
            "{file: day, parses: toml, query: day, equals: 2024-01-02}": "pass",
            "{file: day, parses: toml, query: day, equals: 2024-01-03}": 'fail: day in day is "2024-01-02"',
            "{file: j, query: n, equals: '3'}": "fail: n in j is 3",
            "{file: j, query: v, equals: 1.1}": "fail",
            "{file: j, query: no, equals: 0}": "fail",
            "{file: j, query: l, equals: [1]}": "fail",
            "{file: j, query: big, equals: 9007199254740992}": "fail",
            "{file: j, query: absent}": "fail: absent in j is null",
            "{file: t, query: n}": "fail: t is not valid JSON",
        },
    )


def test_every_format_tells_a_whole_file_from_a_cut_one(harness):
    formats = ["json", "jsonl", "yaml", "toml", "xml", "zip", "image"]
    harness.expect(
        """
        echo '{"key": "a long enough value"}' | tee json jsonl > yaml
        echo 'key = "a long enough value"' > toml; echo '<a>a long enough value</a>' > xml
        $python -m zipfile -c zip json
        $python -c 'from PIL import Image; Image.effect_noise((64, 64), 50).save("image", "png")'
        for name in *; do head -c -9 $name > $name.cut; done; touch empty
        """,
        {f"{{file: {name}, parses: {name}}}": "pass" for name in formats}
        | {f"{{file: {name}.cut, parses: {name}}}": f"fail: {name}.cut is not valid {name}" for name in formats}
        | {f"{{file: empty, parses: {name}}}": "fail" for name in ("json", "yaml", "xml", "zip", "image")},
    )


def test_yaml_may_have_a_tab_between_its_words_but_not_as_indentation(harness):
    harness.expect(
        r"""
        printf 'a: 1\t# note\non:\t!Ref x\t\n' > valid; printf 'a:\n\tb: 1\n' > indented
        printf 'a: 1\t# note\na: 2\n' > twice; printf 'a: 1\t# note\nb: [1,' > cut
        """,
        {
            "{file: valid, parses: yaml, equals: {a: 1, on: x}}": "pass",
            "{file: indented, parses: yaml}": "fail: indented is not valid yaml",
            "{file: twice, parses: yaml}": "fail: twice is not valid yaml: the key 'a' is given twice",
            "{file: cut, parses: yaml}": "fail: cut is not valid yaml",
        },
    )


def test_unchanged(harness):
    outcome = harness.run("""
        app: sleep 600
        setup: [shell: 'mkdir d; for f in same edited grown cut gone d/x; do echo abc > $f; done; ln -s edited link']
        steps:
          - launch
          - crash
          - shell: cp -p edited t; echo xyz > edited; touch -r t edited same; echo more >> grown; echo a > cut
          - shell: rm gone; touch d/new
          - expect:
              - {unchanged: same}
              - {unchanged: grown, appended: true}
              - {unchanged: edited}
              - {unchanged: link}
              - {unchanged: grown}
              - {unchanged: cut, appended: true}
              - {unchanged: gone}
              - {unchanged: d}
              - {unchanged: nope}
    """).fails()
    assert [message.rpartition(": ")[2] for message in outcome.messages] == [
        "changed edited",
        "changed link",
        "changed grown",
        "changed cut",
        "removed gone",
        "added d/new",
        "nope matched no file in the sandbox, at crash or now",
    ]


def test_unchanged_looks_into_a_linked_folder(harness):
    harness.run("""
        setup: [shell: mkdir v1; echo a > v1/f; ln -s v1 current]
        steps: [shell: echo b > current/f, expect: {unchanged: current, since: start}]
    """).fails("changed v1/f")


def test_a_snapshot_sees_holes_as_zeros_and_skips_them(harness):
    harness.run("""
        steps:
          - shell: truncate -s 1T huge; truncate -s 1M small; echo end >> huge
          - snapshot: before
          - shell: head -c 1M /dev/zero > small; echo END | dd of=huge bs=1M seek=1M conv=notrunc
          - expect: [{unchanged: small, since: before}, not: {unchanged: huge, since: before}]
    """).passes()


def test_sqlite(harness):
    program("sqlite3")
    harness.expect(
        """
        sqlite3 db "create table t(id, name); create index i on t(name); insert into t values (1, 'a'), (2, 'b')"
        head -c 6000 db > cut; touch empty; echo 'not a database, just some text' > text
        cp db index; printf z | dd of=index bs=1 seek=12287 conv=notrunc
        """,
        {
            "{sqlite: db}": "pass",
            "{sqlite: db, query: select count(*) from t, equals: 2}": "pass",
            "{sqlite: db, query: select id from t, equals: [1, 2]}": "pass",
            "{sqlite: db, query: select * from t, equals: [[1, a], [2, b]]}": "pass",
            "{sqlite: db, query: select * from t where id = 9, equals: []}": "pass",
            "{sqlite: db, query: select id from t, equals: 1}": r"fail: the query on db gave \[1, 2\]",
            "{sqlite: db, query: select count(*) from t where id = 9}": "fail",
            "{sqlite: db, query: select * from lost}": "fail: .*no such table",
            "{sqlite: db, query: selct 1}": "unknown: .*syntax error",
            "{sqlite: nope}": "fail: nope is missing",
            "{sqlite: empty}": "fail: empty is empty",
            "{sqlite: text}": "fail: text is corrupt",
            "{sqlite: cut}": "fail: cut is corrupt",
            "{sqlite: index}": "fail: index is corrupt",
        },
    )


def test_sqlite_reads_the_wal_and_leaves_the_recovery_to_the_app(harness):
    harness.run("""
        app: sqlite3 db
        steps:
          - launch
          - send: "pragma journal_mode=wal; create table t(id); insert into t values (1); select 'sa' || 'ved';\\n"
          - wait: saved
          - expect: &one {sqlite: db, query: select count(*) from t, equals: 1}
          - crash
          - expect: [*one, unchanged: db*, file: db-wal]
    """).passes()
