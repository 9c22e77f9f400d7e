"""Every example in the manual runs, and every link in it leads somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("scenarios/**/*.md"))]


def examples(language):
    return [
        pytest.param(found[1], id=f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}")
        for page in PAGES
        for text in [page.read_text()]
        for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


@pytest.fixture
def checkout(harness):
    """What the examples use of a checkout, so that what they write stays out of the real one."""
    (harness.folder / "fixtures").symlink_to(ROOT / "fixtures")
    shutil.copytree(ROOT / "scenarios", harness.folder / "scenarios")
    return harness


@pytest.mark.parametrize("scenario", examples("yaml"))
def test_a_scenario_in_the_manual_passes(checkout, scenario):
    checkout("run", checkout.write("docs/example.yaml", scenario)).passes()


@pytest.mark.parametrize("script", examples("sh"))
@pytest.mark.thorough
def test_a_command_in_the_manual_works(checkout, script):
    env = checkout.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"cwd": checkout.folder, "env": env, "stdin": subprocess.DEVNULL, "timeout": 300}
    done = subprocess.run(["bash", "-euc", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_check_in_the_architecture_page_works(harness):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    harness.write("main.py", code + "\nfrom harness.cli import main\nmain()\n")
    harness.write("s.yaml", "steps: [shell: touch a b; chmod 600 a; chmod 644 b, expect: [private: a, private: b]]")
    argv = [sys.executable, "main.py", "run", "s.yaml"]
    done = subprocess.run(argv, cwd=harness.folder, env=harness.env, capture_output=True, text=True)
    assert (done.returncode, re.findall("others may use .*", done.stdout)) == (1, ["others may use b"])


def test_the_readme_shows_real_output(harness):
    readme = (ROOT / "README.md").read_text()
    harness.write("redis.yaml", re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
    harness.write("notes.txt", "b\na\n")
    for command in ("run redis.yaml --var aof=no", "sweep -- sort -o notes.txt notes.txt"):
        shown = readme.partition(f"$ crash-harness {command}\n")[2].partition("```")[0].partition("…\n")[2]
        assert shown
        assert re.sub(r"-p \d+", "-p N", shown) in re.sub(r"-p \d+", "-p N", harness(*command.split()).fails().stdout)
