"""Translates key names and characters into DevTools key events, assuming a US keyboard."""

from typing import Any, NamedTuple

from harness.process.host import host

_SHIFT = 8
_MODIFIERS = {"alt": 1, "control": 2, "ctrl": 2, "meta": 4, "cmd": 4, "shift": _SHIFT}
"""The bit for each modifier key, as DevTools' `Input.dispatchKeyEvent` defines it."""
_MODIFIERS["controlormeta"] = _MODIFIERS[host.shortcut_modifier]
_CODES = {
    "Backspace": 8,
    "Tab": 9,
    "Enter": 13,
    "Escape": 27,
    "Space": 32,
    "PageUp": 33,
    "PageDown": 34,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
    "Insert": 45,
    "Delete": 46,
    **{f"F{number}": 111 + number for number in range(1, 13)},
}
"""The Windows virtual-key code of each named key. DevTools uses these codes on every system."""
_NAMES = {name.lower(): name for name in _CODES} | {"esc": "Escape", "return": "Enter"}
_NAMES |= {name.removeprefix("Arrow").lower(): name for name in _CODES}
_TYPED = {"Enter": "\r", "Space": " "}
_HELD = {2: ("Control", 17), 1: ("Alt", 18), _SHIFT: ("Shift", 16), 4: ("Meta", 91)}
_KEYS = {
    "`~": ("Backquote", 192),
    "-_": ("Minus", 189),
    "=+": ("Equal", 187),
    "[{": ("BracketLeft", 219),
    "]}": ("BracketRight", 221),
    "\\|": ("Backslash", 220),
    ";:": ("Semicolon", 186),
    "'\"": ("Quote", 222),
    ",<": ("Comma", 188),
    ".>": ("Period", 190),
    "/?": ("Slash", 191),
    **{f"{digit}{sign}": (f"Digit{digit}", 48 + digit) for digit, sign in enumerate(")!@#$%^&*(")},
    **{letter.lower() + letter: (f"Key{letter}", ord(letter)) for letter in map(chr, range(65, 91))},
}
"""The DOM code and virtual-key code of each character key, indexed by what it types without and with Shift."""
_KEY_OF = {character: pair for pair in _KEYS for character in pair}


class Key(NamedTuple):
    key: str
    code: str = ""
    number: int = 0
    text: str = ""
    modifiers: int = 0
    held: int = 0
    """The bits of the modifiers that the user named. Each of those gets key-down and key-up events of its own."""

    @property
    def unshifted(self) -> str:
        """The character that this key types without Shift."""
        return _KEY_OF.get(self.key, self.key)[0]

    def events(self) -> list[dict[str, Any]]:
        common = {"key": self.key, "code": self.code, "windowsVirtualKeyCode": self.number, "modifiers": self.modifiers}
        down = {"type": "keyDown", "text": self.text} if self.text else {"type": "rawKeyDown"}
        events, modifiers = [common | down, common | {"type": "keyUp"}], self.held
        for bit, (name, number) in reversed(_HELD.items()):
            if self.held & bit:
                key = {"key": name, "code": f"{name}Left", "windowsVirtualKeyCode": number, "location": 1}
                before, after = (
                    {"type": "rawKeyDown", "modifiers": modifiers},
                    {"type": "keyUp", "modifiers": modifiers ^ bit},
                )
                events, modifiers = [key | before, *events, key | after], modifiers ^ bit
        return events


def modifier_names(bits: int) -> list[str]:
    return [name for bit, (name, _) in _HELD.items() if bits & bit]


def _named(name: str) -> Key:
    return Key(" " if name == "Space" else name, name, _CODES[name], _TYPED.get(name, ""))


def for_character(character: str) -> Key:
    if name := {"\n": "Enter", "\t": "Tab", " ": "Space"}.get(character):
        return _named(name)
    if pair := _KEY_OF.get(character):
        return Key(character, *_KEYS[pair], character, _SHIFT * (character == pair[1]))
    return Key(character, text=character)


def parse_key(text: str) -> Key:
    """Parse a key or shortcut such as `Enter`, `a`, `Control+s` or `Control++`. Raise ValueError if it is unknown."""
    *held, name = [*text[:-1].split("+")[:-1], "+"] if text == "+" or text.endswith("++") else text.split("+")
    if unknown := [each for each in held if each.lower() not in _MODIFIERS]:
        raise ValueError(f"{unknown[0]!r} is not a modifier: Control, Alt, Shift, Meta or ControlOrMeta")
    modifiers = sum({_MODIFIERS[each.lower()] for each in held})
    if len(name) == 1:
        # In a shortcut such as Control+S, the capital letter names the key and does not imply Shift.
        shifted = _KEY_OF.get(name, name.upper())[-1]
        key = for_character(shifted if modifiers & _SHIFT else name.lower() if modifiers else name)
    elif name.lower() in _NAMES:
        key = _named(_NAMES[name.lower()])
    else:
        raise ValueError(f"{name!r} is not a key: one character, or one of {', '.join(list(_CODES)[:15])}, F1 to F12")
    return key._replace(
        modifiers=modifiers | key.modifiers, held=modifiers, text="" if modifiers & ~_SHIFT else key.text
    )
