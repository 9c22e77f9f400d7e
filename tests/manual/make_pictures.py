"""Makes the README's pictures. Each is a part of the `report.html` of a real run. `./dev pictures` runs this."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
ELECTRON = ROOT / "fixtures/electron"
FAILED = 1


def run_harness(folder, *arguments):
    done = subprocess.run([sys.executable, "-m", "harness", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != FAILED:
        sys.exit(f"The run did not find its bug:\n{done.stdout}{done.stderr}")


def report_of_a_finding(folder):
    (folder / "notes.txt").write_text("b\na\n")
    run_harness(folder, "sweep", "--", "sort", "-o", "notes.txt", "notes.txt")
    return folder / "reports/latest/report.html"


def report_of_a_watch(folder):
    chat = [sys.executable, ELECTRON / "runtime.py", ELECTRON / "chat", "--bug=no-dedup", "--storm=60"]
    run_harness(folder, "probe", "--watch", "2m", "--", *chat, "--js-flags=--max-old-space-size=128")
    return folder / "reports/report.html"


def main():
    parts = {
        "finding.png": (report_of_a_finding, ".problem"),
        "watch.png": (report_of_a_watch, "section:has(polyline)"),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 900})
        for name, (make_report, selector) in parts.items():
            with tempfile.TemporaryDirectory() as folder:
                page.goto(make_report(Path(folder)).as_uri())
                page.locator(selector).first.screenshot(path=ROOT / "docs/pictures" / name)


if __name__ == "__main__":
    main()
