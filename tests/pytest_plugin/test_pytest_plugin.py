import json

import pytest

SCENARIOS = {
    "passes": "steps: [{run: 'true'}]",
    "fails": "steps: [{run: 'false'}]",
    "unknown": "steps: [crash]",
    "missing-program": "steps: [{run: no-such-program-here}]",
    "expected": "xfail: exited with status 1\nsteps: [{run: 'false'}]",
    "rows": "matrix: {word: ['true', 'false']}\nsteps: [{run: $word}]",
}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_configured_folder_is_collected_even_outside_testpaths(harness, run_pytest, workers):
    harness.write("pytest.ini", "[pytest]\ntestpaths = tests\ncrash_harness_scenarios = crash\n")
    harness.write("tests/test_plain.py", "def test_plain(): assert True")
    harness.write("tests/docker-compose.yaml", "services: {}")
    for name, text in SCENARIOS.items():
        harness.write(f"crash/{name}.yaml", text)
    outcome, results = run_pytest("-n", workers)
    outcome.ends(1, "FAIL: false exited with status 1", "UNKNOWN: nothing to crash", "missing program")
    assert results == {
        "test_plain": "passed",
        "passes": "passed",
        "fails": "failure",
        "unknown": "failure",
        "missing-program": "failure",
        "expected": "passed",
        "rows [word=true]": "passed",
        "rows [word=false]": "failure",
    }


def test_only_named_files_are_collected_and_options_reach_them(harness, run_pytest):
    harness.write("ci/other.yaml", "jobs: {}")
    harness.write("mine.yml", "vars: {word: 'false'}\nsteps: [{run: $word}]")
    options = ["--crash-harness-var=word=true", "--crash-harness-seed=5", "--crash-harness-out=runs"]
    outcome, results = run_pytest("ci", "mine.yml", *options)
    assert (outcome.code, results) == (0, {"mine": "passed"})
    assert json.loads((harness.folder / "runs/latest/run.json").read_text())["seed"] == 5


def test_a_mistake_is_a_collection_error_with_its_place(harness, run_pytest):
    harness.write("bad.yaml", "steps:\n  - lanch")
    outcome, _ = run_pytest("bad.yaml")
    outcome.ends(2, "bad.yaml:2: unknown step 'lanch'", "did you mean 'launch'")


def test_the_fixture_judges_within_the_test_and_unknown_cannot_hide(harness, run_pytest, notes):
    harness.write(
        "test_app.py",
        """
        import pytest
        from harness import ScenarioFailed, ScenarioUnknown

        @pytest.fixture
        def app(crash_harness):
            return crash_harness("$python $here/notes.py")

        def crash(app, mode="whole"):
            app.launch(mode)
            app.wait("saved")
            app.crash()

        def test_passes(app):
            crash(app)
            app.expect(file="notes.json", parses="json")

        def test_no_check(app):
            crash(app)

        def test_death(app):
            app.launch("die")
            app.wait(processes=0)

        @pytest.mark.xfail
        def test_xfail_of_a_failure(app):
            crash(app, "torn")
            app.expect(file="notes.json", parses="json")

        @pytest.mark.xfail
        def test_xfail_of_unknown(app):
            crash(app)

        def test_caught_failure(app):
            with pytest.raises(ScenarioFailed):
                app.expect(file="notes.json")

        def test_caught_unknown(app):
            with pytest.raises(ScenarioUnknown):
                app.crash()

        @pytest.mark.parametrize("leave", [pytest.skip, pytest.xfail], ids=["skip", "xfail"])
        def test_leaving_after_unknown(app, leave):
            try:
                app.crash()
            except Exception:
                leave("never mind")

        @pytest.fixture
        def absent():
            pytest.skip("not here")

        def test_skipped_by_a_fixture(app, absent):
            pass
        """,
    )
    outcome, results = run_pytest()
    assert results == {
        "test_passes": "passed",
        "test_no_check": "failure",
        "test_death": "failure",
        "test_xfail_of_a_failure": "skipped",
        "test_xfail_of_unknown": "failure",
        "test_caught_failure": "passed",
        "test_caught_unknown": "failure",
        "test_leaving_after_unknown[skip]": "failure",
        "test_leaving_after_unknown[xfail]": "failure",
        "test_skipped_by_a_fixture": "skipped",
    }
    outcome.ends(1, "no check was judged after the last crash", "no step asked for that")
    assert "contextlib" not in outcome.stdout


def test_unknown_under_xfail_alone_fails_the_whole_run(harness, run_pytest):
    harness.write("conftest.py", "def pytest_itemcollected(item): item.add_marker('xfail')")
    harness.write("unknown.yaml", SCENARIOS["unknown"])
    run_pytest("unknown.yaml")[0].ends(1, "1 failed")


def test_unused_it_loads_nothing_and_writes_nothing(harness, run_pytest):
    harness.write("config.yaml", "a: 1")
    harness.write(
        "test_plain.py",
        """
        import sys

        def test_plain():
            loaded = {name for name in sys.modules if name.partition(".")[0] in ("harness", "yaml", "psutil", "click")}
            assert loaded == set()
        """,
    )
    run_pytest()[0].passes("1 passed")
    assert not (harness.folder / "reports").exists()


def test_a_project_keeps_its_own_module_called_harness(harness, run_pytest):
    harness.write("tests/harness.py", "THEIRS = True")
    harness.write("tests/test_theirs.py", "import harness\n\ndef test_theirs():\n    assert harness.THEIRS")
    run_pytest()[0].passes("1 passed")
    harness.write("tests/test_ours.py", "def test_ours(crash_harness): ...")
    run_pytest()[0].ends(1, "1 passed", "tests/harness.py hides it")


@pytest.mark.thorough
def test_scales_and_sweeps_give_the_verdicts_of_run(harness, run_pytest):
    scaling = "matrix: {size: [10, %d]}\nsteps: [run: echo took $size, expect: {metric: 'took (\\d+)', scales: 2x}]"
    saving = """
        app: [sh, -c, '%s']
        setup: [{write: notes, text: old}]
        steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
        sweep: {faults: [kill]}
    """
    texts = {
        "flat": scaling % 11,
        "steep": scaling % 90,
        "careful": saving % "echo new > draft; mv draft notes",
        "careless": saving % "echo new > notes",
    }
    files = {name: harness.write(f"{name}.yaml", text) for name, text in texts.items()}
    codes = {name: harness("run", file).code for name, file in files.items()}
    assert codes == {"flat": 0, "steep": 1, "careful": 0, "careless": 1}
    outcome, results = run_pytest("-n", "2", *files.values())
    assert results == {name: "failure" if code else "passed" for name, code in codes.items()}
    assert "UNKNOWN" not in outcome.stdout
