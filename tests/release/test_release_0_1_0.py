"""All that release 0.1.0 offers, used as a program written against it would. Add to this file; never weaken it."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import yaml
from builds import gates
from desktop import chromium_command, says

HERE = Path(__file__).parent
OUTPUT = ["--out", "stored", "--junit", "junit.xml", "--json", "--bisect", "--verbose"]
SAVING = """
    vars: {text: new}
    app: [sh, -c, 'echo $text > notes']
    setup: [{write: notes, text: old}]
    steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
"""
SKIPPABLE = "links asar main unpacked native-modules architecture fuses steady self-contained quit relaunch orphans"


def stored(harness, outcome):
    """The run that `OUTPUT` asked for, which is the same on standard output and on disk, and has its JUnit file."""
    run = json.loads(outcome.stdout)
    assert run == json.loads((harness.folder / "stored/latest/run.json").read_text())
    assert ElementTree.parse(harness.folder / "junit.xml").getroot().tag == "testsuites"
    assert (harness.folder / "stored/latest/report.html").is_file()
    return run


def test_run_report_and_clean(harness):
    harness.write("scenarios/echo.yaml", "vars: {word: a}\nsteps: [expect: {command: echo $word, equals: b}]")
    harness.write("scenarios/other.yaml", "steps: [expect: {file: absent}]")
    harness("run", "--list").passes("echo", "other")
    assert len(harness("run", "-x", "-v").ends(1).record["scenarios"]) == 1
    chosen = ["scenarios", "-k", "echo", "--var", "word=b", "--repeat", "2", "--seed", "5"]
    run = stored(harness, harness("run", *chosen, "--jobs", "2", "--shard", "1/1", "--keep", *OUTPUT).passes())
    assert (run["format"], run["verdict"], run["seed"], len(run["scenarios"])) == (1, "pass", 5, 2)
    assert stored(harness, harness("report", *OUTPUT).passes())["scenarios"][0]["name"] == "echo"

    sandbox = Path(run["scenarios"][0]["sandbox"])
    for dry_run in ("-n", "--dry-run"):
        harness("clean", "--out", "stored", dry_run).passes(f"would remove {sandbox}")
    harness("clean", "--out", "stored", "--keep-last", "0", "--older-than", "0s").passes()
    assert not sandbox.exists()
    assert not list((harness.folder / "stored").iterdir())


def test_exit_codes(harness):
    scenarios = {"{file: .}": (0, 0), "{file: absent}": (1, 1), "{fille: a}": (2, 128), "{unchanged: a}": (3, 125)}
    for check, codes in scenarios.items():
        text = f"steps: [expect: {check}]"
        assert (harness.run(text, "-j", "1").code, harness.run(text, "--bisect").code) == codes


def test_sweep_and_replay(harness):
    faults = [word for fault in ("kill", "power", "power-strict", "disk-full") for word in ("--fault", fault)]
    narrowed = ["--only", "notes", "--ignore", "*.log", "--limit", "50", "--var", "text=newer", "-k", "scenario"]
    suite = ["-x", "--repeat", "1", "--seed", "1", "--jobs", "1", "--shard", "1/1"]
    harness.run(SAVING, "--list", command="sweep").passes("scenario")
    run = stored(harness, harness.run(SAVING, *faults, *narrowed, *suite, *OUTPUT, command="sweep").ends(1))
    finding = run["scenarios"][0]["sweep"]["findings"][0]
    assert finding["title"] == "in-place rewrite of notes"
    replayed = stored(harness, harness("replay", finding["case"], "--var", "text=x", "--keep", *OUTPUT).ends(1))
    assert (Path(replayed["scenarios"][0]["sandbox"]) / "data/notes").read_text() == ""
    harness("clean", "--out", "stored").passes()

    harness.write("project/notes", "old")
    options = ["--from", "project", "--max-copy", "1MiB", "--timeout", "20s", "--check", "test -s notes"]
    harness("sweep", *options, "--keep", "--", "sh", "-c", "echo new > notes").ends(1, "in-place rewrite of notes")
    harness("clean").passes()
    harness("sweep", *options, "--", "sh", "-c", "echo new > draft; mv draft notes").passes()


def test_probe(harness, own_desktop):
    own_desktop.open("healthy")
    port, patient = own_desktop.port, ["--timeout", "60s"]
    wanted = ["--window", "healthy", "--shows", "body", *patient]
    line = says(harness("probe", port, *wanted, "--out", "evidence"), "GREEN", "healthy")
    assert line.keys() >= {"ok", "cause", "detail", "url", "title", "windows", "seconds", "evidence"}
    saved = json.loads((harness.folder / line["evidence"]).read_text())
    assert (saved["format"], saved["verdict"]) == (1, "GREEN")
    says(harness("probe", f"http://127.0.0.1:{port}", "--watch", "200ms", *patient), "GREEN", "healthy")
    says(harness("probe", "--pid", own_desktop.process.pid, *patient), "GREEN", "healthy")
    says(harness("probe", "1"), "UNKNOWN", "no-cdp")
    own_desktop.crash(own_desktop.targets[0])
    assert says(harness("probe", port, *patient), "RED", "renderer-crashed")["reason"]

    browser = [word for word in chromium_command("", "--headless") if not word.startswith("--user-data-dir")]
    page = "data:text/html,<h1>Inbox</h1>"
    says(harness("probe", "--text", "Inbox", *patient, "--", *browser, page), "GREEN", "healthy")


def test_gate(harness, sound):
    assert "screen: green" in harness("gate", sound, "--print-scenario").passes().stdout
    inspected = harness("gate", sound, "--inspect-only", "--max-size", "1GiB").passes()
    assert gates(inspected).keys() >= {"executable", "asar", "main", "unpacked", "native-modules", "fuses"}

    harness.write("own.yaml", "steps: [expect: {file: $build/resources/app.asar}]")
    skipped = [word for name in [*SKIPPABLE.split(), "empty-settings", "renderer-crash"] for word in ("--skip", name)]
    chosen = ["--exe", inspected.record["gate"]["executable"], "--scenario", "own.yaml", "--strict", "--allow", "."]
    rest = ["--settings", "settings.json", "--var", "start_within=90s", "--seed", "1", "--keep"]
    run = stored(harness, harness("gate", sound, *skipped, *chosen, *rest, *OUTPUT, "--", "--lang=en").passes())
    assert {row["name"] for row in run["gate"]["gates"] if row["verdict"] == "pass"} >= {"starts", "own"}
    harness("clean", "--out", "stored").passes()


def test_init_doctor_and_demo(harness):
    app = ["sh", "-c", "echo ready; sleep 60"]
    for option, file in (("-o", "a.yaml"), ("--output", "b.yaml")):
        harness("init", option, file, "--timeout", "300ms", "--", *app).passes()
        assert "crash" in yaml.safe_load((harness.folder / file).read_text())["steps"]
    assert '"crash"' in harness("doctor", "--json").passes().stdout
    assert stored(harness, harness("demo", *OUTPUT).passes())["verdict"] == "pass"
    harness("--version").passes("crash-harness")
    harness("-h").passes("sweep")


def test_the_pytest_plugin_and_every_python_name(harness, run_pytest):
    shutil.copy(HERE / "program_0_1_0.py", harness.folder / "test_program.py")
    harness.write("pytest.ini", "[pytest]\ncrash_harness_scenarios = scenarios\n")
    harness.write("scenarios/word.yaml", "vars: {word: a}\nsteps: [expect: {command: echo $word, equals: b}]")
    options = ["--crash-harness-var", "word=b", "--crash-harness-out", "stored", "--crash-harness-seed", "7"]
    outcome, results = run_pytest(*options, "--crash-harness-keep")
    assert list(results.values()) == ["passed"] * 5, outcome.stdout
    (scenario,) = json.loads((harness.folder / "stored/latest/run.json").read_text())["scenarios"]
    assert (scenario["seed"], Path(scenario["sandbox"]).is_dir()) == (7, True)
    harness("clean", "--out", "stored").passes()
    assert run_pytest(*options, "-m", "crash_harness")[1] == {"word": "passed"}
    run_pytest("-p", "no:crash_harness", "test_program.py::test_the_fixture")[0].ends(1, "'crash_harness' not found")
