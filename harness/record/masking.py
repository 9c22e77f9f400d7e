"""Hides secrets in the stored run, and escapes any text that cannot be encoded as UTF-8."""

import json
import re
from base64 import b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from harness.record import secrets
from harness.record.secrets import SHORTEST_SECRET

MASK = "***"
_NEVER_MASKED = {
    *("file", "case", "sandbox", "kind", "fault", "faults", "fs", "plan", "order", "marks", "allow_write", "id"),
    *("Attachment.path", "Finding.report", "Part.step", "GateRow.name", "GateRow.files"),
}
"""The fields that programs use as paths or compare. Masking one could break a link or change a verdict."""
_OTHER_SPELLINGS = {" ": ["+"], "'": ["'\"'\"'", "&#x27;", "&#39;"], '"': ["&quot;"], "&": ["&amp;"]}
_OTHER_SPELLINGS |= {"<": ["&lt;"], ">": ["&gt;"]}
_CUT_HERE = r"(?=(?:[%\\&][\w%\\#]{0,11})?…)"
"""Matches where a message was clipped, even inside an escape, so that the first part of a secret is masked too."""
_BASE64_SIGNS = {"+": r"\+|-|%2[Bb]|\\u002[Bb]", "/": r"\\?/|_|%2[Ff]"}
"""Maps the Base64 digits `+` and `/` to regexes that also match them in URL-safe Base64, in a URL and in JSON."""
_TELLING_DIGITS = 12
"""An encoded secret that is cut short is still masked if this many digits remain. The value is our own choice."""

T = TypeVar("T")


class Masker:
    """Masks the given secrets, those of the harness's own environment, and any in a form such as `token=X`."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self.secrets = _long_lines([*given, *secrets.of_this_process()])

    def text(self, text: str) -> str:
        if any(secrets.of_output(text)):
            text = "\n".join(map(self._without_shown, text.split("\n")))
        for secret in self.secrets:
            for pattern in _encodings_to_seek(text, secret):
                text = pattern.sub(MASK, text)
        return _encodable(_without(self.secrets, text))

    def _without_shown(self, line: str) -> str:
        """Mask each value that this line shows to be a secret, as in `token=X`, wherever it occurs in the line.

        Other lines keep the value, because it may be an ordinary word.
        """
        shown = list(secrets.of_output(line))
        return _without(_long_lines([*self.secrets, *shown]), line) if shown else line

    def found_in(self, text: str) -> list[str]:
        """Return the known secrets that occur in the text, in any spelling or encoding."""
        return [
            each
            for each in self.secrets
            if (_may_hold(text, each) and _any_spelling(each).search(text))
            or any(pattern.search(text) for pattern in _encodings_to_seek(text, each))
        ]

    def pieces_in(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the pieces of each known secret that runs from one line into the next, as when `base64` wraps it."""
        bare = [line.strip() for line in lines]
        joined, breaks = "".join(bare), list(accumulate(map(len, bare)))
        for secret in self.found_in(joined):
            for pattern in (_any_spelling(secret), *_encodings_to_seek(joined, secret)):
                for start, end in (found.span() for found in pattern.finditer(joined)):
                    if inside := breaks[bisect_right(breaks, start) : bisect_left(breaks, end)]:
                        yield from (joined[first:last] for first, last in pairwise([start, *inside, end]))

    def record(self, value: T) -> T:
        """Mask all the text in a part of the record, in place."""
        part: Any = value
        if type(part) is str:
            part = self.text(part)
        elif type(part) is tuple:
            part = tuple(map(self.record, part))
        elif isinstance(part, list):
            part[:] = map(self.record, part)
        elif isinstance(part, dict):
            part.update({key: self.record(item) for key, item in part.items()})
        elif hasattr(part, "__struct_fields__"):
            # The probe masks only plain data, and so never has to load msgspec.
            from msgspec.structs import force_setattr  # noqa: PLC0415

            for name in part.__struct_fields__:
                is_kept = name in _NEVER_MASKED or f"{type(part).__name__}.{name}" in _NEVER_MASKED
                force_setattr(part, name, (_only_encodable if is_kept else self.record)(getattr(part, name)))
        masked: T = part
        return masked


