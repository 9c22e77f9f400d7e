"""Defines the value of the `crash_harness` fixture."""

from collections.abc import Sequence
from contextlib import ExitStack

import pytest

from harness.api.session import AnyPath, Keys, Session, Words
from harness.pytest_plugin.options import read_options
from harness.syntax.variables import literal


class Sessions:
    """Starts a `Session` each time it is called. All the sessions end with the test."""

    def __init__(self, request: pytest.FixtureRequest, stack: ExitStack) -> None:
        self._request, self._stack = request, stack

    def __call__(
        self,
        app: Words | Keys | None = None,
        *,
        vars: Keys | None = None,
        timeout: str | float | None = None,
        allow_write: AnyPath | Sequence[AnyPath] | None = None,
        secrets: Sequence[str] | None = None,
        can_suspend: bool = False,
    ) -> Session:
        options = read_options(self._request.config)
        session = Session(
            app,
            name=self._request.node.name,
            vars={**(vars or {}), **{name: literal(text) for name, text in options.overrides.items()}},
            timeout=timeout,
            out=options.out,
            seed=options.seed,
            keep=options.keep,
            file=self._request.path,
            allow_write=allow_write,
            secrets=secrets,
            can_suspend=can_suspend,
        )
        return self._stack.enter_context(session)
