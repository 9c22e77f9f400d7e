"""Every example in the manual runs and prints what the manual shows, and every link leads somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("scenarios/**/*.md"))]

MOST_WORDS = 24_000
"""About what can be read in an evening."""
NEXT_COMMAND = "--- the command ended with "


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


def run_in_bash(harness, script, programs=Path(sys.executable).parent):
    env = harness.env | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    options = {"cwd": harness.folder, "env": env, "stdin": subprocess.DEVNULL, "timeout": 600}
    return subprocess.run(["bash", "-c", f"exec 2>&1\n{script}"], capture_output=True, text=True, **options)


@pytest.mark.parametrize("script", examples("sh"))
@pytest.mark.thorough
def test_a_command_in_the_manual_works(checkout, script):
    done = run_in_bash(checkout, f"set -eu\n{script}")
    assert done.returncode == 0, done.stdout


def is_shown(lines, output):
    """Return whether the output has these lines, in order. Numbers may differ, and `…` stands for any text."""
    patterns = [
        re.sub(r"\d(?:\d|\\\.)*(?:m?s\b)?", r"[\\d.]+m?s?", re.escape(line)).replace("…", ".*") for line in lines
    ]
    remaining = iter(output.splitlines())
    return all(any(re.fullmatch(pattern, line.rstrip()) for line in remaining) for pattern in patterns)


def follow(harness, text, **options):
    """Do what a reader of the page would: save each block that names a file, and type each `$` line into one shell."""
    script, commands = [], []
    for language, name, body in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if name:
            script.append(f"mkdir -p {Path(name).parent}; printf %s {shlex.quote(body)} > {name}")
        for part in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = part.splitlines()
            script.append(f'{command}\necho "{NEXT_COMMAND}$?"')
            commands.append((command, shown))
    results = re.findall(
        rf"(.*?){NEXT_COMMAND}(\d+)\n", run_in_bash(harness, "\n".join(script), **options).stdout, re.S
    )
    assert commands
    for (command, shown), (output, status) in zip(commands, results, strict=True):
        assert is_shown(shown, output) if shown else status == "0", f"$ {command}\n{output}"


def test_output_that_differs_from_the_manual_is_noticed():
    output = "ok in 1.5s\n  FAIL a.txt is empty\n"
    assert is_shown(["ok in 12ms", "  FAIL … is empty"], output)
    assert not is_shown(["  FAIL … is empty", "ok in 12ms"], output)
    assert not is_shown(["  FAIL a.txt is"], output)


@pytest.mark.thorough
def test_the_tutorial_works_from_installing_on(harness):
    left_out = shutil.ignore_patterns(".*", "node_modules", "reports", "__pycache__")
    shutil.copytree(ROOT, harness.folder / "crash-harness", ignore=left_out)
    follow(harness, (ROOT / "docs/tutorial.md").read_text(), programs=Path(sys.executable).resolve().parent)


@pytest.mark.thorough
@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.stem)
def test_a_guide_shows_real_output(checkout, guide):
    follow(checkout, guide.read_text())


def test_the_readme_shows_real_output(harness):
    follow(harness, (ROOT / "README.md").read_text())


def test_the_manual_can_be_read_in_an_evening():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    assert sum(len(page.read_text().split()) for page in pages) <= MOST_WORDS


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
