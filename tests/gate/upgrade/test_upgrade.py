"""--previous: each planted fault fails its own gate, and the sound twin passes them all."""

import pytest
from builds import gates, has_only, having, put

slow = pytest.mark.thorough
QUICK = [f"--var={each}" for each in ("steady_for=50ms", "settle_for=50ms", "start_within=90s", "quit_within=60s")]
ONLY_UPGRADE = [f"--skip={name}" for name in ("self-contained", "quit", "relaunch", "orphans", "empty-settings")]
FURTHER = ["upgrade-after-kill", "upgrade-sweep", "downgrade"]
HEAD = '#!/bin/sh\nset -e; mkdir -p "$HOME/.diary"; cd "$HOME/.diary"\n'
TAIL = "\ntrap 'rm -f open; exit' TERM; : > open; echo 'diary is open'; read line\n"
FIRST = """[ ! -e days.v2 ] || { echo 'made by a newer diary'; exit 1; }
[ -e days ] || { printf 'Monday: rain\\nTuesday: fog\\n' > new; mv new days; }"""
MIGRATE = "sed 's/: /,/' days"
SECOND = f"if [ -e days ]; then {MIGRATE} > new; mv new days.v2; rm days; fi"


def gate(harness, first, second, *options, tail=TAIL):
    for name, text in {"1": first, "2": second}.items():
        put(harness.folder / name / "diary", HEAD + text + tail, 0o755)
    return harness("gate", "2", "--previous", "1", "--ready", "diary is open", *QUICK, *ONLY_UPGRADE, *options)


def only(*names):
    return [f"--skip={name}" for name in FURTHER if name not in names]


def test_a_sound_upgrade_passes_and_is_set_beside_the_previous_build(harness):
    put(harness.folder / "1/<help>.txt", "")
    outcome = gate(harness, FIRST, SECOND, "--strict").passes("found 2 values", "refuses the new one's data")
    assert {"upgrade", "data-kept", *FURTHER} < having(outcome, "pass").keys()
    previous = outcome.record["gate"]["previous"]
    assert previous["gone"] == ["<help>.txt"]
    assert {"size", "time to ready", "memory", "files that have gone"} < {row[0] for row in previous["rows"]}
    assert "time to ready" in outcome.stdout and "&lt;help&gt;.txt" in (outcome.run_folder / "report.html").read_text()


@slow
def test_data_that_is_not_valid_unicode_is_swept(harness):
    makes = r"""echo 'Sunday: snow' > "$(printf 'caf\351')"; printf '%s' '["cut off \ud83d"]' > cut"""
    outcome = gate(harness, f"{FIRST}\n[ -e cut ] || {{ {makes}; }}", SECOND, *only("upgrade-sweep")).passes()
    assert "upgrade-sweep" in having(outcome, "pass")


@pytest.mark.parametrize(
    ("second", "failing", "text"),
    [
        ("[ ! -e days ]", "upgrade", "on the data of the previous build"),
        (SECOND.replace("sed ", "sed -e 1d -e "), "data-kept", 'lost "Monday: rain" of $home/.diary/days'),
        (f"[ ! -e open ]; {SECOND}", "upgrade-after-kill", "after SIGKILL to the previous build"),
        ("[ -e migrated ] || { mkdir photos; touch migrated; }", "upgrade-sweep", "killed in its first start"),
        (f"[ ! -e days ] || [ -e days.v2 ] || {MIGRATE} > days.v2; rm -f days", "upgrade-sweep", "is lost"),
        (f"[ ! -e days ] || [ -e days.v2 ] || {MIGRATE} > days.v2", "upgrade-sweep", "is lost"),
        (
            "[ ! -e days ] || { mv days was; sed 's/: /,/' was > new; mv new days.v2; rm was; }",
            "upgrade-sweep",
            "only $home",
        ),
        (f"[ ! -e days.v2 ] || : > days.v2; {SECOND}", "data-kept", "started a second time, the new build lost"),
    ],
    ids=[
        *("dies on old data", "drops a day", "old lock", "cannot resume", "resumes with nothing"),
        *("never ends its copy", "forgets what it moved aside", "migrates twice"),
    ],
)
def test_a_planted_fault_fails_its_own_gate(harness, second, failing, text):
    failed = having(gate(harness, FIRST, second.replace("]; if", "] || exit 1; if"), *only(failing)).ends(1), "fail")
    assert list(failed) == [failing] and text in failed[failing]