def _without(hidden: list[str], text: str) -> str:
    for secret in hidden:
        if _may_hold(text, secret):
            text = _any_spelling(secret).sub(MASK, text)
    return text


def _long_lines(values: Iterable[str]) -> list[str]:
    """Split secrets into lines, and return those long enough to mask.

    The longest come first, as one may contain another.
    """
    lines = {
        line for value in values for line in value.splitlines() if len(line) >= SHORTEST_SECRET and line.strip("*")
    }
    return sorted(lines, key=lambda line: (-len(line), line))


def _may_hold(text: str, secret: str) -> bool:
    """Return False if the text lacks the secret's first letters and digits, which no escaping changes.

    This avoids compiling a regex for each line of a long secret, such as a private key, in every run.
    """
    return re.split("[^A-Za-z0-9]", secret[:SHORTEST_SECRET], maxsplit=1)[0] in text


@lru_cache(maxsize=1024)
def _any_spelling(secret: str) -> re.Pattern[str]:
    """Return a regex that matches the secret, whether plain or escaped for a URL, JSON, Python, a regex, a shell or
    HTML.
    """
    parts = []
    for at, character in enumerate(secret):
        spellings = [re.escape(character)]
        if not (character.isascii() and character.isalnum()):
            escaped = [json.dumps(character)[1:-1], repr(character)[1:-1], f"\\{character}", f"\\u{ord(character):04x}"]
            in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
            others = dict.fromkeys([*escaped, in_url.replace("%", r"\x"), *_OTHER_SPELLINGS.get(character, [])])
            others = dict.fromkeys([json.dumps(escaped[0])[1:-1], *others])  # JSON may be quoted in JSON.
            spellings = [
                f"(?i:{in_url.replace('%', '%(?:25)?')})",
                *(f"(?i:{re.escape(each)})" for each in others if each != character),
                *spellings,
            ]
        parts.append(f"(?:{'|'.join(spellings + [_CUT_HERE] * (at >= SHORTEST_SECRET))})")
    return re.compile("".join(parts))


def _encodings_to_seek(text: str, secret: str) -> Iterator[re.Pattern[str]]:
    """Yield a regex for each encoding of the secret whose first digits are in the text."""
    return (_any_digits(digits) for beginning, digits in _encodings(secret) if beginning in text)


@lru_cache(maxsize=4096)
def _encodings(secret: str) -> list[tuple[str, tuple[str, ...]]]:
    """Return the encodings of the secret in hex and in Base64.

    Each is a pair: a few of its digits, for a quick search, and the digits that may stand at each of its positions.

    Base64 encodes three bytes at a time, so a secret inside a longer text has three forms. Its first and last digits
    can share bits with the bytes around it, so those are tried with all 16 values of a half byte. Every bit of the
    secret must then match, which keeps a short secret from hiding ordinary text.
    """
    data = secret.encode(errors="replace")
    found = [(each[:_TELLING_DIGITS], tuple(each)) for each in {data.hex(), data.hex().upper(), data.hex(" ")}]
    for shift in range(3):
        forms = [b64encode(fill * shift + data + fill).decode() for fill in (bytes([17 * n]) for n in range(16))]
        first, last = 8 * shift // 6, (8 * (shift + len(data)) - 1) // 6
        head, tail = ("".join({form[at] for form in forms}) for at in (first, last))
        middle = forms[0][first + 1 : last]
        found.append((max(re.split("[+/]", middle[: _TELLING_DIGITS - 1]), key=len), (head, *middle, tail)))
    return found


@lru_cache(maxsize=1024)
def _any_digits(digits: tuple[str, ...]) -> re.Pattern[str]:
    parts = []
    for at, choices in enumerate(digits):
        spellings = [_BASE64_SIGNS.get(each, each) for each in choices]
        parts.append(f"(?:{'|'.join(spellings + [_CUT_HERE, '$'] * (at >= _TELLING_DIGITS))})")
    return re.compile("".join(parts), re.MULTILINE)


def _only_encodable(value: Any) -> Any:
    return (
        _encodable(value) if type(value) is str else list(map(_only_encodable, value)) if type(value) is list else value
    )


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
