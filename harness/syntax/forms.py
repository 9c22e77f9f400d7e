"""Defines forms, which are classes whose fields are keys in a scenario.

Validation, the JSON Schema and the reference documentation are all derived from these classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, cast, overload

from harness.syntax.ignored import Ignored
from harness.syntax.nodes import Collector, Mistakes, Node, Pairs, Place, Scalar, describe, mistake
from harness.syntax.readers import NAME
from harness.syntax.reading import Reader, Schema, Undecided
from harness.syntax.suggestions import likely_meant
from harness.syntax.variables import Variables

T = TypeVar("T")
F = TypeVar("F", bound="Form")
REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    """Describes one key of a form: its type, its documentation and its default."""

    reader: Reader[Any]
    doc: str
    default: Any
    is_argument: bool = False


def required(reader: Reader[T], doc: str) -> T:
    """Declare a key that a scenario must give."""
    return cast(T, Field(reader, doc, REQUIRED))


@overload
def option(reader: Reader[T], doc: str) -> T | None: ...
@overload
def option(reader: Reader[T], doc: str, default: T) -> T: ...
def option(reader: Reader[T], doc: str, default: T | None = None) -> Any:
    """Declare a key that a scenario may leave out. `doc` should state the default.

    The key has the name of the attribute, without any trailing underscore.
    """
    return Field(reader, doc, default)


class Form:
    """A form is a mapping in a scenario. Subclasses declare its keys with `required` and `option`."""

    fields: ClassVar[dict[str, tuple[str, Field]]] = {}
    """Maps each key to the name of its attribute and to its field."""
    ignores: ClassVar[Sequence[Ignored]] = ()
    """Lists the cases in which a key would have no effect, and is refused. Those of the base classes apply too."""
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
        """Return placeholders for the variables that exist only inside this form, such as `$i` inside `repeat`."""
        return {}

    @classmethod
    def unknown_key_hint(cls, key: str) -> str | None:
        """Return advice about a key that this form does not have, or None to give the usual advice."""
        return None

    def validate(self) -> None:
        """Raise ValueError if the fields do not go together."""

    def rehearse(self, variables: Variables) -> None:
        """Validate this form against the earlier steps, while the scenario is loaded and before anything runs.

        Record in `variables` what this form provides to later steps. Raise ValueError if it needs something that no
        earlier step provides.
        """


@dataclass(frozen=True)
class Spec(Generic[F]):
    """Holds one mapping of a scenario, such as a step, after validation but before its variables are filled in."""

    form: type[F]
    node: Node
    settled: dict[str, object]
    """Holds the values that use no variable, by the name of their attribute."""
    open: dict[str, Node]
    """Holds the values that use variables and must be read at run time, by their key."""

    def bind(self, variables: Variables) -> F:
        """Return an instance of the form, filled in with the current values of the variables."""
        values = dict(self.settled)
        for key, node in self.open.items():
            name, field = self.form.fields[key]
            values[name] = field.reader.read(node, variables)
        return _build(self.form, self.node, values)

    def peek(self, key: str, variables: Variables) -> Any:
        """Return the value of one key without reading the others, whose variables may not exist yet."""
        name, field = self.form.fields[key]
        if key in self.open:
            return field.reader.read(self.open[key], variables)
        return self.settled.get(name, field.default)

    def has(self, key: str) -> bool:
        """Return whether the scenario gives this key."""
        return key in self.open or self.form.fields[key][0] in self.settled


def _fill(form: type[F], node: Node, values: Mapping[str, object]) -> F:
    built = form()
    vars(built).update(values, place=node.place)
    return built


def _build(form: type[F], node: Node, values: Mapping[str, object]) -> F:
    built = _fill(form, node, values)
    rules = [rule for base in form.__mro__ for rule in vars(base).get("ignores", ())]
    if ignored := [each for rule in rules for each in rule.mistakes(built, node)]:
        raise Mistakes(ignored)
    try:
        built.validate()
    except ValueError as error:
        raise mistake(node, str(error)) from None
    return built


def parse_form(form: type[F], node: Node, pairs: list[tuple[Scalar, Node]], variables: Variables, what: str) -> Spec[F]:
    """Validate a form by reading each field with placeholder values, and raise all of its mistakes together."""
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
            # Rehearse even after a mistake. Otherwise later steps would get errors about names that this step defines.
            _fill(form, node, values).rehearse(variables)
        except ValueError as error:
            collector.add(node, str(error))
    collector.finish()
    if not undecided:
        _build(form, node, values)
    return spec


def _options_inside(form: type[Form], field: Field, value: Node) -> Scalar | None:
    """Return the first option that the user indented too far, so that it became part of `value`, or None."""
    if field.reader.nested or not isinstance(value, Pairs):
        return None
    return next((key for key, _ in value.pairs if key.text in form.fields), None)


def _key_hint(form: type[Form], node: Node, key: Scalar, value: Node) -> str:
    if isinstance(node, Pairs) and node.flow and isinstance(value, Scalar) and value.is_blank:
        return "inside braces a comma ends a value; put the whole value in single quotes"
    if hint := form.unknown_key_hint(key.text):
        return hint
    close = likely_meant(key.text, form.fields)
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
    """Return a reader for a field whose value is the given form. Messages call the field `what`."""

    def read(node: Node, variables: Variables) -> Spec[F]:
        if not isinstance(node, Pairs):
            raise mistake(
                node, f"{what} must be a mapping, not {describe(node)}", f"its keys: {', '.join(form.fields)}"
            )
        return parse_form(form, node, node.pairs, variables, what)

    return Reader("a mapping", form_schema(form), read, nested=True)