@pytest.mark.parametrize("own", [[], ["--scenario", "own.yaml"]], ids=["no scenario", "a user's scenario"])
def test_a_state_that_lost_data_replays_with_the_data_check(harness, own):
    harness.write("own.yaml", "steps: [launch, wait: is open]")
    second = f"[ ! -e days ] || [ -e days.v2 ] || {MIGRATE} > days.v2; rm -f days"
    outcome = gate(harness, FIRST, second, *own, *only("upgrade-sweep")).ends(1)
    failure = outcome.record["scenarios"][-1]["failures"][0]
    assert failure["message"].startswith("what the previous build had stored is lost")
    replayed = harness("replay", failure["case"], "--var", f"build={harness.folder / '2'}")
    assert replayed.fails().messages == [failure["message"]]


@pytest.mark.parametrize(("name", "second"), [("backup-codes.json", "rm -f"), ("old.log", ": >")])
def test_a_file_that_only_comes_back_with_its_first_contents_is_data(harness, name, second):
    first = f"""{FIRST}; [ -e {name} ] || echo '["Buy oat milk"]' > {name}"""
    failed = having(gate(harness, first, f"{second} {name}", *only()).ends(1), "fail")
    assert f'lost "Buy oat milk" of $home/.diary/{name}' in failed["data-kept"]


def test_a_file_that_follows_the_other_data_may_go_and_so_may_one_that_the_user_names(harness):
    first = f"{FIRST}; [ -e notes ] || sed 's/:/ had/' days > notes; [ -e tips ] || echo 'Write each day' > tips"
    outcome = gate(harness, first, "rm -f notes tips", "--not-data=tips", *only("downgrade"))
    outcome.passes('made from its other data: "Monday had rain"')
    assert gates(outcome)["downgrade"]["verdict"] == "pass"  # The experiments have put the upgraded data back.


@pytest.mark.parametrize(("goal", "status"), [("new; mv new all", 0), ("all", 1)], ids=["sound", "cut"])
def test_the_scenarios_last_checks_judge_each_state(harness, goal, status):
    """The gate cannot read this store, which is in base64."""
    first = '[ -z "$1" ] || echo "$1" > days; [ ! -e days ] || cat days'
    second = f'[ -z "$1" ] || echo "$1" > days; [ ! -e days ] || [ -e all ] || {{ base64 days > {goal}; }}'
    second += "; [ ! -e all ] || base64 -d all"
    steps = "launch: ['Monday: rain'], wait: '(?P<day>Mon.*): rain', wait: {exit: 0}, launch, wait: '$day: rain'"
    harness.write("own.yaml", f"steps: [{steps}]")
    tail = "\necho 'diary is open'\n"
    outcome = gate(harness, first, second, "--scenario=own.yaml", *only("upgrade-sweep"), tail=tail).ends(status)
    assert ("Monday: rain" if status else "the scenario's checks pass") in gates(outcome)["upgrade-sweep"]["evidence"]


@pytest.mark.parametrize(
    ("second", "text"),
    [
        ('[ ! -e days ] || { t=$(cat days); rm days; echo "$t" > new; mv new days.v2; }', "only $home/.diary/recent"),
        pytest.param("[ ! -e days ] || [ -e all ] || cp days all", "only $home/.diary/days", marks=slow),
    ],
    ids=["in another store", "in the file that was being copied"],
)
def test_the_same_words_elsewhere_do_not_save_a_state(harness, second, text):
    first = f"{FIRST}; [ -e recent ] || sed 's/^/saw /' days > recent"
    assert text in having(gate(harness, first, second, *only("upgrade-sweep")).ends(1), "fail")["upgrade-sweep"]


@pytest.mark.parametrize(("status", "adds"), [(3, "echo 'opened it'"), (1, "grep -q opened days || echo 'opened it'")])
def test_only_a_file_that_grows_at_every_start_may_be_a_log(harness, status, adds):
    first = f"[ ! -e days ] || {{ {adds}; }} >> days; {FIRST}"
    assert ".diary/days" in gates(gate(harness, first, "rm -f days", *only()).ends(status))["data-kept"]["evidence"]


def test_a_sound_migration_may_leave_the_old_file(harness):
    second = f"[ ! -e days ] || [ -e days.v2 ] || {{ {MIGRATE} > new; mv new days.v2; }}"
    assert "upgrade-sweep" in having(gate(harness, FIRST, second, *only("upgrade-sweep")).passes(), "pass")


