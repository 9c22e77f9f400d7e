"""Rewrites a script so that `sh -e` fails in two cases that it normally ignores.

The first case is a `!` line whose command succeeds. The second is a command before a `|` that could not be run or was
killed. Guard code is inserted around those commands. Nothing is removed, and every line keeps its number.
"""

import re
from typing import NamedTuple

_PRELUDE = (
    "trap 'exit 1' USR2; "
    '_broke() { case $- in *e*) echo "line $2: $3 ended with status $1" >&2; kill -s USR2 $$;; esac; }; '
    # Status 141 is SIGPIPE, which means only that the next command stopped reading.
    "_head() { case $1 in 141) ;; 12[679]|1[345]?) _broke $1 $2 'a command before a |';; esac; }; "
    "_negated() { case $1 in 12[67]) _broke $1 $2 'the command after !';; esac; return $1; }; "
    '_held() { case $- in *e*) echo "line $1: the command after ! succeeded" >&2;; esac; return 1; }; '
)
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||;;|[;&|()\n]|\Z")
_REDIRECTION = re.compile(r"<<-?|[<>]&|>\||>>|<>|[<>]")
_WORD_END = re.compile(r"[ \t\n;&|()<>]|\Z")
_OPAQUE = re.compile(r"\\.|`(?:\\.|[^`\\])*`|\$\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)", re.DOTALL)
_ASKS_WHAT_EXISTS = re.compile(r"(command|type|hash)\s")
_CLOSERS = ("", ")", "}", ";;", "then", "elif", "else", "fi", "do", "done", "esac")


class _Token(NamedTuple):
    text: str
    start: int
    is_operator: bool


class _Guard(NamedTuple):
    """Holds the text to insert before and after one command of the script."""

    start: int
    end: int
    before: str
    after: str


def strict(script: str) -> str:
    """Return the shell script with code added that catches the failures which `sh -e` ignores, as in a pipeline.

    A script that cannot be parsed is returned unchanged.
    """
    try:
        guards = _PipelineFinder(script).whole()
    except (ValueError, RecursionError):
        return script
    # Where insertions share a position, the inner guard must close first and the outer guard must open first.
    insertions = sorted(
        [(each.end, 0, -each.start, each.after) for each in guards]
        + [(each.start, 1, -each.end, each.before) for each in guards]
    )
    for position, _, _, text in reversed(insertions):
        script = script[:position] + text + script[position:]
    return _PRELUDE + script if guards else script


