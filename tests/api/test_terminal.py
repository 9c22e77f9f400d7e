"""`Session.terminal`."""

import pexpect
import pytest
from support import is_alive

from harness import ScenarioFailed, ScenarioUnknown, Session

ASKS = ["sh", "-c", 'trap "echo stopped" INT; printf "$$$$ name? "; read name; echo "hello $$name"; read a; read b']


def test_a_dialogue_goes_on_with_each_launch_and_counts_as_a_check(tmp_path):
    with Session(ASKS, out=tmp_path) as app:
        for name in ("$HOME", "日本"):
            app.launch()
            app.terminal.expect(r"(\d+) name\? ")
            pid = int(app.terminal.match[1])
            app.terminal.sendline(name)
            app.terminal.expect_exact(f"hello {name}\r\n")
            assert app.terminal.expect(["hello", pexpect.TIMEOUT], timeout=0.05) == 1
            app.terminal.close()
            assert is_alive(pid) and app.terminal.isalive()
            app.crash()
            app.terminal.expect(pexpect.EOF)
        app.launch()
        app.terminal.expect("name")
        app.terminal.sendcontrol("c")
        app.terminal.expect("stopped")


def test_text_that_never_comes_fails_and_an_awaited_timeout_is_no_check(tmp_path):
    with pytest.raises(pexpect.TIMEOUT) as raised, Session(ASKS, out=tmp_path) as app:
        app.launch()
        app.terminal.expect("name")
        app.terminal.expect("goodbye", timeout=0.05)
    assert raised.value.__notes__[0].startswith("FAIL: the terminal did not print what was expected")
    with pytest.raises(ScenarioUnknown, match="no check was judged"), Session(ASKS, out=tmp_path) as app:
        app.launch()
        app.crash()
        app.launch()
        app.terminal.expect(pexpect.TIMEOUT, timeout=0.05)


def test_text_from_before_a_crash_does_not_judge_the_crash(tmp_path):
    with pytest.raises(ScenarioUnknown, match="no check was judged"), Session(ASKS, out=tmp_path) as app:
        app.launch()
        app.wait("name")
        app.crash()
        app.terminal.expect("name")


def test_the_app_is_not_reaped_so_its_death_is_still_reported(tmp_path):
    with pytest.raises(ScenarioFailed, match="status 3"), Session(["sh", "-c", "exit 3"], out=tmp_path) as app:
        app.launch()
        app.terminal.expect(pexpect.EOF)


@pytest.mark.parametrize("method", ["expect", "expect_exact"])
def test_a_timeout_says_when_the_screen_shows_the_text(tmp_path, method):
    with Session(["sh", "-c", r"printf 'your \033[1mmessage'; read x"], out=tmp_path) as app:
        app.launch()
        app.wait(on_terminal="your message")
        for text, is_shown in [("your message", True), ("goodbye", False)]:
            with pytest.raises(pexpect.TIMEOUT) as raised:
                getattr(app.terminal, method)(text, timeout=0.05)
            assert ("wait(on_terminal=" in str(raised.value)) == is_shown