@slow
@pytest.mark.parametrize(("goal", "status"), [("new; mv new days.v2", 0), ("days.v2", 1)])
def test_a_migration_that_begins_late_is_swept(harness, goal, status):
    second = f"(sleep 1.3; [ ! -e days ] || [ -e days.v2 ] || {{ {MIGRATE} > {goal}; }}) &"
    limits = ["--var=steady_for=3s", "--var=settle_for=1s"]
    assert "upgrade-sweep" in having(
        gate(harness, FIRST, second, *limits, *only("upgrade-sweep")).ends(status), "fail" if status else "pass"
    )


@pytest.mark.parametrize(("files", "status"), [("days journal", 0), ("days", 1)])
def test_the_old_build_is_killed_where_the_scenario_stops_it(harness, files, status):
    """Like SQLite with a WAL, the old one folds its journal in when it quits."""
    tail = "\ntrap 'cat journal >> days; : > journal; exit' TERM; echo 'diary is open'; read line\n"
    first = 'touch days journal; [ -z "$1" ] || echo "$1" >> journal'
    second = f"touch days journal; [ -e all ] || {{ cat {files} > new; mv new all; }}"
    harness.write("own.yaml", "steps: [launch: ['Monday: rain'], wait: is open, quit, launch, wait: is open]")
    outcome = gate(harness, first, second, "--scenario", "own.yaml", *only("upgrade-after-kill"), tail=tail)
    assert list(having(outcome.ends(status), "fail")) == ["upgrade-after-kill"] * status


def test_a_failed_upgrade_still_has_its_table_and_all_its_rows(harness):
    outcome = gate(harness, FIRST, "[ ! -e days ]").ends(1)
    assert all("not run" in gates(outcome)[name]["evidence"] for name in ["data-kept", *FURTHER])
    assert "time to ready" in {row[0] for row in outcome.record["gate"]["previous"]["rows"]}


def test_a_sound_migration_may_give_its_files_random_names(harness):
    second = f"if [ -e days ]; then {MIGRATE} > new; mv new $(mktemp -u XXXXXXXX.csv); rm days; fi"
    assert "upgrade-sweep" in having(gate(harness, FIRST, second, *only("upgrade-sweep")).passes(), "pass")


BILLS = """[ -e bills ] || { echo '[{"payee": "The baker", "euros": 4}]' > new; mv new bills; }"""
IN_CENTS = r"""sed 's/"cents": [0-9]*/"cents": 0/; s/"euros": 4/"cents": 400/' bills > new; mv new bills"""


@pytest.mark.parametrize(
    ("second", "status", "found"),
    [
        (f"if grep -qs euros bills; then {IN_CENTS}; fi", 0, {}),
        (f"if [ -e bills ]; then {IN_CENTS}; fi", 3, {"data_kept": "started a second time"}),
        (f"if [ -e bills -a ! -e done ]; then {IN_CENTS}; : > done; fi", 1, {"upgrade_sweep": "cents: 400"}),
    ],
    ids=["sound", "never notes that it is done", "notes it a step later"],
)
def test_numbers_must_survive_a_migration_that_runs_again(harness, second, status, found):
    outcome = gate(harness, BILLS, second, *only("upgrade-sweep")).ends(status)
    has_only(having(outcome, "fail") | having(outcome, "unknown"), **found)


@pytest.mark.parametrize(("change", "status"), [("s/=1$/=2/", 0), ("s/=1$/=2/; s/=50/=70/", 3)])
def test_a_file_that_only_the_scenario_makes_may_get_a_new_version_stamp(harness, change, status):
    saves = """[ -z "$1" ] || printf 'format=%s\\nsaved=%s\\n' {} "$1" > purse"""
    harness.write("own.yaml", "steps: [launch: ['50'], wait: is open]")
    second = f"{saves.format(2)}; ! grep -qs format=1 purse || sed -i '{change}' purse"
    outcome = gate(harness, saves.format(1), second, "--scenario=own.yaml", *only()).ends(status)
    assert ('"50" under saved' if status else "under format of") in gates(outcome)["data-kept"]["evidence"]


def test_a_scenario_settles_only_the_doubts_about_its_own_data(harness):
    first = f'[ -z "$1" ] || {BILLS}'
    second = f"{first}; [ ! -e bills ] || sed -i s/4/0/ bills"
    harness.write("own/a.yaml", "steps: [launch: pay, wait: is open]")
    harness.write("own/b.yaml", "steps: [launch, wait: is open, quit, launch, wait: is open]")
    assert "euros: 4" in having(gate(harness, first, second, "--scenario=own", *only()).ends(3), "unknown")["data-kept"]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (FIRST, "[ ! -e days ] || mv days days.bak", 3),
        (FIRST, "[ ! -e days ] || mv days days.bak; [ ! -e days.bak ] || grep -q . days.bak", 0),
        (f"{FIRST}; grep -q . days", "true", 3),
    ],
    ids=["renames it", "renames it and reads it", "ignores what the old one read"],
)
def test_data_is_kept_only_in_a_file_that_the_new_build_opens(harness, first, second, status):
    evidence = gates(gate(harness, first, second, *only()).ends(status))["data-kept"]["evidence"]
    assert ("was not seen to open" in evidence) == bool(status)


