"""Keeps the text that a step types out of the step's title, until that text is seen to be no password.

Nothing reliably marks a password: a prompt can be in any language, echo may have been off all along, and some toolkits
do not describe their fields. So the title gives only the length, unless the text went to a page, which tells its
password fields from the others, or the output that follows shows the text anyway.
"""

from dataclasses import dataclass
from itertools import takewhile

from harness.process import wire
from harness.record import secrets
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.journal.file import plain_lines
from harness.steps.base import Step
from harness.syntax.forms import Spec
from harness.syntax.kinds import title
from harness.syntax.nodes import Pairs, Scalar
from harness.wording import clip

_ANSWER = 1 << 16
"""This many bytes of the output that follows a step are searched for its text. The value is our own choice."""


@dataclass(frozen=True)
class _Withheld:
    title: str
    parts: list[str]
    position: int


class TypedText:
    """Leaves typed text out of the titles of one list of steps, and remembers it so that it can be put back."""

    def __init__(self, context: RunContext) -> None:
        self._journal = context.output.journal
        self._withheld: dict[int, _Withheld] = {}
        """Maps the `id` of a step's record to its full title, its typed text and the journal's position before it."""

    def withhold(self, spec: Spec[Step], record: StepResult) -> bool:
        """Replace any typed text in the title of the step by its length. Return whether there was such text."""
        typed = spec.node.get(spec.form.kind) if spec.form.types_text and isinstance(spec.node, Pairs) else None
        if not (isinstance(typed, Scalar) and (parts := secrets.typed_parts(typed.text))):
            return False
        hidden = secrets.without_typed(typed.text, lambda part: f"({len(part)} characters)")
        record.title = clip(f"{spec.form.kind}: {hidden.strip()}".replace("\n", "⏎"), 100)
        if not spec.has("name"):
            self._withheld[id(record)] = _Withheld(title(spec), parts, self._journal.now())
        return True

    def reveal(self, records: list[StepResult]) -> None:
        """Give each of these steps its full title if the output has shown its text by now."""
        for record in records:
            if (each := self._withheld.get(id(record))) and record.title != each.title:
                shown = self._shown_after(each.position)
                if all(part in shown for part in each.parts):
                    record.title = each.title

    def _shown_after(self, position: int) -> str:
        following = self._journal.frames(position, self._journal.now(), with_events=True)
        frames = takewhile(lambda frame: frame.end <= position + _ANSWER, following)
        return "\n".join(plain_lines(b"".join(frame.data for frame in frames if frame.stream != wire.KEYS)))
