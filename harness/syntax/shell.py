"""Makes `sh -e` fail on two things that it lets pass: a `!` line, and a pipeline's head that never ran or was killed.

Guards are put around those commands. Nothing is taken out and no line moves. A script that this cannot follow is left
as it is, for the shell to judge.
"""

import re
from typing import NamedTuple

_PRELUDE = (
    "trap 'exit 1' USR2; "
    '_broke() { case $- in *e*) echo "line $2: $3 ended with status $1" >&2; kill -s USR2 $$;; esac; }; '
    # 141 is SIGPIPE, which only says that the reader had enough.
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
    start: int
    end: int
    before: str
    after: str


def strict(script: str) -> str:
    if "|" not in script and "!" not in script:
        return script
    try:
        guards = _Parser(script).whole()
    except (ValueError, RecursionError):
        return script
    # At one position: the inner guard closes first, and the outer one opens first.
    insertions = sorted(
        [(each.end, 0, -each.start, each.after) for each in guards]
        + [(each.start, 1, -each.end, each.before) for each in guards]
    )
    for position, _, _, text in reversed(insertions):
        script = script[:position] + text + script[position:]
    return _PRELUDE + script if guards else script


class _Parser:
    """As much of POSIX's grammar as it takes to find pipelines. Raises ValueError where it is lost."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._at = self._taken_to = 0
        self._next: _Token | None = None
        self._documents: list[re.Pattern[str]] = []
        """The closing lines of here-documents that begin on the next line."""
        self._guards: list[_Guard] = []

    def whole(self) -> list[_Guard]:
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
        """One character of a word, or a whole quotation or substitution."""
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
        token, self._next = self._peek(), None
        if token.text not in wanted if wanted else not token.text:
            raise ValueError
        self._taken_to = token.start + len(token.text)
        return token.text

    def _skip(self, *texts: str) -> None:
        while self._peek().text in texts:
            self._take()

    def _unguard(self, start: int) -> None:
        """The script looks at the status of these commands itself, or does not wait for them."""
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
            if "$?" not in self._script[start : self._taken_to]:  # setting a trap would reset it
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
        if self._peek().text == "(":  # a function's definition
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
        if self._peek().text in ("[[", "function"):  # bash's own grammar
            raise ValueError
        while not self._peek().is_operator:
            if (word := self._take()) in ("<<", "<<-"):
                name = re.escape(re.sub(r"['\"\\]", "", self._take()))
                self._documents.append(re.compile(rf"^\t*{name}$" if word == "<<-" else f"^{name}$", re.MULTILINE))
