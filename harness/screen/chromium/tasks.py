"""A run of questions, each of which needs the last one's answer, written in order and never waited for."""

from collections.abc import Generator
from typing import Generic, TypeAlias, TypeVar

from harness.screen.chromium.protocol import Json, Reply

T = TypeVar("T")
Questions: TypeAlias = Generator[Reply, None, T]
"""It yields each reply that it cannot go on without."""


class CallRefused(Exception):
    """Chromium answered with an error, as it does when the page has changed."""


def answer(reply: Reply) -> Questions[Json]:
    yield reply
    if not reply.ok:
        raise CallRefused(reply.error)
    return reply.result


class Task(Generic[T]):
    def __init__(self, questions: Questions[T]) -> None:
        self.done = False
        self.value: T | None = None
        """None if it was refused."""
        self._questions = questions
        self._awaited: Reply | None = None
        self.advance()

    @property
    def waited(self) -> float:
        """For the latest answer."""
        return self._awaited.waited if self._awaited else 0

    def advance(self) -> bool:
        """Go as far as the answers allow. True once it is over."""
        try:
            while not self.done and (not self._awaited or self._awaited.done):
                self._awaited = next(self._questions)
        except StopIteration as end:
            self.done, self.value = True, end.value
        except CallRefused:
            self.done = True
        return self.done
