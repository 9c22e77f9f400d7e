"""`draft` on editors that we did not write: ./dev editors

Each answer is also found without the harness's steps, the DOM or accessibility: xdotool types, the process group is
killed, and after the next start the field is copied to the clipboard.
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest
from support import FIXTURES, program
from toolkits import Screen

HERE = Path(__file__).parent
SENTENCE = "Bring the seven copper lanterns"
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND"
CHROMIUM = ["chromium", "--no-first-run", "--disable-background-networking", "--password-store=basic", OFFLINE]
DEBIAN = {"mousepad": "0.5.10", "featherpad": "1.3.5", "gnome-text-editor": "43.2", "xpad": "5.8.0"}


class Editor(NamedTuple):
    argv: list
    keeps_drafts: bool
    window: str
    """A regex for the title of the editor's window."""
    within: int = 10
    answer: str = ""
    """The button that restores the draft, if the editor asks. Alt and its first letter press it."""


EDITORS = {
    "mousepad": Editor(["mousepad"], False, "Mousepad"),
    "mousepad-after-its-timer": Editor(["mousepad"], True, "Mousepad", within=35, answer="Yes"),
    "featherpad": Editor(["featherpad"], False, "Untitled"),
    "gnome-text-editor": Editor(["gnome-text-editor"], True, "Text Editor"),
    "xpad": Editor(["xpad", "--new"], True, "^(xpad|Bring.*)?$"),
    # Both web editors use localStorage, which Chromium writes only once in the first minute.
    "swagger-editor": Editor(
        [*CHROMIUM, f"--app=file://{HERE}/node_modules/swagger-editor-dist/index.html"], False, "Swagger"
    ),
    "easymde": Editor([*CHROMIUM, f"--app=file://{HERE}/easymde.html"], True, "EasyMDE", within=65),
    "electron-markdown-editor": Editor(
        [
            sys.executable,
            str(FIXTURES / "electron/runtime.py"),
            f"{HERE}/node_modules/electron-markdown-editor",
            OFFLINE,
        ],
        False,
        ".",
    ),
}


@pytest.mark.parametrize("package", DEBIAN)
def test_the_version_is_the_one_whose_answer_is_known(package):
    version = subprocess.check_output(["dpkg-query", "--show", "--showformat=${Version}", package], text=True)
    assert version.startswith(f"{DEBIAN[package]}-")


@pytest.mark.parametrize("name", EDITORS)
def test_draft(harness, name):
    editor = EDITORS[name]
    outcome = harness(
        "draft", "--within", f"{editor.within}s", "--answer", editor.answer or "Enter", "--", *editor.argv
    )
    print(outcome.stdout)
    outcome.passes() if editor.keeps_drafts else outcome.fails("the draft is gone")


@pytest.mark.parametrize("name", EDITORS)
def test_by_hand(tmp_path, monkeypatch, name):
    for each in ("CONFIG", "DATA", "CACHE", "STATE"):  # The screen sets HOME, for the app and for its bus alike.
        monkeypatch.delenv(f"XDG_{each}_HOME", raising=False)
    editor = EDITORS[name]
    argv = editor.argv + ["--no-sandbox"] * (editor.argv[0] == "chromium" and os.geteuid() == 0)
    with closing(Screen(tmp_path)) as screen:

        def run(tool, *words):
            options = {"env": os.environ | screen.env, "capture_output": True, "text": True, "timeout": 60}
            return subprocess.run([program(tool), *words], **options).stdout

        def start(*, confirm):
            app = screen.start(argv, ready="")
            time.sleep(10)  # This test looks at nothing, so it cannot know when the app is ready.
            if confirm:
                run(
                    "xdotool",
                    "search",
                    "--onlyvisible",
                    "--class",
                    editor.argv[0],
                    "windowfocus",
                    "sleep",
                    "1",
                    "key",
                    f"alt+{confirm[0].lower()}",
                    "sleep",
                    "3",
                )
            window = run("xdotool", "search", "--onlyvisible", "--maxdepth", "1", "--name", editor.window).split()[-1]
            point = ["mousemove", "--window", window, "120", "150", "click", "1", "sleep", "1"]
            run("xdotool", "windowraise", window, "windowfocus", window, *point)
            return app

        def field():
            run("xdotool", "key", "ctrl+a", "sleep", "1", "key", "ctrl+c", "sleep", "1")
            return run("xclip", "-out", "-selection", "clipboard")

        app = start(confirm="")
        run("xdotool", "type", "--delay", "60", SENTENCE)
        typed_at = time.monotonic()
        assert SENTENCE in field()
        time.sleep(editor.within - (time.monotonic() - typed_at))
        screen.end(app)
        start(confirm=editor.answer)
        run("xdotool", "type", "control")  # If this is copied, then the keys reach the field.
        text = field()
        assert "control" in text
        assert (SENTENCE in text.replace("control", "")) == editor.keeps_drafts


def test_a_log_in_a_tab_is_no_button_that_could_restore(harness):
    """Geany's status tab holds the time of each start, so its text is new after the crash."""
    harness("draft", "--within", "2s", "--", "geany").fails("the draft is gone")
