"""The JUnit file, read as GitLab reads it."""

import re
from xml.etree import ElementTree

from harness.record.run import Failure, Run, ScenarioResult
from harness.record.verdict import Verdict
from harness.report import junit


def rendered(folder, *scenarios):
    return junit.render(Run(finished=True, scenarios=list(scenarios)), folder)


def test_the_first_attachment_is_the_failing_video_and_its_path_starts_at_the_project(harness):
    scenario = """
        steps:
          - run: ffmpeg -v error -f lavfi -i testsrc=d=1:s=32x32:r=5 good.mp4 -vf drawbox=t=fill bad.mp4
          - expect: [{media: good.mp4}, {media: bad.mp4, black: 0s}, {media: bad.mp4}]
    """
    project = harness.folder.parent
    outcome = harness.run(scenario, "--junit", "junit.xml", env={"CI_PROJECT_DIR": str(project)}).ends(1)
    test = ElementTree.parse(harness.folder / "junit.xml").find("testsuite/testcase")
    assert project / test.get("file") == harness.folder / "scenario.yaml"
    titles = {outcome.run_folder.resolve() / each["path"]: each["title"] for each in outcome.scenario["attachments"]}
    first, *others = re.findall(r"\[\[ATTACHMENT\|(.+?)\]\]", test.findtext("system-out"))
    assert re.match("bad.mp4: .*black for 1.00s", titles[project / first]) and len(others) == 2


def test_no_two_tests_have_the_same_class_and_name(tmp_path):
    named = [("a.b.yaml", "x"), ("a_b.yaml", "x"), ("a_b.yaml", "x #2"), ("../a_b.yaml", "x"), ("c.yaml", "x")]
    content = rendered(tmp_path, *(ScenarioResult(name=name, file=file, verdict=Verdict.PASS) for file, name in named))
    names = [test.get("name") for test in ElementTree.fromstring(content).iter("testcase")]
    assert names == ["x", "x #2", "x #2 #2", "x #3", "x"]


def test_a_huge_run_keeps_every_test_in_a_file_that_gitlab_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(junit, "_LARGEST_FILE", 100_000)
    failures = [Failure(message="first line\n" + "<&>\n" * 500, verdict=Verdict.FAIL)]
    results = [ScenarioResult(name=f"n{n}", file="a.yaml", verdict=Verdict.FAIL, failures=failures) for n in range(50)]
    content = rendered(tmp_path, *results)
    texts = [each.text for each in ElementTree.fromstring(content).iter("failure")]
    assert len(content) <= 100_001 and len(texts) == 50
    assert all("first line" in text and "cut to fit" in text for text in texts)


def test_the_reason_for_a_skip_is_in_its_text(harness):
    baseline = harness.run("steps: [expect: {file: a}]").ends(1).run_folder
    harness("run", "scenario.yaml", "--baseline", baseline, "--junit", "junit.xml").passes()
    skipped = ElementTree.parse(harness.folder / "junit.xml").find("testsuite/testcase/skipped")
    assert skipped.text == skipped.get("message") == "known: 0 files match a"