class _PipelineFinder:
    """Parses enough of the POSIX shell grammar to find pipelines, and raises ValueError on syntax it does not know."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._at = self._taken_to = 0
        self._next: _Token | None = None
        self._documents: list[re.Pattern[str]] = []
        """Holds patterns for the closing lines of the here-documents that begin on the next line."""
        self._guards: list[_Guard] = []

    def whole(self) -> list[_Guard]:
        """Parse the whole script, and return the code to insert around each command whose failure `sh -e` ignores."""
        self._list()
        self._take("")
        return self._guards

    def _peek(self) -> _Token:
        if not self._next:
            start = self._at = self._past(_BLANKS) or self._at
            if operator := _OPERATOR.match(self._script, start):
                self._at = operator.end()
                while operator[0] == "\n" and self._documents:
                    if not (closing := self._documents.pop(0).search(self._script, self._at)):
                        raise ValueError
                    self._at = closing.end()
            elif end := self._past(_REDIRECTION):
                self._at = end
            else:
                while not _WORD_END.match(self._script, self._at):
                    self._skip_piece(quoted=False)
            self._next = _Token(operator[0] if operator else self._script[start : self._at], start, bool(operator))
        return self._next

    def _past(self, pattern: re.Pattern[str]) -> int | None:
        found = pattern.match(self._script, self._at)
        return found.end() if found else None

    def _skip_piece(self, *, quoted: bool) -> None:
        """Move past one character of a word, or past a whole quotation or substitution."""
        script, at = self._script, self._at
        if at >= len(script):
            raise ValueError
        if end := self._past(_OPAQUE):
            self._at = end
        elif script.startswith("$(", at):
            self._at, taken_to = at + 2, self._taken_to
            self._list()
            self._take(")")
            self._taken_to = taken_to
        elif script[at] == "'" and not quoted:
            self._at = script.index("'", at + 1) + 1
        elif script.startswith(('"', "${"), at):
            closer = '"' if script[at] == '"' else "}"
            self._at += 1
            while not script.startswith(closer, self._at):
                self._skip_piece(quoted=quoted or closer == '"')
            self._at += 1
        else:
            self._at += 1

    def _take(self, *wanted: str) -> str:
        """Consume and return the next token, which must be one of `wanted` if any are given."""
        token, self._next = self._peek(), None
        if token.text not in wanted if wanted else not token.text:
            raise ValueError
        self._taken_to = token.start + len(token.text)
        return token.text

    def _skip(self, *texts: str) -> None:
        while self._peek().text in texts:
            self._take()

    def _unguard(self, start: int) -> None:
        """Cancel the added failure checks for the commands from the offset `start` onwards.

        The script tests the status of those commands itself, or does not wait for them.
        """
        self._guards = [each for each in self._guards if not start <= each.start < self._taken_to]

    def _list(self) -> None:
        self._skip("\n")
        while self._peek().text not in _CLOSERS:
            first = start = self._peek().start
            self._pipeline(is_alone=True)
            while self._peek().text in ("&&", "||"):
                self._unguard(start)
                self._take()
                self._skip("\n")
                start = self._peek().start
                self._pipeline(is_alone=False)
            if self._peek().text == "&":
                self._unguard(first)
            self._skip("\n", ";", "&")

    def _pipeline(self, *, is_alone: bool) -> None:
        first = self._peek().start
        line = self._script.count("\n", 0, first) + 1
        negated = self._peek().text == "!" and self._take()
        body = start = self._peek().start
        self._command()
        while self._peek().text == "|":
            # Add no guard to a command that reads `$?`, because the guard sets a trap, which resets `$?`.
            if "$?" not in self._script[start : self._taken_to]:
                self._guards.append(_Guard(start, self._taken_to, f"{{ trap '_head $? {line}' EXIT; ", "; }"))
            self._take()
            self._skip("\n")
            start = self._peek().start
            self._command()
        if negated and is_alone:
            self._guards.append(_Guard(first, self._taken_to, "", f" || _held {line}"))
            if not _ASKS_WHAT_EXISTS.match(self._script, body):
                self._guards.append(_Guard(body, self._taken_to, "{ ", f" || _negated $? {line}; }}"))

    def _condition(self, closer: str) -> None:
        start = self._taken_to
        self._list()
        self._unguard(start)
        self._take(closer)
        self._list()

    def _command(self) -> None:
        word = self._peek().text
        if word in ("(", "{"):
            self._take()
            self._list()
            self._take(")" if word == "(" else "}")
        elif word == "if":
            while self._peek().text in ("if", "elif"):
                self._take()
                self._condition("then")
            if self._take("else", "fi") == "else":
                self._list()
                self._take("fi")
        elif word in ("while", "until"):
            self._take()
            self._condition("do")
            self._take("done")
        elif word == "for":
            while self._take() != "do":
                pass
            self._list()
            self._take("done")
        elif word == "case":
            self._case()
        elif self._peek().is_operator:
            raise ValueError
        self._words()
        # A name followed by `()` defines a function.
        if self._peek().text == "(":
            self._take()
            self._take(")")
            self._skip("\n")
            self._command()

    def _case(self) -> None:
        while self._take() != "in":
            pass
        self._skip("\n")
        while self._peek().text != "esac":
            while self._take() != ")":
                pass
            self._list()
            self._skip(";;", "\n")
        self._take()

    def _words(self) -> None:
        # These words belong to bash, whose grammar this parser does not know.
        if self._peek().text in ("[[", "function"):
            raise ValueError
        while not self._peek().is_operator:
            if (word := self._take()) in ("<<", "<<-"):
                name = re.escape(re.sub(r"['\"\\]", "", self._take()))
                self._documents.append(re.compile(rf"^\t*{name}$" if word == "<<-" else f"^{name}$", re.MULTILINE))
