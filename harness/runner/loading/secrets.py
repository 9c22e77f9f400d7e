"""Finds the secrets in a scenario's own text, so that they are masked even if their step is never reached."""

import os
from collections.abc import Iterator
from contextlib import suppress

from harness.record import secrets
from harness.syntax.nodes import Items, Node, Pairs, Scalar
from harness.syntax.variables import Variables


def note_secrets(node: Node, variables: Variables) -> None:
    """Add to `variables.secrets` the secret values found in this part of a scenario and in the variables themselves."""
    variables.secrets.update(secrets.of_variables(variables.values, variables.secret_names))
    variables.secrets.update(filter(None, map(os.environ.get, variables.secret_names)))
    for text in _as_typed(node, variables.secret_names):
        before, value = variables.pending_uses, text
        # An unknown `$name` is no error here, because in a script it may be a variable of the shell.
        with suppress(ValueError):
            value = variables.expand(text)
        if variables.pending_uses == before:
            variables.secrets.add(value)


def _as_typed(node: Node, listed: list[str]) -> Iterator[str]:
    """Yield the text of each secret in a node, before its variables are filled in."""
    if isinstance(node, Scalar):
        yield from secrets.of_command_text(node.text)
    elif isinstance(node, Items):
        yield from secrets.of_arguments([each.text for each in node.items if isinstance(each, Scalar)])
        for each in node.items:
            yield from _as_typed(each, listed)
    else:
        yield from _typed_passwords(node)
        for key, value in node.pairs:
            if isinstance(value, Scalar) and key.text != "secrets":
                yield from secrets.of_variables({key.text: value.text}, listed)
            else:
                yield from _as_typed(value, listed)


def _typed_passwords(step: Pairs) -> Iterator[str]:
    """Yield what a `type` step would put into a field whose selector is named like a secret, such as `#password`."""
    text, field = step.get("type"), step.get("into")
    if isinstance(text, Scalar) and isinstance(field, Scalar):
        yield from secrets.of_variables({field.text: text.text})
