"""Defines `Session`, a run whose steps come from Python code, one call at a time."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self, TypeAlias

import pexpect

from harness.api import values
from harness.api.outcome import NotPassed, ScenarioUnknown, objection, publishing, refusal
from harness.api.sampling import BackgroundSampling
from harness.api.terminal import AppTerminal
from harness.errors import Failed, Misuse, Problem, Unknown
from harness.record.run import StepResult
from harness.record.store import RunStore
from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.secrets import note_secrets
from harness.runner.phases import Settings, prepare, preparing
from harness.runner.running import begin_run, new_result
from harness.runtime.context import RunContext
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import Ended, failure
from harness.runtime.observers.sleeps import MOVABLE_CLOCK
from harness.runtime.observers.terminals import require_terminal
from harness.runtime.observers.usage import Sampler
from harness.steps.base import STEPS
from harness.steps.sequence import blamed_on, perform, recording
from harness.syntax.nodes import Collector, Place
from harness.syntax.readers import TEXT
from harness.syntax.variables import Variables

__tracebackhide__ = True

AnyPath: TypeAlias = str | os.PathLike[str]
Words: TypeAlias = AnyPath | Sequence[AnyPath | int]
"""A command. A string is split into words, and a path counts as one word."""
Keys: TypeAlias = Mapping[str, object]


class Session:
    """Runs an app in a sandbox, step by step. Use it in a `with` statement, whose end applies the end-of-run rules.

    The first step that does not pass ends the session, and raises `ScenarioFailed` or `ScenarioUnknown`. Failures point
    to lines of `file`, and the folder of that file is `$here`. The default is the caller's file. The step
    `suspend` needs `can_suspend=True`, because a program must get the movable clock when it starts.
    """

    def __init__(
        self,
        app: Words | Keys | None = None,
        *,
        name: str | None = None,
        vars: Keys | None = None,
        timeout: str | float | None = None,
        out: AnyPath = "reports",
        seed: int | None = None,
        keep: bool = False,
        file: AnyPath | None = None,
        allow_write: AnyPath | Sequence[AnyPath] | None = None,
        secrets: Sequence[str] | None = None,
        can_suspend: bool = False,
    ) -> None:
        self._needs = {MOVABLE_CLOCK} if can_suspend else set()
        self._source = values.read_source(os.fspath(file or values.calling_file()))
        self._name, self._out, self._seed, self._keep = name, out, seed, keep
        self._keys = {
            "app": _words(app),
            "vars": vars,
            "timeout": timeout,
            "allow_write": allow_write,
            "secrets": secrets,
        }
        self._stack: ExitStack | None = None
        self._context: RunContext | None = None
        self._unknown: ScenarioUnknown | None = None
        self._terminal: AppTerminal | None = None
        self._sampling = BackgroundSampling()
        self._blocks = 0
        self._ended_in_block: Ended | None = None

    def __enter__(self) -> Self:
        if self._stack:
            raise ScenarioUnknown("a Session can be used only once; create a new one")
        try:
            scenario = self._scenario()
            self._store = store = RunStore(Path(self._out).absolute(), self._seed)
        except Misuse as misuse:
            raise refusal(misuse) from None
        settings = Settings(
            EvidenceFolder(store.folder, "001-session"), store.run.seed, keep=self._keep, ledger=store.ledger
        )
        result = new_result(scenario, settings)
        store.run.scenarios.append(result)
        self._rehearsal = Variables({})
        self._rehearsal.has_app = self._keys["app"] is not None
        with ExitStack() as stack:
            stack.enter_context(publishing(store))
            context = begin_run(stack, scenario, settings, result)
            prepare(context, [])
            stack.enter_context(self._sampling.running(context.observers.of(Sampler)))
            self._context, self._stack = context, stack.pop_all()
            return self
        raise objection(store) or ScenarioUnknown("the session did not start")

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._context:
            self._end(error)
        elif self._unknown and error is not self._unknown and not isinstance(error, KeyboardInterrupt):
            raise self._unknown  # Raise UNKNOWN again, so that catching it cannot make the test pass.

    def _scenario(self) -> Scenario:
        keys = {key: value for key, value in self._keys.items() if value is not None}
        root = values.to_node({**keys, "steps": [{"sleep": 0}]}, self._place())
        (scenario,) = from_document(root, Path(self._source.name), {}, Collector())
        return replace(scenario, name=self._name or scenario.name, steps=[], needs=scenario.needs | self._needs)

    # The sandbox.

    @property
    def data(self) -> Path:
        return self._live().sandbox.data

    @property
    def home(self) -> Path:
        return self._live().sandbox.home

    @property
    def tmp(self) -> Path:
        return self._live().sandbox.tmp

    @property
    def cdp_url(self) -> str:
        """The running app's DevTools address, for Playwright or Puppeteer. Reading it waits until the port is open."""
        return self.expand("$cdp_url")

    @property
    def terminal(self) -> AppTerminal:
        """The latest launch's terminal, with pexpect's `expect`, `send`, `sendline` and `sendcontrol`."""
        with self._acting() as context:
            launch = context.processes.latest()
            require_terminal(launch)
            if not (self._terminal and self._terminal.launch is launch):
                self._terminal = AppTerminal(context, launch, self._acting, self.checking)
            return self._terminal

    def expand(self, text: str) -> str:
        """Return the text with its variables filled in, such as `$port` or a named group that `wait` matched."""
        with self._acting() as context:
            return TEXT.read(values.to_node(text, self._place()), context.variables)

    # Steps.

    def step(self, **keys: object) -> None:
        """Perform any step, given the keys that it has in a scenario file: `step(damage="*.json", how="empty")`."""
        with self._acting() as context:
            self._rehearsal.values = dict(context.variables.values)
            spec = STEPS.parse(values.to_node(keys, self._place()), self._rehearsal)
            note_secrets(spec.node, context.variables)
            perform([spec], context, context.evidence.result.steps)

    def launch(self, arguments: Words | None = None, **options: object) -> None:
        self.step(launch=_words(arguments), **options)

    def run(self, command: Words, **options: object) -> None:
        self.step(run=_words(command), **options)

    def crash(self, part: str | None = None, **options: object) -> None:
        self.step(crash=part, **options)

    def quit(self, **options: object) -> None:
        self.step(quit=None, **options)

    def wait(self, marker: str | re.Pattern[str] | None = None, **keys: object) -> None:
        """Wait for a line of output, as in `wait("ready")`, or for any check, as in `wait(exit=0, timeout="5s")`."""
        options, check = _split("wait", keys)
        self.step(wait=check if marker is None else {"output": marker, **check}, **options)

    def expect(self, *checks: Keys, **keys: object) -> None:
        """Require that checks hold now. Give one as keywords, as in `expect(file="a.json")`, or several as dicts."""
        options, check = _split("expect", keys)
        self.step(expect=[*checks, *([check] if check else [])], **options)

    @contextmanager
    def setup(self) -> Iterator[None]:
        """Treat the steps in this block as preparation. A failure in the block is UNKNOWN, not FAIL."""
        with self._acting() as context:
            if context.coverage.in_setup or not all(step.setup for step in context.evidence.result.steps):
                raise Misuse("setup must come before every other step")
            with preparing(context), self._callers_code():
                yield

    @contextmanager
    def checking(self, title: str) -> Iterator[None]:
        """Count the assertions in this block as a check. A session passes only if some check follows its last crash."""
        with self._acting() as context:
            place = self._place()
            record = StepResult(title=title, line=place.line or None, setup=context.coverage.in_setup)
            context.evidence.result.steps.append(record)
            crash = context.coverage.unjudged_crash
            with recording(record, place, context), self._callers_code():
                yield
            if context.coverage.unjudged_crash is crash:
                context.coverage.unjudged_crash = None

    # Ending.

    def _place(self) -> Place:
        return values.calling_place(self._source)

    def _live(self) -> RunContext:
        if not self._context:
            state = "has ended" if self._stack else "has not begun; use it in a with statement"
            raise self._unknown or ScenarioUnknown(f"the session {state}")
        return self._context

    @contextmanager
    def _acting(self) -> Iterator[RunContext]:
        """Yield the context for one step, and end the session if the step does not pass.

        Inside a `with session.setup()` or `with session.checking()` block, raise an exception that leaves the block
        instead. The end of that block then ends the session.
        """
        context = self._live()
        self._blocks += 1
        try:
            with self._sampling.paused, blamed_on(self._place()):
                yield context
            return
        except BaseException as error:
            if self._blocks > 1 and isinstance(error, Ended):
                self._ended_in_block = self._ended_in_block or error
                raise _Unwinding from None
            if self._blocks > 1:
                raise
            ended = error
        finally:
            self._blocks -= 1
        self._end(ended)
        raise ended

    @contextmanager
    def _callers_code(self) -> Iterator[None]:
        """Turn an exception from the caller's own code in this block into a failure of the run."""
        place = self._place()
        try:
            with self._sampling.resumed():
                yield
        except BaseException as error:
            if not self._ended_in_block:
                if isinstance(error, Exception):
                    raise Ended([failure(_problem(error), place)]) from error
                raise
        if self._ended_in_block:  # A failed step ends the run even if the caller caught its exception.
            raise self._ended_in_block

    def _end(self, error: BaseException | None) -> None:
        """End the run, and raise `ScenarioFailed` or `ScenarioUnknown` unless it passed.

        If `error` came from the caller's own code, add the report to that exception as a note instead.
        """
        steps, self._context = self._live().evidence.result.steps, None
        with self._stack or ExitStack():
            if isinstance(error, Ended | KeyboardInterrupt):
                raise error
            if error:
                raise Ended([failure(_problem(error), None)])
            if all(step.setup for step in steps):
                raise Unknown("the session had no step, so nothing was tested")
        verdict = objection(self._store)
        if isinstance(verdict, ScenarioUnknown):
            self._unknown = verdict
        if error and not isinstance(error, Ended):
            error.add_note(str(verdict))
        elif verdict:
            raise verdict from (error and error.__cause__)


class _Unwinding(BaseException):
    """Raised to leave the caller's block after a step in it has failed. `except Exception` does not catch it."""


def _problem(error: BaseException) -> Problem:
    """Convert an exception from the caller's code: a failed assertion or `expect` is FAIL, any other is UNKNOWN."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, AssertionError) and not isinstance(error, NotPassed):
        return Failed(str(error) or "an assertion failed")
    if isinstance(error, pexpect.TIMEOUT | pexpect.EOF):
        return Failed(f"the terminal did not print what was expected: {error}")
    return Unknown(f"the test ended with {type(error).__name__}: {error}")


def _words(command: object) -> object:
    return [command] if isinstance(command, os.PathLike) else command


def _split(kind: str, keys: Keys) -> tuple[Keys, Keys]:
    """Split keyword arguments into the step's own options and the keys of its check."""
    own = STEPS.kinds[kind].fields
    return {key: keys[key] for key in keys if key in own}, {key: keys[key] for key in keys if key not in own}
