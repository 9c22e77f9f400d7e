"""Recognises secrets by the names that they are given, in variables, options and URLs.

A name only ever decides what a report hides. It has no part in any verdict.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote

SHORTEST_SECRET = 4
"""Shorter values are not masked. Masking every `1` or `on` would ruin the report and hide nothing."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(token|secrets?|pass(words?|wd|phrase|code)?|credentials?|(api|access|secret|private|_)key|_pwd)(_|$)"
    r"|(^|_)(pw|pat|auth|authorization|cookie|(api|access|auth)_tokens)(_|$)"
)
_ONLY_ABOUT_A_SECRET = re.compile(
    r"^(no|ask|prompt|use|show|has)_|(sort|primary|foreign|public|cache)_key|(by|com|low|high)pass|(?<!secret)_id$"
    r"|_(file|dir|path|sock|socket|url|uri|host|port|name|user|store|type|mode|method|helper|stdin|length|limit)$"
)
"""Matches names such as `--no-password`, `TOKEN_FILE` and `SSH_AUTH_SOCK`, whose values are not secret."""
_SWITCH_VALUES = ("true", "false", "none", "null")

_VALUE = r"""(?P<value>"[^"\n]*"|\\+"[^"\n]*"|'[^'\n]*'|[^\s"'\\&;,]+)"""
_ASSIGNMENT = re.compile(rf"(?<![\w.-])(?P<name>[\w.-]{{2,64}})(?:=| = (?=[\"']))(?={_VALUE})")
"""Matches `name=value`, and `name = "value"` as source code has it."""
_OPTION_AND_VALUE = re.compile(rf"(?<!\S)(?P<name>--?[\w.-]{{2,64}})[ \t]+(?!-)(?={_VALUE})")
_LABEL_AND_VALUE = re.compile(rf"""(?<![\w.-])(?P<name>[\w.-]{{2,64}})\\*["']?:[ \t]*(?={_VALUE})""")
_AFTER_A_NAME = re.compile(r"""[=:](?<=[\w."'\\ -]{2}.)""")
"""Matches in every line that `_ASSIGNMENT` or `_LABEL_AND_VALUE` matches in, and is far quicker to search for."""
_URL_PASSWORD = re.compile(r"""://[^\s:/@\[]{0,200}:([^\s/?#]{1,500}|(?!\d+/|\$)[^\s"'@?#]{1,500})@""")
"""Matches the password in a URL. It may contain a slash, but `http://localhost:5173/@vite` has a port and a path."""
_URL_TOKEN = re.compile(r"https?://([\w-]{24,500}):?@")
"""Matches a token in place of a URL's user name, as Git hosts accept. A word under 24 characters counts as a name."""
_CREDENTIALS = re.compile(r"(?:Bearer|(?i:authorization\W{1,4}\w+)) ([\w.~+/=-]{8,})")
_CURL_PASSWORD = re.compile(
    r"""\bcurl\b(?:\\\n|[^\n]){0,2000}?\s(?:-[a-zA-Z]*[uU]\s*|--(?:proxy-)?user[\s=]+)"""
    r"""(?:"[^"\s:]*:([^"\n]+)"|'[^'\s:]*:([^'\n]+)'|[^\s:]*:([^\s"';|&]+))"""
)
"""Matches the password in `curl -u ada:X`. Other programs use that form for a user and a group, as Docker does."""
_PASSWORD_PROMPT = re.compile(r"(?i)(pass(word|phrase|code)|\b(pin|secret|token|api.?key))\b.{0,200}[:?>›]\s*$")
_YAML_ENTRY = re.compile(r"""(?P<name>[\w.-]+)["']?:\s+(?=(?P<value>.+?)(,\s*[\w.-]+:|\}|$))""")
_TYPING_ENTRY = re.compile(
    r"""(?:^|[{\[,]|-\s)\s*["']?(?:send|type)(?:["']:|:\s)\s*"""
    r"""(?:"((?:\\.|[^"])*)|'((?:''|[^'])*)|(.+?)(?=[\]}]*,[\s{]*[\w.-]+:\s|$))"""
)
"""Matches a `send` or `type` step in a line of YAML.

The typed text is in one of three groups, for double quotes, single quotes and no quotes.
"""
_NOT_LITERAL = re.compile(r"([\x00-\x1f\x7f]|\\[nrt]|(?<!\$)\$(?:\{[\w.]+\}|[A-Za-z_]\w*))")
"""Matches a control key or a variable in the text of a step that types."""


def is_named_like_a_secret(name: str) -> bool:
    words = "_".join(_WORD.findall(name)).lower()
    return bool(_SECRET_NAME.search(words) and not _ONLY_ABOUT_A_SECRET.search(words))


