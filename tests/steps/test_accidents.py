"""Scenarios that could pass without having seen what they claim, each beside its sound twin."""

import itertools
import subprocess
from pathlib import Path

import pytest
from inprocess import gives, run

from harness.syntax.shell import strict

FAILED = "fail: the script exited"


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("! grep -q corrupt log\necho checked", FAILED),
        ("! grep -q fine log\necho checked", "pass"),
        ("for i in 1; do ! cat log | grep -q corrupt; done; true", FAILED),
        ("! gerp -q fine log; true", FAILED),
        ("! command -v gerp; true", "pass"),
        ("echo function [[; ! grep -q corrupt log; true", FAILED),
        ("no-such-program | cat; true", FAILED),
        ("echo | no-such-program | cat", FAILED),
        ('test "$(no-such-program | wc -l)" = 0', FAILED),
        ("sh -c 'kill -KILL $$' | cat", FAILED),
        ("yes | head -1; false | cat; grep fine log | wc -l", "pass"),
        ("false && echo never; ! true || echo handled; no-such-program | grep x || true", "pass"),
        ("if ! true; then false; fi; while no-such-program | grep x; do false; done", "pass"),
        ("set +e; ! true; no-such-program | cat; true", "pass"),
    ],
)
def test_a_failing_command_in_a_script_is_not_swallowed(tmp_path, script, wanted):
    (tmp_path / "log").write_text("corrupt\n")
    lines = script.replace("\n", "\n      ")
    gives(wanted, f"steps:\n  - cwd: $here\n    shell: |\n      {lines}\n", tmp_path)


PIECES = [
    "echo 'a | b' \"! c $(echo d | tr d e)\" \\| | cat",
    "cat <<EOF | tr a b\n! a | a )\nEOF",
    "cat <<-'E F' | cat # it's | a comment\n\t$(\n\tE F",
    "case a in (b|c) ;; a|d) echo x | cat;; *) ! false;; esac",
    "f() { ! false; echo $1 | cat; }; f y | cat",
    "echo $((1 | (2))) ${unset:-a|b} `echo z | cat` 2>&1 | cat >&1",
    "echo 1 |\n  while read n; do echo $n | cat; done | cat",
    "false || echo $? | cat",
    "if false; then :; elif ! false; then echo i | cat; else :; fi",
    "(echo s | cat) | { cat; } >| out; cat < out",
    "x=$(case a in a) echo c | cat;; esac); echo $x \\\n | cat",
    "[ ! -e nope ] && echo '!' | cat & wait",
]


def test_the_guards_change_nothing_else_about_a_script(tmp_path):
    def outcome(script):
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout, done.stderr

    for wrapper, piece in itertools.product(["%s", "for i in 1; do\n%s\ndone | cat", 'echo "$(\n%s\n)"'], PIECES):
        script = wrapper % piece
        assert outcome(strict(script)) == outcome(script) and not outcome(script)[0], script
        assert outcome(strict(f"{script}\n! true\ntrue"))[0] == 1, script


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        ('run: "echo checking\\ntest -s nope\\n"', "refused: .*its next line"),
        ("run: echo checking; test -s nope", "refused: .*what follows the ;"),
        ('run: "test a \\\\\\n  = a\\n"', "pass"),
        ("run: \"sh -c 'true\\ntrue; true'\"", "pass"),
        ("expect: {file: a, count: 0, contains: x}", "refused: .*`contains` would be ignored"),
        ("expect: {file: a, contains: ''}", "refused: .*empty text"),
        ("expect: {sqlite: a, query: ''}", "refused: .*empty text"),
        ("expect: {media: a, duration: 1s..2s, tolerance: 1s}", "refused: .*`tolerance` would be ignored"),
        ("expect: {usage: app, cpu: 5, since: start}", "refused: .*`since` would be ignored"),
        ("expect: {paired: a, closed_by: 'b (.)'}", "refused: .*captures an id"),
        ("{quit: SIGINT, signal: SIGHUP}", "refused: .*keep one"),
        ("write: a, {damage: a, how: garbage}", "unknown: nothing to damage"),
    ],
)
def test_what_would_be_ignored_is_refused(tmp_path, step, wanted):
    gives(wanted, f"steps: [{step}]", tmp_path)


