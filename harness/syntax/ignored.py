"""Refuses an option that would have no effect, because a user who gives it believes that something is being tested.

A step or a check lists such cases in its `ignores`. The tests in `tests/options/` show that every option does have an
effect in some other case.
"""

from collections.abc import Callable
from typing import Any

from harness.syntax.nodes import Mistake, Node, Pairs, Scalar
from harness.syntax.variables import names_in


def always(_form: object) -> bool:
    return True


class Ignored:
    """Declares that some keys of a step or check have no effect if the function `when` returns true for it.

    `why` is the hint for the user. A key such as `wait.within` names a key inside the value of another.

    `depends_on` names the key whose value `when` looks at. If that value uses a variable, nothing is refused: another
    row of the matrix, or another `--var`, may need the option, and the user cannot give the option for some values
    only.
    """

    def __init__(self, *keys: str, when: Callable[[Any], object] = always, depends_on: str = "", why: str) -> None:
        self.keys, self.when, self.depends_on, self.why = keys, when, depends_on, why

    def mistakes(self, form: object, node: Node) -> list[Mistake]:
        """Return a mistake for each key of `node` that has no effect. `form` holds the values of the node."""
        # An earlier release may have accepted the key, and a crash state that it saved must still replay.
        if node.place.source.is_saved:
            return []
        if isinstance(deciding := _value_at(node, self.depends_on), Scalar) and names_in(deciding.text):
            return []
        return [
            Mistake(given.place, f"`{key.rpartition('.')[2]}` would be ignored here", self.why)
            for key in self.keys
            if (given := _value_at(node, key)) and self.when(form)
        ]


def _value_at(node: Node | None, key: str) -> Node | None:
    for name in key.split("."):
        node = node.get(name) if isinstance(node, Pairs) else None
    return node
