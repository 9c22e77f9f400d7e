"""Steps and checks: forms in which exactly one key names the kind."""

import importlib
import pkgutil
from collections.abc import Callable, Collection
from typing import Any, ClassVar, Generic, TypeVar

from harness.errors import Misuse
from harness.syntax.extensions import Extensions
from harness.syntax.forms import REQUIRED, Field, Form, Spec, form_schema, parse_form
from harness.syntax.needs import Need
from harness.syntax.nodes import Items, Node, Pairs, Scalar, closest, describe, mistake
from harness.syntax.readers import Reader, Schema
from harness.syntax.variables import Variables
from harness.wording import clip

T = TypeVar("T")
K = TypeVar("K", bound="Kind")


def argument(reader: Reader[T], default: T = REQUIRED) -> T:
    """The field whose key names the kind. With a default, the bare word will do."""
    field: Any = Field(reader, "", default, is_argument=True)
    value: T = field
    return value


class Kind(Form):
    kind: ClassVar[str] = ""
    is_users: ClassVar[bool] = False
    """It was defined through `harness.extend`."""
    needs: ClassVar[Collection[Need]] = ()
    """What the run must provide from its start. `rehearse` may add a need that depends on the fields."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.kind = next((key for key, (_, field) in cls.fields.items() if field.is_argument), "")


class Catalogue(Generic[K]):
    """All the kinds of one family. Defining a class in the family's package is what adds it."""

    def __init__(
        self,
        noun: str,
        package: str,
        stray_hints: list[Callable[[str], str | None]],
        entry_points: str | None = None,
        reserved: Collection[str] = (),
    ) -> None:
        self.noun = noun
        self.extensions = Extensions(noun, entry_points)
        self.reserved = reserved
        """Names that no user's kind may have. Any other that we ship gives way to a user's."""
        self._package = package
        self.stray_hints = stray_hints
        """For a word that belongs somewhere else."""
        self._kinds: dict[str, type[K]] = {}
        self._loaded = False
        self.reader = Reader(f"a {noun}", {"$ref": f"#/$defs/{noun}"}, self.parse, nested=True)

    def add(self, kind: type[K]) -> None:
        known = self._kinds.get(kind.kind)
        if known and not (kind.is_users and not known.is_users):
            raise TypeError(f"there is already a {self.noun} called {kind.kind!r}")
        if kind.kind:
            self._kinds[kind.kind] = kind

    @property
    def kinds(self) -> dict[str, type[K]]:
        if not self._loaded:
            self._loaded = True
            for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
                importlib.import_module(f"{self._package}.{module.name}")
        return self._kinds

    def parse(self, node: Node, variables: Variables) -> Spec[K]:
        if isinstance(node, Items) or (isinstance(node, Scalar) and node.is_blank):
            raise mistake(node, f"expected a {self.noun}, found {describe(node)}")
        pairs: list[tuple[Scalar, Node]] = node.pairs if isinstance(node, Pairs) else [(node, Scalar("", node.place))]
        self._load_extension([key for key, _ in pairs])
        named = self._naming([key for key, _ in pairs if key.text in self.kinds])
        if len(named) > 1:
            message = f"{named[0].text} and {named[1].text} are two {self.noun}s in one"
            raise mistake(named[1], message, f"start each {self.noun} with its own dash")
        if not named:
            words = [key.text for key, _ in pairs] or [""]
            word = next((word for word in words if self._stray_hint(word) or closest(word, self.kinds)), words[0])
            raise mistake(node, f"unknown {self.noun} {clip(word, 60)!r}", self._hint(word))
        variables.needs.update(self.kinds[named[0].text].needs)
        spec = parse_form(self.kinds[named[0].text], node, pairs, variables, named[0].text)
        variables.specs.append(spec)
        return spec

    def _has_first_claim(self, name: str) -> bool:
        return name in self.kinds and (name in self.reserved or self.kinds[name].is_users)

    def _naming(self, keys: list[Scalar]) -> list[Scalar]:
        """Of keys that are all names of kinds, leave out those that are options of another here."""
        keys = sorted(keys, key=lambda key: not self._has_first_claim(key.text))
        owner = next((key for key in keys if all(each.text in self.kinds[key.text].fields for each in keys)), None)
        return [owner] if owner else keys

    def _load_extension(self, keys: list[Scalar]) -> None:
        """Only for a key that nothing known explains, so that a broken one spoils no scenario but its users'."""
        if not self.extensions.group:
            return
        known = {field for key in keys if self._has_first_claim(key.text) for field in self.kinds[key.text].fields}
        for key in keys:
            if key.text not in known and key.text in self.extensions.names:
                try:
                    self.extensions.load(key.text, self.kinds)
                except Misuse as error:
                    raise mistake(key, error.message) from None

    def _stray_hint(self, word: str) -> str | None:
        return next(filter(None, (hint(word) for hint in self.stray_hints)), None)

    def _hint(self, word: str) -> str:
        first = word.replace(":", " ").partition(" ")[0]
        if first in self.kinds:
            return f"write a colon and a space after {first}"
        names = sorted({*self.kinds, *self.extensions.names})
        close = closest(word, names)
        listing = f"the {self.noun}s: {', '.join(names)}"
        return self._stray_hint(word) or (f"did you mean {close!r}?" if close else listing)

    def schema(self) -> Schema:
        kinds = dict(sorted(self.kinds.items()))
        bare = [name for name, kind in kinds.items() if all(f.default is not REQUIRED for _, f in kind.fields.values())]
        return {"anyOf": [*([{"enum": bare}] if bare else []), *map(form_schema, kinds.values())]}


def title(spec: Spec[K]) -> str:
    """Its kind and argument, as typed."""
    kind = spec.form.kind
    text = spec.node.shown(kind) if isinstance(spec.node, Pairs) else ""
    return clip(f"{kind}: {text}", 100) if text else kind
