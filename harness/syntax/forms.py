"""Classes whose fields are keys in a scenario. Validation, schema and reference derive from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, overload

from harness.syntax.nodes import Collector, Node, Pairs, Place, Scalar, closest, describe, mistake
from harness.syntax.readers import NAME
from harness.syntax.reading import Reader, Schema, Undecided
from harness.syntax.variables import Variables

T = TypeVar("T")
F = TypeVar("F", bound="Form")
REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    reader: Reader[Any]
    doc: str
    default: Any
    is_argument: bool = False


def required(reader: Reader[T], doc: str) -> T:
    field: Any = Field(reader, doc, REQUIRED)
    value: T = field
    return value


@overload
def option(reader: Reader[T], doc: str) -> T | None: ...
@overload
def option(reader: Reader[T], doc: str, default: T) -> T: ...
def option(reader: Reader[T], doc: str, default: T | None = None) -> Any:
    """A key named as the attribute is, less a trailing underscore. Its doc states the default."""
    return Field(reader, doc, default)


class Form:
    fields: ClassVar[dict[str, tuple[str, Field]]] = {}
    """By key: the attribute, and its field."""
    place: Place

    def __init_subclass__(cls) -> None:
        inherited = {
            key: entry for base in reversed(cls.__bases__) for key, entry in getattr(base, "fields", {}).items()
        }
        own = {name.rstrip("_"): (name, field) for name, field in vars(cls).items() if isinstance(field, Field)}
        cls.fields = own | {key: entry for key, entry in inherited.items() if key not in own}
        for name, field in own.values():
            setattr(cls, name, field.default)

    @classmethod
    def inner_variables(cls) -> Mapping[str, object]:
        """Stand-ins for the variables that its nested fields get."""
        return {}

    @classmethod
    def unknown_key_hint(cls, key: str) -> str | None:
        return None

    def validate(self) -> None:
        """Raise ValueError if the fields do not go together."""

    def rehearse(self, variables: Variables) -> None:
        """Note what later steps may rely on; raise ValueError if what this relies on is missing."""


@dataclass(frozen=True)
class Spec(Generic[F]):
    """A form as it was typed and found sound. `bind` fills in the variables of the moment."""

    form: type[F]
    node: Node
    settled: dict[str, object]
    """By attribute: the values that need no variable."""
    open: dict[str, Node]
    """By key: the rest."""

    def bind(self, variables: Variables) -> F:
        values = dict(self.settled)
        for key, node in self.open.items():
            name, field = self.form.fields[key]
            values[name] = field.reader.read(node, variables)
        return _build(self.form, self.node, values)

    def peek(self, key: str, variables: Variables) -> Any:
        """One field's value, when the others may not be readable yet."""
        name, field = self.form.fields[key]
        if key in self.open:
            return field.reader.read(self.open[key], variables)
        return self.settled.get(name, field.default)

    def has(self, key: str) -> bool:
        return key in self.open or self.form.fields[key][0] in self.settled


def _fill(form: type[F], node: Node, values: Mapping[str, object]) -> F:
    built = form()
    vars(built).update(values, place=node.place)
    return built


def _build(form: type[F], node: Node, values: Mapping[str, object]) -> F:
    built = _fill(form, node, values)
    try:
        built.validate()
    except ValueError as error:
        raise mistake(node, str(error)) from None
    return built


def parse_form(form: type[F], node: Node, pairs: list[tuple[Scalar, Node]], variables: Variables, what: str) -> Spec[F]:
    """Rehearse a form: read each field with stand-ins, and raise all of its mistakes together."""
    collector = Collector()
    spec = Spec(form, node, {}, {})
    values: dict[str, object] = {}
    undecided = False
    for key, value in pairs:
        if key.text not in form.fields:
            collector.add(key, f"{what} has no key {key.text!r}", _key_hint(form, node, key, value))
            continue
        name, field = form.fields[key.text]
        if field.is_argument and field.default is not REQUIRED and isinstance(value, Scalar) and value.is_blank:
            continue
        if field.is_argument and (stray := _options_inside(form, field, value)):
            collector.add(stray, f"{stray.text} goes beside {what}, not inside it", f"line it up under {what}")
            continue
        uses, pending_uses = variables.uses, variables.pending_uses
        with collector.catching(), variables.having(form.inner_variables() if field.reader.nested else {}):
            try:
                values[name] = field.reader.read(value, variables)
            except Undecided:
                undecided = True
            if field.reader.nested or variables.uses == uses:
                spec.settled[name] = values[name]
            else:
                spec.open[key.text] = value
            if field.reader is NAME and variables.pending_uses > pending_uses:
                variables.has_unforeseen_names = True
    given = {key.text for key, _ in pairs}
    for needed, (_, field) in form.fields.items():
        if field.default is REQUIRED and needed not in given:
            message = f"{what} needs {field.reader.label}" if field.is_argument else f"{what} needs the key {needed!r}"
            collector.add(node, message, field.doc or f"write {needed}: ...")
    if all(name in values for name, field in form.fields.values() if field.default is REQUIRED):
        try:
            built = _fill(form, node, values)
            built.rehearse(variables)  # even beside a mistake, so that later steps are not blamed for it
            if not (undecided or collector.found):
                built.validate()
        except ValueError as error:
            collector.add(node, str(error))
    collector.finish()
    return spec


def _options_inside(form: type[Form], field: Field, value: Node) -> Scalar | None:
    """The first of the form's options that was written into its argument."""
    if field.reader.nested or not isinstance(value, Pairs):
        return None
    return next((key for key, _ in value.pairs if key.text in form.fields), None)


def _key_hint(form: type[Form], node: Node, key: Scalar, value: Node) -> str:
    if isinstance(node, Pairs) and node.flow and isinstance(value, Scalar) and value.is_blank:
        return "inside braces a comma ends a value; put the whole value in single quotes"
    if hint := form.unknown_key_hint(key.text):
        return hint
    close = closest(key.text, form.fields)
    return f"did you mean {close!r}?" if close else f"its keys: {', '.join(form.fields)}"


def form_schema(form: type[Form]) -> Schema:
    properties = {}
    for key, (_, field) in form.fields.items():
        schema = field.reader.schema
        if field.is_argument and field.default is not REQUIRED:
            schema = {"anyOf": [schema, {"type": "null"}]}
        properties[key] = {**schema, "description": field.doc or summary(form)}
    needed = [key for key, (_, field) in form.fields.items() if field.default is REQUIRED or field.is_argument]
    return {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}


def summary(form: type[Form]) -> str:
    return " ".join((form.__doc__ or "").split())


def form_reader(form: type[F], what: str) -> Reader[Spec[F]]:
    def read(node: Node, variables: Variables) -> Spec[F]:
        if not isinstance(node, Pairs):
            raise mistake(
                node, f"{what} must be a mapping, not {describe(node)}", f"its keys: {', '.join(form.fields)}"
            )
        return parse_form(form, node, node.pairs, variables, what)

    return Reader("a mapping", form_schema(form), read, nested=True)
