"""Runs the command with no crash, from any state, and lets the rules look at the files of any state."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from harness.data.files import digest
from harness.errors import Unknown
from harness.process import wire
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.signals import shell_status
from harness.steps.base import Step
from harness.steps.sequence import perform
from harness.sweep.command.files import StateFiles, bytes_of
from harness.sweep.model.content import EMPTY
from harness.sweep.model.history import History, walk
from harness.sweep.model.image import Image
from harness.sweep.record.recorder import Recorder, Recording
from harness.sweep.record.refusals import Behaviour
from harness.sweep.recover.recovery import Recovery
from harness.syntax.forms import Spec


class CleanRun(NamedTuple):
    status: int | None
    """The exit status, or None if the command did not end."""
    end: Image
    history: History
    answer: str = ""
    """The digest of what the run printed on standard output. It is not known for the first run."""


def answer_of(context: RunContext) -> str:
    """Return the digest of what the latest process printed on standard output."""
    printed = context.output.printed(context.processes.all[-1], unfinished=True)
    return digest(ascii([line for each in printed if each.stream == wire.STDOUT for line in each.lines]).encode())


def status_of(recording: Recording) -> int | None:
    status = recording.past.ran[-1].status
    return None if status is None else shell_status(status)


def _part_of(data: bytes, length: int, offset: int) -> bytes:
    return data[offset : offset + length]


@dataclass
class CleanRuns:
    """Holds the first run of the command, and makes further runs with no crash."""

    work: Recording
    first: CleanRun
    steps: Sequence[Spec[Step]]
    recovery: Recovery
    recorder: Recorder

    @property
    def start(self) -> Image:
        return self.work.history.start

    def run(self, image: Image) -> CleanRun:
        past, answers = self.work.past, [""]
        runner = replace(self.recovery, steps=self.steps, final_check=lambda run, *_: answers.append(answer_of(run)))

        def record() -> Recording:
            return runner.record(image, past, past.setup_end, self.recorder)[1]

        made = record()
        describe = partial(Behaviour.of_recording, failures=[], sandbox=runner.blueprint.sandbox)
        runner.refusals.require_harmless(lambda: describe(made), lambda: describe(record()))
        return CleanRun(status_of(made), walk(made.history, lambda path: False).end, made.history, answers[-1])

    def run_with(self, contents: Mapping[str, bytes]) -> CleanRun:
        """Run the command from the start, with other contents in these files."""
        image = self.start
        for number, (path, data) in enumerate(contents.items()):
            entry, reader = image.get(path), partial(_part_of, data)
            content = self.recorder.store.write(EMPTY, 0, len(data), reader)
            image = image.put(path, entry and entry._replace(node=-2 - number, content=content))
        return self.run(image)

    def read_by_command(self, paths: Sequence[str]) -> set[str]:
        """Run the command from the start, and return the paths that it reads. If that cannot be seen, return all."""
        with self.looking_at(self.start) as files, closing(host.file_watcher()) as watcher:
            watched = {str(files.real(path)): path for path in paths}
            for real in watched:
                watcher.watch_reading(real)
            assert isinstance(files.context, RunContext)
            perform(self.steps, files.context, [])
            found = {watched[str(event.about)] for event in watcher.read()}
            return found if watcher.is_complete else set(paths)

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
    def looking_at(self, image: Image) -> Iterator[StateFiles]:
        """Restore the image in the sandbox, and give access to its files during the block."""
        self.recovery.restorer.put(image)
        past, blueprint = self.work.past, self.recovery.quiet()
        with past.continued(blueprint, past.setup_end, blueprint.sandbox.scratch / "recovery") as context:
            context.clock.begin_step(None)
            yield StateFiles(context, image)