def of_variables(variables: Mapping[str, object], listed: Collection[str] = ()) -> Iterator[str]:
    """Yield each value whose name is in `listed` or is like a secret's, and any secret that is part of a value."""
    for name, value in variables.items():
        if not isinstance(value, str):
            continue
        if name in listed or (is_named_like_a_secret(name) and value.lower() not in _SWITCH_VALUES):
            yield value
        yield from of_command_text(value)


def of_output(text: str) -> Iterator[str]:
    """Yield the secrets that their form reveals: `token=X`, `token: X`, `Bearer X`, a password in a URL."""
    named = "\n".join(filter(_AFTER_A_NAME.search, text.split("\n")))
    yield from _named_values(_ASSIGNMENT, named)
    for found in _LABEL_AND_VALUE.finditer(named):  # Sentences such as "bad token: expired" have this form too.
        if is_named_like_a_secret(found["name"]) and _is_no_prose(found["value"]):
            yield _bare(found["value"])
    for password in _URL_PASSWORD.findall(text):
        yield from (password, unquote(password))
    yield from (*_URL_TOKEN.findall(text), *_CREDENTIALS.findall(text))


def _is_no_prose(value: str) -> bool:
    """Return whether the value is quoted or contains a digit, and so is unlikely to be a word of a sentence."""
    return value.startswith(('"', "'", "\\")) or bool(re.match(r"\w", value) and re.search(r"\d", value))


def asks_for_a_secret(prompt: str) -> bool:
    return bool(_PASSWORD_PROMPT.search(prompt))


def is_distinctive(value: str) -> bool:
    """Return whether a value is more than a word or a number, such as those in `auth=failed` and `max_token=4096`."""
    return not (value.isalpha() or value.isdigit())


def typed_parts(text: str) -> list[str]:
    """Return the parts of a step's text that could be passwords."""
    return [part for part in _NOT_LITERAL.split(text)[::2] if len(part) >= SHORTEST_SECRET]


def without_typed(text: str, stand_in: Callable[[str], str]) -> str:
    """Replace each part of a step's text that could be a password."""
    parts = typed_parts(text)
    return "".join(stand_in(each) if each in parts else each for each in _NOT_LITERAL.split(text))


def without_typed_in_yaml(line: str) -> str:
    """Overwrite the text that the steps in a line of YAML would type. Every column stays where it is."""
    for found in _TYPING_ENTRY.finditer(line):
        start, end = found.span(found.lastindex or 0)
        line = line[:start] + without_typed(line[start:end], lambda part: "*" * len(part)) + line[end:]
    return line


def hidden_in_yaml(line: str) -> str:
    """Overwrite the secret values in a line of YAML that may not even parse. Every column stays where it is."""
    for found in _YAML_ENTRY.finditer(line):
        if is_named_like_a_secret(found["name"]) and not found["value"].startswith("$"):
            line = line[: found.start("value")] + "*" * len(found["value"]) + line[found.end("value") :]
    for value in of_command_text(line):
        if len(value) >= SHORTEST_SECRET and not value.startswith("$"):
            line = line.replace(value, "*" * len(value))
    return line


def of_command_text(text: str) -> Iterator[str]:
    """Yield the secrets in a script or a command line, which may also hold `--token X`."""
    yield from of_output(text)
    yield from _named_values(_OPTION_AND_VALUE, text)
    yield from _curl_passwords(text)


def _curl_passwords(text: str) -> Iterator[str]:
    return map("".join, _CURL_PASSWORD.findall(text))


def of_arguments(words: Sequence[str]) -> Iterator[str]:
    """Yield the secrets in a command that has been split into words."""
    yield from _curl_passwords(shlex.join(words))
    for before, word in pairwise(["", *words]):
        name, equals, value = word.partition("=")
        if before.startswith("-") and "=" not in before and not word.startswith("-"):
            yield from of_variables({before: word})
        if equals and re.fullmatch(r"[\w.-]+", name):
            yield from of_variables({name: value})
        yield from of_command_text(word)


def of_this_process() -> frozenset[str]:
    """Return the secrets in the harness's own environment and command line."""
    return _of_process(tuple(os.environ.items()), tuple(sys.argv))


@lru_cache(maxsize=1)
def _of_process(environment: tuple[tuple[str, str], ...], arguments: tuple[str, ...]) -> frozenset[str]:
    return frozenset([*of_variables(dict(environment)), *of_arguments(arguments)])


def _named_values(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for found in pattern.finditer(text):
        if is_named_like_a_secret(found["name"]) and (value := _bare(found["value"])).lower() not in _SWITCH_VALUES:
            yield value


def _bare(value: str) -> str:
    """Return the value without its quotes and without any closing brackets that follow it."""
    return value.strip('\\"') if value.startswith("\\") else value.rstrip(")]}").strip("\"'")