@pytest.mark.parametrize(("checked", "status"), [("Monday", 3), ("Monday.*Tuesday", 0)])
def test_a_scenario_settles_a_doubt_only_if_it_fails_without_that_data(harness, checked, status):
    first = "[ -z \"$1\" ] || { echo 'Monday: rain' > a; echo 'Tuesday: fog' > b; echo $(cat a b); }"
    second = f'[ "$1" != add ] || {{ {first}; }}; [ ! -e b ] || mv b c; [ -z "$1" ] || echo $(cat a c)'
    steps = f"launch: add, wait: {{exit: 0}}, launch: list, wait: {{exit: 0}}, expect: {{output: '{checked}'}}"
    harness.write("own.yaml", f"steps: [{steps}]")
    outcome = gate(harness, first, second, "--scenario=own.yaml", *only(), tail="\necho 'diary is open'\n")
    said = "the scenario also passes without that data" if status else "which fails without that data"
    assert said in gates(outcome.ends(status))["data-kept"]["evidence"]


def test_a_start_that_fails_only_under_the_tracer_is_not_blamed_on_a_kill(harness):
    second = f"grep -q 'TracerPid:.0$' /proc/$$/status; {SECOND}"
    outcome = gate(harness, FIRST, second, "--skip=steady", *only("upgrade-sweep")).ends(3)
    assert "before any kill" in having(outcome, "unknown")["upgrade-sweep"]


def test_a_harmful_downgrade_counts_only_when_strict(harness):
    first = FIRST.replace("{ echo 'made by a newer diary'; exit 1; }", "{ rm days.v2; : > days; }")
    outcome = gate(harness, first, SECOND, *only("downgrade")).passes("(not counted)")
    assert gates(outcome)["downgrade"]["verdict"] == "fail"
    assert list(having(gate(harness, first, SECOND, "--strict", *only("downgrade")).ends(1), "fail")) == ["downgrade"]


def test_a_crash_in_the_downgrade_leaves_the_upgrade_alone(harness):
    first = FIRST.replace("{ echo 'made by a newer diary'; exit 1; }", "kill -ABRT $$")
    outcome = gate(harness, first, SECOND, *only("downgrade")).passes()
    assert gates(outcome)["downgrade"]["verdict"] == "fail" and "SIGABRT" in gates(outcome)["downgrade"]["evidence"]
    assert {each["verdict"] for each in outcome.record["scenarios"]} == {"pass"}


def test_a_crash_behind_a_launcher_is_no_refusal_to_downgrade(harness):
    first = FIRST.replace("{ echo 'made by a newer diary'; exit 1; }", "sh -c 'kill -ABRT $$'")
    outcome = gate(harness, first, SECOND, "--strict", *only("downgrade")).ends(3)
    assert "may have crashed" in having(outcome, "unknown")["downgrade"]


def test_the_users_scenario_makes_the_data_and_judges_it(harness):
    def tool(file, before=""):
        return f'{before}\ncase "$1" in add) echo "$2" >> {file};; list) cat {file} || true;; esac'

    own = "steps: [launch: add 4711, wait: {exit: 0}, launch: list, wait: {exit: 0}, expect: {output: '^4711$'}]"
    harness.write("own.yaml", own)
    options, tail = ["--scenario", "own.yaml", *only("upgrade-sweep")], "\necho 'diary is open'\n"
    gate(harness, tool("days"), tool("all", "[ ! -e days ] || mv days all"), *options, tail=tail).passes(
        "own.yaml, begun by"
    )
    failed = having(gate(harness, tool("days"), tool("all"), *options, tail=tail).ends(1), "fail")
    assert list(failed) == ["data-kept"] and "did not print /^4711$/" in failed["data-kept"]


def test_a_previous_build_that_does_not_start_proves_nothing(harness):
    outcome = gate(harness, "exit 4", SECOND).ends(3)
    assert "the previous build did not get that far" in having(outcome, "unknown")["upgrade"]
    harness("gate", "2", "--previous", "absent").is_refused("there is no build at absent")
    harness("gate", "2", "--previous", "1", "--var", "upgrade_states=many").is_refused("upgrade_states")
