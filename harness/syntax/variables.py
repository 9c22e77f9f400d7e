"""Substitutes variables such as `$name`, `${name}` and `$env.NAME`. A substituted value is never expanded again."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from harness.record import secrets
from harness.syntax.needs import Need
from harness.syntax.nodes import Place, closest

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
"""The text that stands for a value that only the run will know, while a scenario is validated.

It is "1" because most field types accept that.
"""


class Pending:
    """A placeholder, used while a scenario is validated, for a variable whose value only the run will know."""

    def __init__(self, *, has_fields: bool = False) -> None:
        self.has_fields = has_fields


class MappingWithText(dict[str, object]):
    """This mapping can also be used as text. For example, `$manifest` gives a path and `$manifest.id` a field."""

    def __init__(self, text: str, fields: Mapping[str, object]) -> None:
        super().__init__(fields)
        self.text = text


class ValueErrorWithHint(ValueError):
    """Reports an invalid value, together with advice on how to fix it."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def as_text(value: object) -> str:
    if isinstance(value, MappingWithText):
        return value.text
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def literal(text: str) -> str:
    """Escape text so that no part of it is taken for a variable."""
    return text.replace("$", "$$")


def names_in(text: str) -> list[str]:
    """Return the names of the variables that the text uses."""
    references = (found["braced"] or found["bare"] for found in _IN_TEXT.finditer(text))
    return [each.strip().partition(".")[0] for each in references if each]


