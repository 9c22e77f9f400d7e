"""Runs a sequence of DevTools calls without blocking, where each call needs the answer to the one before.

The sequence is written as a generator, which yields each reply that it has to wait for. A `Task` resumes the generator
once that reply has arrived.
"""

from collections.abc import Generator
from typing import Generic, TypeAlias, TypeVar

from harness.screen.pages.protocol import Json, Reply

T = TypeVar("T")
Questions: TypeAlias = Generator[Reply, None, T]
"""A generator that yields each DevTools reply that it must wait for, and finally returns a value of type T."""


class CallRefused(Exception):
    """Chromium answered with an error, as it does when the page has changed."""


def answer(reply: Reply) -> Questions[Json]:
    """Wait for the reply and return its result, or raise `CallRefused`. Use this with `yield from`."""
    yield reply
    if not reply.ok:
        raise CallRefused(reply.error)
    return reply.result


class Task(Generic[T]):
    """Runs one generator of DevTools calls. Call `advance` until it returns True."""

    def __init__(self, questions: Questions[T]) -> None:
        self.done = False
        self.value: T | None = None
        """The generator's return value. It is None while the task runs, and also if Chromium refused a call."""
        self._questions = questions
        self._awaited: Reply | None = None
        self.advance()

    @property
    def waited(self) -> float:
        """Return how many seconds the task has been waiting for its current reply."""
        return self._awaited.waited if self._awaited else 0

    def advance(self) -> bool:
        """Run the generator until it needs a reply that has not arrived. Return whether the task has ended."""
        try:
            while not self.done and (not self._awaited or self._awaited.done):
                self._awaited = next(self._questions)
        except StopIteration as end:
            self.done, self.value = True, end.value
        except CallRefused:
            self.done = True
        return self.done