@pytest.mark.parametrize(
    ("owns", "removed", "wanted"),
    [
        ("$manifest.dir", "*", "unknown: owns: .manifest.dir matched no file"),
        ("[recovery/$manifest.dir, typo]", "$$1", "unknown: owns: typo matched no file"),
        ("recovery/$manifest.dir", "*", "fail: recovering recovery/a.json touched"),
        ("links/$manifest.dir", "*", "fail: recovering recovery/a.json touched"),
        ("recovery/$manifest.dir", "$$1", "pass"),
    ],
)
def test_what_a_manifest_owns_must_be_there(tmp_path, owns, removed, wanted):
    scenario = f"""
        app: [sh, -c, 'rm -f recovery/{removed}/1.png "$$0"']
        setup:
          - shell: |
              for id in a b; do
                mkdir -p recovery/$id links/$id; echo $id > recovery/$id/1.png
                ln -s ../../recovery/$id links/$id/frames
                echo '{{"dir": "'$id'"}}' > recovery/$id.json
              done
        steps:
          - each_manifest: recovery/*.json
            owns: {owns}
            steps: [launch: [$manifest, $manifest.dir], wait: {{exit: 0}}]
    """
    gives(wanted, scenario, tmp_path)


@pytest.mark.parametrize(
    ("logs", "wanted"),
    [("[app.log, ap.log]", "unknown: no file ever matched ap.log"), ("app.log", "pass")],
)
def test_a_log_that_was_never_there_shows_no_absence_of_errors(tmp_path, logs, wanted):
    app = f"app: {{command: [sh, -c, echo fine > app.log], logs: {logs}}}"
    gives(wanted, f"{app}\nsteps: [launch, wait: {{exit: 0}}, expect: {{not: {{output: ERROR}}}}]", tmp_path)


@pytest.mark.parametrize(("change", "wanted"), [("echo b > out/f", "unknown: a link leads out"), ("true", "pass")])
def test_a_link_out_of_the_sandbox_hides_no_change(tmp_path, change, wanted):
    (tmp_path / "f").write_text("a")
    steps = f"[sleep: 20ms, shell: {change}, expect: {{unchanged: ., since: start}}]"
    gives(wanted, f"setup: [run: ln -s $here out]\nsteps: {steps}", tmp_path)


@pytest.mark.parametrize(
    ("ending", "then", "wanted"),
    [
        ("kill -SEGV $$$$", "", "fail: the app was killed by SIGSEGV while it quit"),
        ("exit 134", "", "fail: the app exited with status 134 while it quit"),
        ("kill -SEGV $$$$", ", expect: {exit: SIGSEGV}", "pass"),
        ("exit 255", "", "pass"),
    ],
)
def test_an_app_that_crashes_while_it_quits_fails(tmp_path, ending, then, wanted):
    app = f"""app: [sh, -c, 'ulimit -c 0; trap "{ending}" TERM; echo ready; read x']"""
    gives(wanted, f"{app}\nsteps: [launch, wait: ready, quit{then}]", tmp_path)


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("expect: {file: draft}", "unknown: this launch was judged before it had done anything"),
        ("wait: {file: draft}, quit", "unknown: this launch was judged before"),
        ("expect: [processes: 1, {not: {output: ERROR}}, {output: ERROR, count: 0}]", "unknown: this launch"),
        ("expect: [{silence: 1h}, {usage: app, disk: 1GB}, {rate: ready}, {file: draft}]", "unknown: this launch"),
        ("wait: ready, expect: {file: draft}", "pass"),
        ("{watch: {file: draft}, for: 10ms}", "pass"),
    ],
)
def test_a_relaunch_is_not_judged_before_it_has_done_anything(tmp_path, steps, wanted):
    app = "app: [sh, -c, ': > draft; echo ready; read x']"
    gives(wanted, f"{app}\nsteps: [launch, wait: ready, crash, launch, {steps}]", tmp_path)


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("expect: {unchanged: draft, since: start}", "unknown: this launch was judged before"),
        ("expect: {not: {output: ERROR}}, quit", "unknown: this launch was judged before"),
        ("expect: {file: draft}, wait: ready", "pass"),
        ("expect: {processes: 1}", "pass"),
        ("wait: {file: draft}", "pass"),
    ],
)
def test_a_first_launch_is_not_judged_by_traces_that_it_has_yet_to_leave(tmp_path, steps, wanted):
    gives(wanted, f"app: [sh, -c, 'echo ready; read x']\nsetup: [write: draft]\nsteps: [launch, {steps}]", tmp_path)


