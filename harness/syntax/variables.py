"""`$name` and its relatives. Substitution happens once, and a value stays text."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from harness.record import secrets
from harness.syntax.needs import Need
from harness.syntax.nodes import closest

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
RUN_TIME_NAMES = ("data", "home", "tmp", "port", "cdp_port")
BUILT_IN = (*RUN_TIME_NAMES, "here", "python", "pid", "env", "manifest", "i")
_REFERENCE = rf"\$(?:\$|\{{(?P<braced>[^{{}}]*)\}}|(?P<bare>{NAME.pattern}(?:\.\w+)*))"
_IN_TEXT = re.compile(_REFERENCE, re.ASCII)
_IN_REGEX = re.compile(rf"\\.|(?P<group>\(\?<(?=[A-Za-z_]))|{_REFERENCE}", re.ASCII)
_NAMED_PORT = re.compile(r"\bport[_.](\w+)", re.ASCII)
_USES_CDP_URL = re.compile(r"(\$\{?|vars\.)cdp_url\b")
_ONLY_WITHIN = {
    "i": "$i exists only inside repeat",
    "manifest": "$manifest exists only inside each_manifest",
    "pid": "$pid.NAME needs an earlier start with that name",
    "env": "write $env.NAME",
}


STAND_IN = "1"
"""Most types can read it."""


class Pending:
    """In a rehearsal, a value that only the run will know."""

    def __init__(self, *, has_fields: bool = False) -> None:
        self.has_fields = has_fields


class Document(dict[str, object]):
    """A mapping that has a text of its own, as `$manifest` has its path."""

    def __init__(self, text: str, fields: Mapping[str, object]) -> None:
        super().__init__(fields)
        self.text = text


class UnknownName(ValueError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def as_text(value: object) -> str:
    if isinstance(value, Document):
        return value.text
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def literal(text: str) -> str:
    """Written so that no part of it is taken for a variable."""
    return text.replace("$", "$$")


def names_in(text: str) -> list[str]:
    """The variables that it uses."""
    references = (found["braced"] or found["bare"] for found in _IN_TEXT.finditer(text))
    return [each.strip().partition(".")[0] for each in references if each]


class Variables:
    """Without `port_named` this is a rehearsal, and `pending_uses` counts the stand-ins handed out."""

    def __init__(self, values: Mapping[str, object], port_named: Callable[[str], int] | None = None) -> None:
        self.values = dict(values)
        self.pids: dict[str, object] = {}
        self.secrets: set[str] = set()
        """The values that reports must mask. Copies of these variables share the one set."""
        self.secret_names: list[str] = []
        """What the scenario's `secrets` lists."""
        self.uses = 0
        self.pending_uses = 0
        self.specs: list[Any] = []
        """The steps and checks met in a rehearsal."""
        self.needs: set[Need] = set()
        self.programs: set[str] = set()
        """The programs that they need on PATH."""
        self.names: set[str] = set()
        """The names that they gave to commands and companions."""
        self.snapshots = {"start"}
        """The snapshots that will have been taken by this point."""
        self.has_app = False
        self.has_unforeseen_names = False
        """Some name comes from a variable that only the run will know."""
        self.find_cdp_url: Callable[[], str] | None = None
        """Asked at each use, as each launch has its own. A scenario's own variable of that name comes first."""
        self._port_named = port_named

    def define(self, values: Mapping[str, str]) -> None:
        """Add the values that a marker's named groups have matched."""
        self.values.update(values)
        self.secrets.update(secrets.of_variables(values, self.secret_names))

    def require_name(self, name: str | None) -> None:
        if name and name not in self.names and not self.has_unforeseen_names:
            close = closest(name, self.names)
            hint = f"; did you mean {close!r}?" if close else ""
            raise ValueError(f"no earlier run, shell or start step is called {name!r}{hint}")

    def require_program(self, name: str) -> None:
        if not os.path.dirname(name) and name != STAND_IN:  # a path may be made by an earlier step
            self.programs.add(name)

    @contextmanager
    def having(self, values: Mapping[str, object]) -> Iterator[None]:
        hidden = {name: self.values[name] for name in values if name in self.values}
        self.values.update(values)
        try:
            yield
        finally:
            for name in values:
                self.values.pop(name, None)
            self.values.update(hidden)

    def expand(self, text: str, escape: Callable[[str], str] = str) -> str:
        return _IN_TEXT.sub(lambda found: self._replace(found, escape), text) if "$" in text else text

    def expand_regex(self, pattern: str) -> str:
        """Here `$` also ends a line, so what names no variable is left as it is."""

        def replace(found: re.Match[str]) -> str:
            if found["group"]:  # a named group, as JavaScript spells it
                return "(?P<"
            name = (found["braced"] or found["bare"] or "").partition(".")[0]
            if found[0] == "$$" or name in self.values or name in ("env", "pid", "port", "cdp_port"):
                return self._replace(found, re.escape)
            self.uses += bool(name)  # a later match may yet define it
            return found[0]

        return _IN_REGEX.sub(replace, pattern)

    def value_of(self, text: str) -> object:
        """As `expand`, but a variable that is the whole text keeps its type."""
        found = _IN_TEXT.fullmatch(text)
        expanded = self.expand(text)
        if not found or found[0] == "$$":
            return expanded
        value, rest = self._look_up((found["braced"] or found["bare"]).strip().split("."))
        return expanded if rest else value

    def _replace(self, found: re.Match[str], escape: Callable[[str], str]) -> str:
        if found[0] == "$$":
            return escape("$")
        self.uses += 1
        braced = found["bare"] is None
        value, rest = self._look_up((found["braced"] if braced else found["bare"]).strip().split("."))
        if isinstance(value, Pending):
            self.pending_uses += 1
            value = STAND_IN
        if rest and braced:
            raise UnknownName(f"{found[0]} has no field {rest[0]!r}", "close the brace before the dot")
        return escape(as_text(value)) + "".join(f".{part}" for part in rest)

    def _look_up(self, path: list[str]) -> tuple[object, list[str]]:
        """The value, and the end of the path that was only text after it."""
        name, *rest = path
        if name == "env" and rest:
            if rest[0] not in os.environ:
                raise UnknownName(f"the environment has no {rest[0]}", "set it, or use vars and --var")
            self.secrets.add(os.environ[rest[0]])
            return os.environ[rest[0]], rest[1:]
        if name == "pid" and rest and rest[0] in self.pids:
            return self.pids[rest[0]], rest[1:]
        if name == "port":
            return self.port("_".join([name, *rest[:1]])), rest[1:]
        if name == "cdp_port":
            return self.port(name), rest
        if name == "cdp_url" and name not in self.values:
            return self.find_cdp_url() if self.find_cdp_url else Pending(), rest
        if name not in self.values:
            raise UnknownName(f"unknown variable ${'.'.join(path[:2]) if name == 'pid' else name}", self._hint(name))
        value = self.values[name]
        while rest and isinstance(value, Mapping):
            if rest[0] not in value:
                raise UnknownName(f"${name} has no field {rest[0]!r}", f"it has: {', '.join(value)}")
            value = value[rest.pop(0)]
        return value, [] if isinstance(value, Pending) and value.has_fields else rest

    def port(self, name: str) -> object:
        if name not in self.values:
            self.values[name] = self._port_named(name) if self._port_named else Pending()
        return self.values[name]

    def _hint(self, name: str) -> str:
        if name in _ONLY_WITHIN:
            return _ONLY_WITHIN[name]
        if name in os.environ:
            return f"write $env.{name} for the environment's, or $${name} to pass the dollar sign on"
        close = closest(name, {*self.values, *RUN_TIME_NAMES})
        return f"did you mean ${close}?" if close else "define it under vars, or write $$ for a dollar sign"

    def for_script(self, script: str) -> dict[str, object]:
        """Every value, for a script that is never rewritten. It gets the ports that it mentions."""
        for name in ("port", "cdp_port", *(f"port_{name}" for name in _NAMED_PORT.findall(script))):
            if name in script or name.startswith("port_"):
                self.port(name)
        wants_url = _USES_CDP_URL.search(script) and "cdp_url=" not in script
        return {**({"cdp_url": self._look_up(["cdp_url"])[0]} if wants_url else {}), **self.values, "pid": self.pids}

    def environment(self, script: str) -> dict[str, str]:
        """The same as environment variables: `$manifest.id` is `$manifest_id`."""
        flat = dict(_flatten("", self.for_script(script)))
        # Only what it mentions, beyond the plain names: a large manifest would not fit an environment.
        return {
            name: text
            for name, text in flat.items()
            if NAME.fullmatch(name) and "\0" not in text and (name in script or len(text) < 4096)
        }


def _flatten(prefix: str, values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(f"{prefix}{name}_", value)
        if isinstance(value, Document) or not isinstance(value, Mapping):
            yield f"{prefix}{name}", as_text(value)
