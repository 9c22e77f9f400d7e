"""Our screen against tmux's, with the same program run in each and given the same keys. `./dev terminals` runs it."""

import os
import re
import subprocess
import sys
import time

import pytest
from support import FIXTURES, program, until

from harness.api import Session
from harness.runtime.observers.terminals import Terminals

pytestmark = pytest.mark.terminals

LINES = ["plain text", "日本語のテキスト", "naïve café 한글 🚀", "a" + "幅" * 70, "tab\there"]
TEXT = "".join(f"{number} {LINES[number % 5]}\n" for number in range(200))
SMALLER, LARGER = (61, 17), (110, 35)
HTOP_SETTINGS = "fields=0 48 1\nleft_meters=Hostname\nleft_meter_modes=2\nright_meters=Blank\nright_meter_modes=2\n"
# For each program: its command, and then keys or a size, each with text that the screen must come to show.
TOURS = {
    "vim": (
        ["vim", "--clean", "-n", "--cmd", "set encoding=utf-8", "text"],
        [
            ("", "日本語"),
            ("\x06\x06", "41 日本語"),
            ("\x05\x05\x05\x19kdd", "plain"),
            ("O挿入 inserted\x1b", "挿入 inserted"),
            (":vsplit\r:set number\r", "set number"),
            (SMALLER, "text"),
            (LARGER, "挿入"),
            ("G", "199 tab"),
        ],
    ),
    "nano": (
        ["nano", "--ignorercfiles", "text"],
        [
            ("", "日本語"),
            ("\x16\x16", "41 日本語"),
            ("挿入 inserted\r", "挿入 inserted"),
            ("\x0e" * 25, "61 日本語"),
            (SMALLER, "Exit"),
            (LARGER, "Exit"),
            ("\x07", "help text"),
        ],
    ),
    "less": (
        ["less", "text"],
        [
            ("", "日本語"),
            (" ", "26 日本語"),
            ("kkk", "日本語"),
            ("/151\r", "151 日本語"),
            (SMALLER, ":"),
            ("G", "(END)"),
        ],
    ),
    "htop": (
        ["htop", "--readonly", "--pid", "$sleeper"],
        [("", "日本語"), ("h", "CPU usage bar"), (" ", "日本語"), (LARGER, "F10"), ("S", "Display options")],
    ),
    "textual": (
        [sys.executable, str(FIXTURES / "textual_app.py")],
        [
            ("", "東京"),
            ("typed 漢字", "typed 漢字"),
            ("\t" + "\x1b[B" * 30, " 30 "),
            (SMALLER, "Quit"),
            (LARGER, "Quit"),
        ],
    ),
}


@pytest.fixture
def sleeper():
    """Something for htop to list, with wide characters in its name."""
    with subprocess.Popen(["日本語", "600"], executable=program("sleep")) as process:
        yield str(process.pid)
        process.kill()


@pytest.fixture
def tmux(tmp_path):
    """A server of the test's own."""

    def tmux(*arguments):
        argv = [program("tmux"), "-u", "-f", os.devnull, "-S", str(tmp_path / "tmux"), *map(str, arguments)]
        return subprocess.run(argv, env=env, capture_output=True, encoding="utf-8", check=True).stdout

    env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    yield tmux
    tmux("kill-server")


@pytest.mark.parametrize("name", TOURS)
def test_both_screens_agree(name, tmp_path, tmux, sleeper):
    command, tour = TOURS[name]
    command = [program(command[0]), *(word.replace("$sleeper", sleeper) for word in command[1:])]
    (tmp_path / "text").write_text(TEXT, encoding="utf-8")
    (tmp_path / "htoprc").write_text(HTOP_SETTINGS)
    env = {"LC_ALL": "C.UTF-8", "HOME": str(tmp_path), "HTOPRC": str(tmp_path / "htoprc"), "LESS": ""}
    settings = [f"{key}={value}" for key, value in env.items()]
    window = ["new-session", "-d", "-x", 80, "-y", 24, "-c", tmp_path, "env", *settings, *command]
    tmux("start-server", ";", "set", "-g", "status", "off", ";", *window)
    app = {"command": command, "cwd": str(tmp_path), "env": env, "echo": True}
    with Session(app, out=tmp_path / "reports") as session:
        session.launch()
        context = session._live()

        def screens():
            ours = context.observers.of(Terminals).look(context.processes.latest()).view().rows
            return ours, [row.rstrip(" ") for row in tmux("capture-pane", "-p").split("\n")[:-1]]

        for action, sign in tour:
            if isinstance(action, tuple):
                session.step(resize="{}x{}".format(*action))
                tmux("resize-window", "-x", action[0], "-y", action[1])
            elif action:
                session.step(send=action)
                tmux("send-keys", "-H", *action.encode().hex(" ").split())
            session.wait(on_terminal=re.escape(sign))
            until(lambda sign=sign: sign in "\n".join(screens()[1]))
            # The two copies of the program paint at their own pace: compare once neither has changed for a while.
            before, (ours, theirs) = None, screens()
            while before != (ours, theirs):
                time.sleep(0.7)
                before, (ours, theirs) = (ours, theirs), screens()
            assert ours == theirs, f"after {action!r}"
