"""Finds the files that the app loaded as code although their names do not show it.

The tracer cannot tell sourcing a file from reading it, so this module looks at the text of the scripts.
"""

import os
import re
from collections.abc import Collection, Iterable

from harness.process.interpreters import INTERPRETER

_MOST_BYTES = 1 << 20
_LOADER = rf"(?<![\w.-])(?:\.|source|{INTERPRETER}|require|import|load|dofile|exec)[ \t(]+"
_FOLDER = r"(?:\$\([^\n()]*\)|[^\s;&|(]){0,300}/"
_BY_VARIABLE = re.compile(r"""(?:^|[;&|({]|then|do)\s*(?:\.|source)\s+"?\$\{?\w+\}?"?\s*(?:$|[;&|)])""", re.MULTILINE)
_CODE = re.compile(r"^\s*(?:\w+ ?\(\) *\{|export \w+=|module\.exports\b|exports\.\w+ *=|def \w+\(.*:$)", re.MULTILINE)


def _text(path: str) -> str:
    """Return the beginning of a text file, or empty text if the file is binary or unreadable."""
    try:
        with open(path, "rb") as file:
            content = file.read(_MOST_BYTES)
    except OSError:
        return ""
    return "" if b"\0" in content else content.decode(errors="replace")


def find_sourced(suspects: Collection[str], read: Iterable[str], commands: Iterable[str]) -> tuple[set[str], set[str]]:
    """Return two subsets of `suspects`: those that are code, and those that a shell script may have sourced.

    The second subset matters when a script sources a file through a variable, as in `. "$file"`. `read` lists the files
    that the app read, and `commands` the command lines that started the app.
    """
    texts = {path: text for path in suspects if os.path.isfile(path) and (text := _text(path))}
    if not texts:
        return set(), set()
    scripts = "\n".join([*commands, *map(_text, filter(os.path.isfile, read))])

    def is_named(path: str) -> bool:
        name = re.escape(os.path.basename(path))
        return bool(re.search(rf"{_LOADER}(?:{_FOLDER})?['\"]?{name}(?![\w./-])", scripts))

    bare = {path for path in texts if not os.path.splitext(path)[1]}
    code = {path for path in texts if is_named(path) or (path in bare and _CODE.search(texts[path]))}
    return code, bare - code if _BY_VARIABLE.search(scripts) else set()