@pytest.mark.parametrize(
    ("check", "wanted"), [("{file: new}", "pass"), ("{not: {file: lock}}", "pass"), ("{file: old}", "unknown: this")]
)
def test_a_relaunch_that_is_quicker_than_the_first_look_was_awaited(tmp_path, check, wanted):
    """The writes stand for the app's: they give it no time, and are sure to come before the look."""
    quick = "write: new, {damage: lock, how: delete}"
    steps = f"[write: old, write: lock, launch, crash, launch, {quick}, wait: {check}]"
    gives(wanted, f"app: sleep 600\nsteps: {steps}", tmp_path)


@pytest.mark.parametrize(("any_", "verdict"), [("false", "unknown"), ("true", "pass")])
def test_damage_names_a_glob_that_matched_nothing(tmp_path, any_, verdict):
    result = run(f"steps: [{{write: a, text: x}}, {{damage: [a, typo], how: empty, any: {any_}}}]", tmp_path)
    assert (result.steps[-1].detail, result.verdict) == ("a; nothing matches typo", verdict)


@pytest.mark.parametrize(
    ("make", "wanted"),
    [
        ("ln -sf nowhere b", "unknown: nothing to damage: b matched no file"),
        ("mkdir -p b", "unknown: nothing to damage: b matched no file"),
        ("test $i = 2 || echo x > b", "pass"),
    ],
)
def test_each_glob_of_damage_must_find_content_at_least_once(tmp_path, make, wanted):
    steps = f"[{{write: a, text: x}}, shell: {make}, {{damage: [a, b], how: empty}}]"
    gives(wanted, f"steps: [{{repeat: 2, steps: {steps}}}]", tmp_path)


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (b'{"n": NaN}', "fail: the manifest .* is not valid JSON"),
        (b'{"n": "\xe9t\xe9"}', "unknown: the manifest .* is not UTF-8"),
        (b'{"n": %s}' % (b"7" * 5000), "unknown: our parser cannot tell"),
        (b'\xef\xbb\xbf{"n": 1}', "pass"),
    ],
    ids=["nan", "latin", "long", "bom"],
)
def test_a_manifest_is_parsed_as_any_other_json(tmp_path, content, wanted):
    (tmp_path / "m").write_bytes(content)
    gives(wanted, "steps: [copy: $here/m, {each_manifest: m, steps: [run: rm m]}]", tmp_path)


@pytest.mark.parametrize(
    ("watch", "wanted"),
    [
        ("{file: kept}, steps: [expect: {command: [sh, -c, rm kept; sleep 600]}]", "fail: 0 files match kept"),
        ("{file: kept}, steps: [expect: {http: 'http://127.0.0.1:$port/slow'}]", "fail: 0 files match kept"),
        ("[file: kept, command: [sh, -c, rm kept; sleep 600]], for: 1ms", "fail: 0 files match kept"),
        ("{command: test -e kept}, steps: [expect: {command: [sh, -c, sleep 0.2; echo a], equals: a}]", "pass"),
    ],
)
def test_a_watch_goes_on_while_a_slow_check_runs(watch, wanted):
    server = "launch, wait: {port: $port}, " if "http" in watch else ""
    scenario = f"app: $python $here/server.py $port\nsteps: [{server}write: kept, {{watch: {watch}}}]"
    gives(wanted, scenario, Path(__file__).parents[1] / "checks/subjects")


def test_a_watch_goes_on_while_a_slow_query_runs(tmp_path):
    endless = "with recursive n as (select 1 union all select 1 from n) select count(*) from n"
    scenario = f"""
        app: [sh, -c, 'sleep 0.3; rm kept; read x']
        setup: [write: kept, run: [$python, -c, "import sqlite3; sqlite3.connect('db').execute('create table t(a)')"]]
        timeout: 60s
        steps: [launch, {{watch: [file: kept, sqlite: db], steps: [expect: {{sqlite: db, query: "{endless}"}}]}}]
    """
    gives("fail: 0 files match kept", scenario, tmp_path)


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        (r"wait: '^(\w+\s*)+ done$'", "unknown: ran out of time in one search"),
        (r"wait: '^(\w+\s*)+ now'", "pass"),
    ],
)
def test_a_regex_that_backtracks_meets_its_deadline(tmp_path, step, wanted):
    app = "app: echo Loading the recovery manifest from the application data folder now..."
    gives(wanted, f"{app}\nsteps: [launch, wait: {{exit: 0}}, {{timeout: 100ms, {step}}}]", tmp_path)


def test_so_does_a_large_yaml_file(tmp_path):
    (tmp_path / "large.yaml").write_text("- {id: 1, text: hello}\n" * 900_000)
    steps = "timeout: 100ms\nsteps: [expect: {file: $here/large.yaml, parses: yaml}]"
    gives("unknown: ran out of time parsing", steps, tmp_path)
