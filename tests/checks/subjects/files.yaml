- setup:
    - shell: |
        mkdir logs folder; echo started > logs/a.log; echo ERROR > logs/b.log; : > empty; mkfifo pipe
        echo '{"n": 3, "s": "x", "none": [], "no": false, "text": "", "mixed": [1, "a"]}' > j; head -c 9 j > cut
        echo hello > a; echo hello > twin; echo jello > other; echo hello again > longer; ln -s nowhere dangling
        echo '&a [*a]' > endless; printf '{}\n{"a\n' > lines; : > empty.toml; echo 'a = 1' > full.toml
        { head -c 1048574 /dev/zero; echo across; } > big
        printf 'at: 12:30\nlap: 1:02.5\nn: 3\n' > alarm
        mkdir copies; cp a copies/1; cp a copies/2
        "$python" "$here/make_formats.py"
  rows:
    - sound: {file: a, size: 6}
    - sound: {file: a, same_as: twin}
    - sound: {file: 'copies/*', same_as: copies/1}
    - sound: {file: a, sha256: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03}
    - sound: {file: big, contains: across}
    - sound: {file: j, parses: json, size: 1.., query: n, equals: 3}
    - sound: {file: endless, parses: yaml}
    - sound: {file: 'whole.[gjpt]*', parses: image, count: 5}
    - sound: {file: whole.zip, parses: zip}
    - sound: {file: nested.zip, parses: zip}
    - sound: {file: launcher.zip, parses: zip}
    - sound: {file: alarm, parses: yaml, query: "[at == '12:30', lap == '1:02.5', n > `2`]", equals: [true, true, true]}
    - sound: {not: {file: nope}}
    - wrong: {not: {file: a}}
    - wrong: {file: a, count: 2}
    - wrong: {file: a, count: 0}
    - wrong: {file: dangling, count: 0}
    - wrong: {file: a, size: 7..}
    - wrong: {file: a, contains: bye}
    - wrong: {file: a, contains: bye, size: 6}
    - wrong: {file: a, same_as: other}
    - wrong: {file: a, same_as: longer}
    - wrong: {file: other, sha256: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03}
    - wrong: {file: a, equals: bye}
    - wrong: {file: j, query: n, equals: 4}
    - wrong: {file: j, parses: json, query: missing}
    - wrong: {file: j, query: none}
    - wrong: {file: j, query: 'no'}
    - wrong: {file: j, query: text}
    - wrong: {file: cut, parses: json}
    - wrong: {file: cut, parses: xml}
    - wrong: {file: cut, parses: toml}
    - wrong: {file: lines, parses: jsonl}
    - wrong: {file: empty, parses: yaml}
    - wrong: {file: zeroed.zip, parses: zip}
    - {wrong: {file: nested-cut.zip, parses: zip}, says: cut short}
    - {wrong: {file: endless, parses: yaml, equals: 1}, says: '\[\[\['}
    # Under `not`, each of the files must be bad.
    - wrong: {file: 'cut.[gjpt]*', parses: image, count: 5}
    - wrong: {file: 'zeroed.[jp]*', parses: image, count: 2}
    - wrong: {file: 'padded.*', parses: image, count: 4}
    - {broken: {file: logs/*.log, contains: ERROR}, says: a.log lacks}
    - broken: {file: a, contains: bye, size: 7..}
    - broken: {file: a, contains: bye, count: 2}
    - broken: {file: a, contains: bye, same_as: twin}
    - broken: {file: cut, parses: json, contains: bye}
    - {absent: {file: nope}, passes: not, because: existence is the question}
    - {absent: {file: dangling}, passes: not, because: existence is the question}
    - {absent: {file: nope, count: 0}, passes: plain, because: absence was asked for}
    - absent: {file: nope, contains: ERROR}
    - absent: {file: nope, parses: json}
    - {absent: {file: a, same_as: nope}, is: unknown}
    - {absent: {file: a, same_as: a}, says: itself}
    - {absent: {file: 'twi*', same_as: twin}, says: itself}
    - absent: {not: {file: nope, contains: ERROR}}
    - empty: {file: empty, query: n}
    - {empty: {file: empty, parses: jsonl}, says: nothing to parse, is: unknown}
    - empty: {file: empty.toml, parses: toml}
    - {empty: {file: empty, parses: jsonl, size: 0..}, passes: plain, because: the size allows it}
    - {empty: {file: '*.toml', parses: toml}, passes: plain, because: one of the files had something to parse}
    - {empty: {file: empty, contains: ERROR}, passes: not, because: the absence of that text was asked for}
    - empty: {not: {file: empty, query: n}}
    - unreadable: {file: folder, contains: ERROR}
    - unreadable: {file: pipe, size: 0}
    - unreadable: {file: cut, query: errors}
    - unreadable: {file: cut, equals: {n: 4}}
    - unreadable: {file: cut, parses: json, query: errors}
    - {unreadable: {file: j, query: 'mixed[?@ > `0`]'}, says: cannot be worked out, is: fail}
    - {unreadable: {file: endless, parses: yaml, query: to_string(@)}, says: cannot be worked out}
    - unreadable: {not: {file: cut, query: errors}}

- setup:
    - shell: |
        sqlite3 db 'create table t(id); insert into t values (1), (2); create index i on t(id)'
        sqlite3 blob 'create table t(a); insert into t values (randomblob(20000))'
        head -c -1000 blob > short; cat blob blob > padded; : > empty; yes | head -c 8192 > garbage; mkdir folder
        cp blob zeroed; dd if=/dev/zero of=zeroed bs=4096 seek=3 count=1 conv=notrunc
        sqlite3 live 'pragma journal_mode = wal; create table t(a); insert into t values (randomblob(20000))' \
          'pragma wal_checkpoint(truncate); create table u(a)' '.shell cp live logged; cp live-wal logged-wal'
        head -c -1000 logged > short-logged; cp logged-wal short-logged-wal
  rows:
    - sound: {sqlite: db, query: select count(*) from t, equals: 2}
    - sound: {sqlite: padded}
    - sound: {sqlite: logged, query: select count(*) = 0 from u}
    - wrong: {sqlite: db, query: select count(*) from t, equals: 3}
    - wrong: {sqlite: db, query: select id from t, equals: 1}
    - wrong: {sqlite: db, query: 'select id, 7 from t', equals: [1, 2]}
    - {unreadable: {sqlite: db, query: 'select 0; select 0'}, is: unknown}
    - wrong: {sqlite: db, query: select count(*) - count(distinct id) from t}
    - wrong: {sqlite: db, query: select id from t where id = 9}
    - {wrong: {sqlite: short}, says: '1,000 bytes shorter than its header'}
    - {wrong: {sqlite: short-logged}, says: '1,000 bytes shorter than its header'}
    - wrong: {sqlite: zeroed}
    - broken: {sqlite: zeroed, query: select 0}
    - {absent: {sqlite: nope}, says: is missing, passes: not, because: existence is the question}
    - absent: {sqlite: nope, query: select 0}
    - absent: {sqlite: db, query: select count(*) from lost}
    - {empty: {sqlite: empty, query: select 1}, says: no table}
    - {unreadable: {sqlite: garbage}, is: fail, under_not: unknown}
    - unreadable: {sqlite: garbage, query: select count(*) - count(distinct id) from t}
    - unreadable: {sqlite: folder, query: select 0}
    - {unreadable: {sqlite: db, query: selct 0}, is: unknown}
    - {unreadable: {sqlite: db, query: 'with recursive n(i) as (select 1 union all select 1 from n) select i from n'}, says: limit}

- setup:
    - shell: |
        mkdir bare store project calm v1 wide; ln -s ../store project/assets; ln -s v1 current; ln -s ../v1 calm/v
        for name in same edited grown mangled gone store/a project/p v1/kept v1/lost.png v1/kept.png; do echo abc > $name; done
        mkdir quiet; echo abc > quiet/q; ln -sfn ../quiet calm/v; ln -s /bin/sh calm/sh; ln -s . calm/loop
        ln -s grown newest; ln -s same turned; ln -s mangled spoilt
  steps:
    - shell: echo xyz > edited; echo more >> grown; echo xyz more > mangled; rm gone v1/lost.png; echo wiped > store/a
    - shell: ln -sf grown turned
  rows:
    - sound: {unchanged: same, since: start}
    - sound: {unchanged: calm, since: start}
    - sound: {unchanged: grown, since: start, appended: true}
    - sound: {unchanged: newest, since: start, appended: true}
    - wrong: {unchanged: turned, since: start, appended: true}
    - wrong: {unchanged: spoilt, since: start, appended: true}
    - wrong: {unchanged: grown, since: start}
    - wrong: {unchanged: edited, since: start, appended: true}
    - wrong: {unchanged: mangled, since: start, appended: true}
    - wrong: {unchanged: gone, since: start}
    - {wrong: {unchanged: project, since: start}, says: changed store/a}
    - {wrong: {unchanged: current/*.png, since: start}, says: removed v1/lost.png}
    - absent: {unchanged: nope, since: start}
    - empty: {unchanged: bare, since: start}
    - {unreadable: {unchanged: same}, says: no snapshot}
    - {absent: {old_or_new: nope}, says: only after the crash of a sweep}
    - empty: {old_or_new: bare}
    - unreadable: {old_or_new: same}

- setup:
    - shell: |
        : > empty.dmp; yes | head -c 999 > garbage.dmp; mkdir folder.dmp
        "$python" "$here/make_dump.py" > a-whole.dmp
  rows:
    - sound: {minidump: a-whole.dmp, exception: SIGSEGV}
    - wrong: {minidump: a-whole.dmp, exception: SIGABRT}
    - wrong: {minidump: a-whole.dmp, module: libc}
    - unreadable: {minidump: '[ag]*.dmp'}
    - {absent: {minidump: nope.dmp}, passes: not, because: existence is the question}
    - absent: {minidump: nope.dmp, exception: SIGSEGV}
    - empty: {minidump: empty.dmp}
    - unreadable: {minidump: garbage.dmp}
    - unreadable: {minidump: garbage.dmp, module: libc}
