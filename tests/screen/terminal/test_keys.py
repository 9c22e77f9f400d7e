"""`press` and `type` in a terminal."""

import pytest

from harness.screen.pages.keys import for_character, parse_key
from harness.screen.terminal.emulator import Emulator

APPLICATION_CURSOR, OTHER_KEYS, KITTY, KITTY_RELEASES = b"\x1b[?1h", b"\x1b[>4;2m", b"\x1b[>1u", b"\x1b[>3u"


@pytest.mark.parametrize(
    ("mode", "key", "sent"),
    [
        (b"", "Enter", b"\r"),
        (b"", "Escape", b"\x1b"),
        (b"", "Backspace", b"\x7f"),
        (b"", "Space", b" "),
        (b"", "Shift+Tab", b"\x1b[Z"),
        (b"", "Delete", b"\x1b[3~"),
        (b"", "PageDown", b"\x1b[6~"),
        (b"", "F5", b"\x1b[15~"),
        (b"", "Control+c", b"\x03"),
        (b"", "Control+Space", b"\x00"),
        (b"", "Alt+b", b"\x1bb"),
        (b"", "Alt+Shift+b", b"\x1bB"),
        (b"", "Up", b"\x1b[A"),
        (b"", "Control+Left", b"\x1b[1;5D"),
        (APPLICATION_CURSOR, "Up", b"\x1bOA"),
        (APPLICATION_CURSOR, "Home", b"\x1bOH"),
        (OTHER_KEYS, "Shift+Enter", b"\x1b[27;2;13~"),
        (KITTY, "Escape", b"\x1b[27u"),
        (KITTY, "Shift+Enter", b"\x1b[13;2u"),
        (KITTY, "Control+Shift+1", b"\x1b[49;6u"),
        (KITTY + b"\x1b[<u", "Escape", b"\x1b"),
        (KITTY_RELEASES, "Escape", b"\x1b[27u\x1b[27;1:3u"),
    ],
)
def test_a_key_sends_what_the_mode_asks_for(mode, key, sent):
    emulator = Emulator(80, 24)
    emulator.feed(mode)
    assert emulator.encode(parse_key(key)) == sent


@pytest.mark.parametrize("mode", [b"", KITTY])
def test_typed_text_arrives_as_it_is(mode):
    emulator, text = Emulator(80, 24), "aZ !~é日本\t\x01\n"
    emulator.feed(mode)
    assert b"".join(emulator.encode(for_character(each)) for each in text) == text.replace("\n", "\r").encode()


def test_keys_reach_an_app_that_waits_for_them_in_the_mode_that_it_set_before_a_flood(harness):
    harness.run(r"""
        app: [sh, -c, 'printf "\033[?1h"; seq 50000; echo ready; read line; echo "got $$line" | cat -v; read end']
        steps: [launch, wait: ^ready, type: Hi, press: Up, press: Enter, wait: 'got Hi\^\[OA$']
    """).passes()


def test_keys_are_not_lost_in_the_terminal_of_an_app_that_may_yet_open_a_window(harness):
    outcome = harness.run("""
        app: sleep 60
        steps: [launch, {press: Escape, terminal: true}, {press: Escape, timeout: 300ms}, wait: {on_terminal: never}]
    """).is_unknown("say terminal: true")
    assert [step["verdict"] for step in outcome.scenario["steps"]][:3] == ["pass", "pass", "unknown"]
