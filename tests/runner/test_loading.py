"""Mistakes are all found before anything starts, each with its place and a suggestion."""

import random
from textwrap import dedent

import pytest
from support import ROOT

from harness.errors import Misuse
from harness.runner.loading.load import load
from harness.syntax.nodes import Mistakes, show


@pytest.fixture
def read(tmp_path):
    def read(content, **overrides):
        path = tmp_path / "s.yaml"
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return load(path, overrides)

    return read


@pytest.mark.parametrize(
    ("step", "message", "hint"),
    [
        ("lanch", "unknown step 'lanch'", "did you mean 'launch'?"),
        ("wait ready", "unknown step", "a colon and a space after wait"),
        ("file: a", "unknown step 'file'", "under expect or wait"),
        ("{launch: a, wait: b}", "two steps in one", "its own dash"),
        ("{wait: a, timout: 1s}", "wait has no key 'timout'", "did you mean 'timeout'?"),
        ("{wait: a, count: 2}", "wait has no key 'count'", "belongs inside the check"),
        ("{wait: a, timeout: soon}", "'soon' is not a duration", None),
        ("{wait: a, wait: b}", "the key 'wait' is here twice", "remove one"),
        ("wait", "found nothing", None),
        ("wait: (", "bad regex", "put \\ before it"),
        ("wait: div #root", "as a comment", "single quotes"),
        ("wait: !ready", "as a tag", "single quotes"),
        ("wait: [0-9]+", "bad YAML", "quotes"),
        ("wait: Error: foo", "bad YAML", "single quotes"),
        (r'wait: "\d+"', "bad YAML", "single quotes"),
        ("damage: *.tmp", "bad YAML", "single quotes"),
        ("expect: {file: ${data}/a}", "bad YAML", "single quotes"),
        ("expect: {sqlite: db, query: select a, b from t}", "sqlite has no key 'b from t'", "single quotes"),
        ("expect: []", "expected a check, found none", None),
        ("expect: all done", "unknown check", "{output: TEXT}"),
        ("expect: {acked: saved, listed_by: ls}", "needs a group", "parentheses"),
        ("expect: {acked: (x)}", "needs the key 'listed_by'", "prints the stored items"),
        ("expect: {unchanged: a, since: nope}", "no earlier step takes a snapshot", None),
        ("expect: {output: a, from: nobody}", "is called 'nobody'", None),
        ("expect: {file: a, query: 'a[['}", "bad JMESPath", None),
        ("run: echo $dta", "unknown variable $dta", "did you mean $data?"),
        ("run: echo $PATH", "unknown variable $PATH", "$env.PATH"),
        ("run: echo $i", "unknown variable $i", "only inside repeat"),
        ("run: echo $env.SURELY_NOT_SET", "the environment has no SURELY_NOT_SET", "set that variable"),
        ("run: ls | wc", "no shell", "shell step"),
        ('run: echo "a', "cannot split", "as a list"),
        ("{damage: a, how: emty}", "unknown value 'emty'", "did you mean 'empty'?"),
        ("{crash: main, matching: x}", "keep one", None),
        ("{repeat: 0, steps: [launch]}", "would test nothing", None),
        ("wait: $nothing", "would match anything", None),
        ("expect: {file: ~/a, count: 0}", "~ is not expanded", "$home"),
        ("expect: {file: '*.{tmp,part}', count: 0}", "not support alternatives", "one glob for each"),
        ("run: {status: 1}", "status goes beside run", "line it up"),
        (r'send: "\ud83d"', "names no character", None),
        ("sleep: 3s..1s", "ends before it begins", None),
    ],
)
def test_each_mistake_has_a_place_and_a_remedy(read, step, message, hint):
    with pytest.raises(Mistakes) as raised:
        read(f"app: cat\nsteps:\n  - {step}\nvars: {{nothing: ''}}\n")
    assert any(
        each.place.line == 3 and message in each.message and (hint or "") in (each.hint or "")
        for each in raised.value.found
    ), raised.value


def test_all_mistakes_of_all_files_come_at_once_and_nothing_starts(harness):
    harness.write("scenarios/a.yaml", "steps:\n  - run: touch $here/ran\n")
    harness.write("scenarios/b.yml", "app: cat\ntimeot: 3\nsteps:\n  - lanch\n  - expect: {file: a, size: big}\n")
    harness.write("scenarios/c.yaml", "steps:\n  - launch\n")
    places = ["b.yml:2:", "b.yml:4:", "b.yml:5:", "c.yaml:2:"]
    harness("run").is_refused(*places, "4 |   - lanch", "4 mistakes")
    assert not (harness.folder / "scenarios" / "ran").exists()
    assert not (harness.folder / "reports").exists()


