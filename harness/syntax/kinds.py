"""Defines kinds of steps and checks. A kind is a form that is named by one of its keys, such as `launch`."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import ClassVar, Generic, TypeVar, cast

from harness.errors import Misuse
from harness.syntax.extensions import Extensions
from harness.syntax.forms import REQUIRED, Field, Form, Spec, form_schema, parse_form
from harness.syntax.needs import Need
from harness.syntax.nodes import Items, Node, Pairs, Scalar, describe, mistake, show
from harness.syntax.reading import Reader, Schema
from harness.syntax.suggestions import likely_meant
from harness.syntax.variables import Variables
from harness.wording import clip

T = TypeVar("T")
K = TypeVar("K", bound="Kind")


def argument(reader: Reader[T], default: T = REQUIRED) -> T:
    """Declare the main field of a step or check, whose key is also its name, as in `sleep: 2s`.

    If the field has a default, a scenario may give the name without a value.
    """
    return cast(T, Field(reader, "", default, is_argument=True))


class Kind(Form):
    """This is the common base class of steps and checks."""

    kind: ClassVar[str] = ""
    is_users: ClassVar[bool] = False
    """Whether a user defined this kind through `harness.extend`."""
    needs: ClassVar[Collection[Need]] = ()
    """Lists what the run must provide from its start. `rehearse` may add needs that depend on the fields."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.kind = next((key for key, (_, field) in cls.fields.items() if field.is_argument), "")


class Catalogue(Generic[K]):
    """Finds the class for each step or check that a scenario names, and imports only the modules that it needs.

    Defining a class adds it to the catalogue. Each is expected in the module of `package` that has its name, unless
    `shared_modules` lists it under another module. A user's class replaces a built-in one of the same name.
    """

    def __init__(
        self,
        noun: str,
        package: str,
        shared_modules: Mapping[str, Collection[str]],
        stray_hints: list[Callable[[str], str | None]],
        entry_points: str | None = None,
    ) -> None:
        self.noun = noun
        self.extensions = Extensions(noun, entry_points)
        self.stray_hints = stray_hints
        """Functions that give a hint for a word that belongs elsewhere, such as a check in a list of steps."""
        self.reader = Reader(f"a {noun}", {"$ref": f"#/$defs/{noun}"}, self.parse, nested=True)
        self.module_of = {name: module for module, names in shared_modules.items() for name in names}
        self._package = package
        self._kinds: dict[str, type[K]] = {}

    def add(self, kind: type[K]) -> None:
        known = self._kinds.get(kind.kind)
        if known and known.is_users == kind.is_users:
            raise TypeError(f"there is already a {self.noun} called {kind.kind!r}")
        if kind.kind and (kind.is_users or not known):
            self._kinds[kind.kind] = kind

    @cached_property
    def _modules(self) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)]

    @property
    def kinds(self) -> dict[str, type[K]]:
        """Import every module of the package, and return the classes of all the steps or checks by name."""
        for module in self._modules:
            importlib.import_module(f"{self._package}.{module}")
        return self._kinds

    def find(self, name: str) -> type[K] | None:
        """Return the class of the step or check with this name, importing only the module in which it is expected."""
        if (module := self.module_of.get(name, name)) in self._modules:
            importlib.import_module(f"{self._package}.{module}")
        return self._kinds.get(name)

    def parse(self, node: Node, variables: Variables) -> Spec[K]:
        """Validate one step or check, and record in `variables` what it needs from the run."""
        if isinstance(node, Items) or (isinstance(node, Scalar) and node.is_blank):
            raise mistake(node, f"expected a {self.noun}, found {describe(node)}")
        pairs: list[tuple[Scalar, Node]] = node.pairs if isinstance(node, Pairs) else [(node, Scalar("", node.place))]
        kind = self._kind_named_by([key for key, _ in pairs], node)
        variables.needs.update(kind.needs)
        spec = parse_form(kind, node, pairs, variables, kind.kind)
        variables.specs.append(spec)
        return spec

    def _kind_named_by(self, keys: list[Scalar], node: Node) -> type[K]:
        """Return the class of the step or check that a mapping with these keys describes.

        An option may have the same name as another step or check, so several classes may fit. The class that has all of
        those keys as its fields is then chosen, and a user's class is preferred to a built-in one.
        """
        for key in keys:
            self._load_extension(key)
        named = [key for key in keys if self.find(key.text)] or [key for key in keys if key.text in self.kinds]
        if not named:
            words = [key.text for key in keys] or [""]
            word = next((each for each in words if self._stray_hint(each) or likely_meant(each, self.kinds)), words[0])
            raise mistake(node, f"unknown {self.noun} {clip(word, 60)!r}", self._hint(word))
        for kind in sorted((self._kinds[key.text] for key in named), key=lambda kind: not kind.is_users):
            if all(key.text in kind.fields for key in named):
                return kind
        message = f"{named[0].text} and {named[1].text} are two {self.noun}s in one"
        raise mistake(named[1], message, f"start each {self.noun} with its own dash")

    def _load_extension(self, key: Scalar) -> None:
        """Import the step or check that an installed package provides under this name, if there is one."""
        if key.text in self.extensions.names:
            try:
                self.extensions.load(key.text, self._kinds)
            except Misuse as error:
                raise mistake(key, error.message) from None

    def _stray_hint(self, word: str) -> str | None:
        return next(filter(None, (hint(word) for hint in self.stray_hints)), None)

    def _hint(self, word: str) -> str:
        first = word.replace(":", " ").partition(" ")[0]
        if first in self.kinds:
            return f"write a colon and a space after {first}"
        names = sorted({*self.kinds, *self.extensions.names})
        close = likely_meant(word, names)
        listing = f"the {self.noun}s: {', '.join(names)}"
        return self._stray_hint(word) or (f"did you mean {close!r}?" if close else listing)

    def schema(self) -> Schema:
        kinds = dict(sorted(self.kinds.items()))
        bare = [name for name, kind in kinds.items() if all(f.default is not REQUIRED for _, f in kind.fields.values())]
        return {"anyOf": [*([{"enum": bare}] if bare else []), *map(form_schema, kinds.values())]}


def title(spec: Spec[K]) -> str:
    """Return a one-line title for a step or check: its name, and its argument as it was typed."""
    kind = spec.form.kind
    value = spec.node.get(kind) if isinstance(spec.node, Pairs) else None
    text = show(value) if value else ""
    return clip(f"{kind}: {text}", 100) if text else kind
