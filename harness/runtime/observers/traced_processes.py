"""Holds what the tracer saw of each process of one launch."""

from dataclasses import dataclass, field

from harness.process import wire

LETTERS = (wire.NAMED, wire.STARTED, wire.PRINTED, wire.PIPED, wire.ENDED)


@dataclass(eq=False)
class TracedProcess:
    name: str = "a child process"
    programs: list[str] = field(default_factory=list)
    """The real paths of the programs that the process ran, in order. A script comes before its interpreter."""
    printed: str = ""
    """What the process wrote to its terminal or to standard error."""
    piped: str = ""
    """What the process wrote to standard output, if that is not a terminal."""
    status: int | None = None
    """The exit status, or None while the process runs. A negative status is a signal's number."""


class TracedProcesses:
    def __init__(self) -> None:
        self.by_pid: dict[int, TracedProcess] = {}
        self.last_to_end: TracedProcess | None = None

    def take(self, letter: str, entry: str) -> None:
        """Update what is known about one process from one entry of the tracer's log.

        `letter` gives the kind of entry: the process's name, a program that it started, its output, or its exit status.
        """
        pid, _, text = entry.partition(" ")
        process = self.by_pid.setdefault(int(pid), TracedProcess())
        if letter == wire.NAMED:
            process.name = text
        elif letter == wire.STARTED:
            process.programs.append(text)
        elif letter == wire.PRINTED:
            process.printed += text
        elif letter == wire.PIPED:
            process.piped += text
        else:
            process.status, self.last_to_end = int(text), process