def test_the_field_decides_what_a_value_is(read):
    (scenario,) = read("steps:\n  - run: [no, 1.10, 0755, 1:30, null, '']")
    assert scenario.steps[0].settled["run"] == ["no", "1.10", "0755", "1:30", "null", ""]


def test_a_step_may_use_what_an_earlier_one_defines(read):
    (scenario,) = read("""
        steps:
          - run: kill -0 $pid.server $token
          - sleep: ${token}ms
        setup:
          - {start: cat, name: server}
          - wait: {output: '(?P<token>.+)', from: server}
    """)
    assert {spec.form.kind for spec in scenario.foreseen} == {"run", "sleep", "start", "wait", "output"}


def test_an_emoji_may_be_escaped_as_json_does(read):
    (scenario,) = read(r'{"name": "\ud83d\ude00", "steps": ["crash"]}')
    assert scenario.name == "😀"


def test_vars_and_the_matrix_may_use_each_other_in_any_order(read):
    (scenario,) = read("{vars: {a: $b-a, c: c}, matrix: {b: [$c-b]}, steps: [run: echo $a]}")
    assert scenario.steps[0].peek("run", scenario.variables({}, int)) == ["echo", "c-b-a"]
    with pytest.raises(Mistakes, match="a uses b uses a"):
        read("{vars: {a: $b, b: $a}, steps: [crash]}")


CLEAN = """\
name: 数据 survive
app: cat
steps:
  - launch
  - {wait: ready, timeout: 3s}
  - shell: |
      echo one
      echo two
"""


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n  - ", "  \n\n  - ").encode(),
        ("---\n# a comment\n" + CLEAN + "...\n").encode(),
        (CLEAN + "---\n").encode(),
        CLEAN.replace("3s", "3 s").encode(),
        ("x-common: &t {timeout: 3s}\n" + CLEAN.replace("timeout: 3s", "<<: *t")).encode(),
    ],
    ids=["bom", "crlf", "blank lines", "markers", "trailing marker", "spaced unit", "anchor"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, saved):
    def essence(scenario):
        return (
            scenario.name,
            scenario.steps[1].settled["timeout"],
            scenario.steps[2].settled,
            {spec.form.kind for spec in scenario.foreseen},
        )

    assert essence(*read(saved)) == essence(*read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"", "the file is empty"),
        (b"- launch", "a scenario is a mapping"),
        (b"steps:\n\t- launch", "spaces, not tabs"),
        (b"steps: [launch]\n---\nsteps: [launch]", "one scenario"),
        (b"name: \x1b", "U+001B"),
        ("steps:\n  - wait:\u00a0ready".encode(), "a no-break space"),
        ("steps:\n  - wait：ready".encode(), "a full-width colon"),
        (b"timeout: ${port}x\nsteps: [crash]", "only variables from `vars` and `matrix`"),
        (b"#" * (2 << 20), "at most 1.0MiB"),
        (b"steps: " + b"[" * 100_000, "limit of 40 levels"),
        (b"a: &a [*a]", "names no earlier anchor"),
        (
            b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(30)),
            "limit of 50,000 values",
        ),
        (b"steps: [crash]\nmatrix:\n" + b"".join(b"  v%d: [1, 2, 3]\n" % n for n in range(30)), "from 1 to 256"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(Misuse) as raised:
        read(content)
    assert message in str(raised.value)


def test_a_var_picks_or_replaces_rows_of_a_matrix(read):
    text = "matrix: {a: [1, 2], b: [x, y]}\nsteps: [crash]"
    assert [each.name for each in read(text, a="2")] == ["s [a=2, b=x]", "s [a=2, b=y]"]
    assert [each.row for each in read(text, a="9", b="x")] == [{"a": "9", "b": "x"}]


def test_a_mangled_file_loads_or_is_refused_and_never_breaks_the_loader(read):
    rng = random.Random(1)
    original = (ROOT / "scenarios/recorder/kill-during-capture.yaml").read_text()
    refused = 0
    for _ in range(300):
        at = rng.randrange(len(original))
        insertion = rng.choice([*"[]{}:,&*!$#'\"-\n ", "", "${", "<<: ", "? ", "\n  - "])
        try:
            (scenario,) = read((original[:at] + insertion + original[at + rng.randint(0, 12) :]).encode())
            assert show(scenario.keys.node)
        except Mistakes as mistakes:
            assert all(each.place.line for each in mistakes.found)
            refused += 1
    assert 100 < refused < 300