class Variables:
    """Holds the variables of a run, and substitutes them into text.

    An instance made without `port_named` serves to validate a scenario before it runs. It hands out placeholders,
    counts them in `pending_uses`, and collects what the steps declare.
    """

    def __init__(self, values: Mapping[str, object], port_named: Callable[[str], int] | None = None) -> None:
        self.values = dict(values)
        self.pids: dict[str, object] = {}
        self.secrets: set[str] = set()
        """Holds the values that reports must mask. All copies of this object share the same set."""
        self.secret_names: list[str] = []
        """Holds the names that the scenario lists under `secrets`."""
        self.empty_groups: set[str] = set()
        """Holds the names of the variables whose regex group was empty or took no part in its match."""
        self.uses = 0
        self.pending_uses = 0
        self.specs: list[Any] = []
        """Holds the steps and checks that have been parsed so far while the scenario is validated."""
        self.needs: set[Need] = set()
        self.programs: set[str] = set()
        """Holds the programs that the steps and checks need to find on PATH."""
        self.names: set[str] = set()
        """Holds the names that the steps have given to commands and companions."""
        self.snapshots = {"start"}
        """Holds the names of the snapshots that will exist when the current step runs."""
        self.has_app = False
        self.has_unforeseen_names = False
        """Whether a step's name, or a similar name, uses a variable that only the run will know.

        If so, references to commands, companions and snapshots cannot be validated while the scenario is loaded.
        """
        self.find_cdp_url: Callable[[], str] | None = None
        """A function that returns the current value of `$cdp_url`, which differs for each launch.

        It is not used if the scenario defines a variable of that name.
        """
        self._port_named = port_named

    def define(self, values: Mapping[str, str]) -> None:
        """Define variables from the named groups of a regex that has matched."""
        self.values.update(values)
        self.empty_groups = (self.empty_groups - values.keys()) | {name for name in values if not values[name]}
        self.secrets.update(secrets.of_variables(values, self.secret_names))

    def declare_groups(self, pattern: re.Pattern[str]) -> None:
        """Note, while a scenario is validated, that the regex's named groups will be variables in later steps."""
        for name in pattern.groupindex:
            if name in BUILT_IN:
                raise ValueError(f"the group {name!r} would hide the built-in ${name}; give it another name")
            self.values[name] = Pending()

    def require_name(self, name: str | None) -> None:
        """Raise ValueError unless an earlier step gave this name to a command or a companion."""
        if name and name not in self.names and not self.has_unforeseen_names:
            close = closest(name, self.names)
            hint = f"; did you mean {close!r}?" if close else ""
            raise ValueError(f"no earlier run, shell or start step is called {name!r}{hint}")

    def require_program(self, name: str) -> None:
        """Note that the scenario needs this program on PATH."""
        # A program that is given by its path may be created by an earlier step, so it is not required yet.
        if not os.path.dirname(name) and name != STAND_IN:
            self.programs.add(name)

    @contextmanager
    def having(self, values: Mapping[str, object]) -> Iterator[None]:
        """Define some variables for the duration of a `with` block."""
        hidden = {name: self.values[name] for name in values if name in self.values}
        self.values.update(values)
        try:
            yield
        finally:
            for name in values:
                self.values.pop(name, None)
            self.values.update(hidden)

    def at(self, place: Place) -> AbstractContextManager[None]:
        """Make `$here` the folder of the file that holds this place, for the duration of a `with` block."""
        return self.having({"here": str(place.source.folder)}) if place.source.folder else nullcontext()

    def expand(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Substitute the variables in the text, passing each value through `escape`."""
        return _IN_TEXT.sub(lambda found: self._replace(found, escape), text)

    def expand_regex(self, pattern: str) -> str:
        """Substitute the variables in a regex. A `$` that names no variable is kept, as it may mean end of line."""

        def replace(found: re.Match[str]) -> str:
            # JavaScript writes a named group as `(?<name>`, and Python as `(?P<name>`.
            if found["group"]:
                return "(?P<"
            name = (found["braced"] or found["bare"] or "").partition(".")[0]
            if found[0] == "$$" or name in self.values or name in ("env", "pid", "port", "cdp_port"):
                return self._replace(found, re.escape)
            # Count an unknown name as a use of a variable, so that the regex is read again at run time. By then, a
            # named group of another match may have defined the name.
            self.uses += bool(name)
            return found[0]

        return _IN_REGEX.sub(replace, pattern)

    def value_of(self, text: str) -> object:
        """Substitute the variables in the text.

        If the text is exactly one variable, return that variable's value with its own type, and not as text.
        """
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
            raise ValueErrorWithHint(f"{found[0]} has no field {rest[0]!r}", "close the brace before the dot")
        return escape(as_text(value)) + "".join(f".{part}" for part in rest)

    def _look_up(self, path: list[str]) -> tuple[object, list[str]]:
        """Look up a dotted name. Return its value, and any trailing parts that are plain text, as in `$name.json`."""
        name, *rest = path
        if name == "env" and rest:
            if rest[0] not in os.environ:
                raise ValueErrorWithHint(
                    f"the environment has no {rest[0]}", "set that variable, or use `vars` and --var"
                )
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
            raise ValueErrorWithHint(
                f"unknown variable ${'.'.join(path[:2]) if name == 'pid' else name}", self._hint(name)
            )
        value = self.values[name]
        while rest and isinstance(value, Mapping):
            if rest[0] not in value:
                raise ValueErrorWithHint(f"${name} has no field {rest[0]!r}", f"it has: {', '.join(value)}")
            value = value[rest.pop(0)]
        return value, [] if isinstance(value, Pending) and value.has_fields else rest

    def port(self, name: str) -> object:
        """Return the port that has this name, and allocate it at its first use."""
        if name not in self.values:
            self.values[name] = self._port_named(name) if self._port_named else Pending()
        return self.values[name]

    def hidden_port(self, name: str) -> object:
        """Return a port for the harness's own use. A scenario cannot refer to this port through a variable."""
        return self._port_named(name) if self._port_named else Pending()

    def _hint(self, name: str) -> str:
        if name in _ONLY_WITHIN:
            return _ONLY_WITHIN[name]
        if name in os.environ:
            return f"write $env.{name} for the environment's, or $${name} to pass the dollar sign on"
        close = closest(name, {*self.values, *RUN_TIME_NAMES})
        return f"did you mean ${close}?" if close else "define it under vars, or write $$ for a dollar sign"

    def for_script(self, script: str) -> dict[str, object]:
        """Return all the variables to pass to a script, after allocating the ports that the script mentions."""
        for name in ("port", "cdp_port", *(f"port_{name}" for name in _NAMED_PORT.findall(script))):
            if name in script or name.startswith("port_"):
                self.port(name)
        wants_url = _USES_CDP_URL.search(script) and "cdp_url=" not in script
        return {**({"cdp_url": self._look_up(["cdp_url"])[0]} if wants_url else {}), **self.values, "pid": self.pids}

    def environment(self, script: str) -> dict[str, str]:
        """Return the variables as the environment of a shell script, in which `$manifest.id` becomes `$manifest_id`."""
        flat = dict(_flatten("", self.for_script(script)))
        # A long value is passed only if the script mentions it, as a large manifest would not fit in an environment.
        return {
            name: text
            for name, text in flat.items()
            if NAME.fullmatch(name) and "\0" not in text and (name in script or len(text) < 4096)
        }


def _flatten(prefix: str, values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(f"{prefix}{name}_", value)
        if isinstance(value, MappingWithText) or not isinstance(value, Mapping):
            yield f"{prefix}{name}", as_text(value)
