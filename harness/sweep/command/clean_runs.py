"""Runs the command with no crash, from any state, and lets the rules look at the files of any state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from harness.errors import Unknown
from harness.signals import shell_status
from harness.steps.base import Step
from harness.sweep.command.files import Files, bytes_of
from harness.sweep.model.history import walk
from harness.sweep.model.image import Image
from harness.sweep.record.recorder import Recorder, Recording
from harness.sweep.record.refusals import Behaviour
from harness.sweep.recover.recovery import Recovery
from harness.syntax.forms import Spec


class CleanRun(NamedTuple):
    status: int | None
    """The exit status, or None if the command did not end."""
    end: Image


def status_of(recording: Recording) -> int | None:
    status = recording.past.ran[-1].status
    return None if status is None else shell_status(status)


@dataclass
class CleanRuns:
    """The first run of the command, and the means to make more."""

    work: Recording
    first: CleanRun
    steps: Sequence[Spec[Step]]
    recovery: Recovery
    recorder: Recorder

    @property
    def start(self) -> Image:
        return self.work.history.start

    def run(self, image: Image) -> CleanRun:
        past, runner = self.work.past, replace(self.recovery, steps=self.steps, final_check=None)

        def record() -> Recording:
            return runner.record(image, past, past.setup_end, self.recorder)[1]

        made = record()
        describe = partial(Behaviour.of_recording, failures=[], sandbox=runner.blueprint.sandbox)
        runner.refusals.require_harmless(lambda: describe(made), lambda: describe(record()))
        return CleanRun(status_of(made), walk(made.history, lambda path: False).end)

    @cached_property
    def control(self) -> CleanRun:
        """Run the command a second time from the start.

        Whatever differs from the first run depends on time or chance.
        """
        run = self.run(self.start)
        if run.status != self.first.status:
            how = "did not end" if run.status is None else f"with {run.status}"
            raise Unknown(f"two clean runs do not end alike: one with status {self.first.status}, and one {how}")
        return run

    def read(self, image: Image, path: str, most: int | None = None) -> bytes:
        return bytes_of(image.get(path), self.recorder.store, most)

    @contextmanager
    def looking_at(self, image: Image) -> Iterator[Files]:
        """Restore the image in the sandbox, and give access to its files during the block."""
        self.recovery.restorer.put(image)
        past, blueprint = self.work.past, self.recovery.quiet()
        with past.continued(blueprint, past.setup_end, blueprint.sandbox.scratch / "recovery") as context:
            context.clock.begin_step(None)
            yield Files(context, image)
