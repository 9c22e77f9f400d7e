"""Commands that remove an earlier run's reports first, so that CI never mistakes them for the new run's reports."""

import os
from pathlib import Path

import click

from harness.record.baseline import Baseline
from harness.record.store import forget_latest, load, without_latest
from harness.report import junit

_OPTIONS_THAT_ONLY_PRINT = ("help", "list_only", "print_scenario")
_BASELINE = "harness.baseline"


def given_baseline() -> Baseline | None:
    """Return the run that the current command's `--baseline` names."""
    baseline: Baseline | None = click.get_current_context().meta.get(_BASELINE)
    return baseline


class ReportingCommand(click.Command):
    """A command that removes the old `--junit` file before it validates its arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # Click sets this flag while it completes a word for the shell.
            # Ignore mistakes here: a command that is refused for bad arguments must not leave an old PASS behind.
            lenient = click.Context(self, ctx.parent, resilient_parsing=True, ignore_unknown_options=True)
            given, _, _ = self.make_parser(lenient).parse_args(list(args))
            if not any(given.get(name) is True for name in _OPTIONS_THAT_ONLY_PRINT):
                case = lasting = given.get("case")
                # Resolve the baseline and the saved state of `replay` first. Their paths may go through the link
                # `latest`, which is about to be removed.
                try:
                    lasting = str(without_latest(Path(case))) if isinstance(case, str) else case
                    if isinstance(baseline := given.get("baseline"), str):
                        ctx.meta[_BASELINE] = Baseline(load(Path(baseline)))
                finally:
                    self.remove_old_outputs(given.get("junit"), given.get("out"))
                if isinstance(case, str) and not os.path.exists(case):
                    args = [str(lasting) if each == case else each for each in args]
        return super().parse_args(ctx, args)

    def remove_old_outputs(self, junit_file: object, out: object) -> None:
        """Remove an earlier run's reports. `junit_file` and `out` are strings only if the user gave those options."""
        if isinstance(junit_file, str):
            junit.forget(Path(junit_file))


class StoringCommand(ReportingCommand):
    """A command that stores a new run, and so also removes the link `latest` to the previous run."""

    def remove_old_outputs(self, junit_file: object, out: object) -> None:
        try:
            super().remove_old_outputs(junit_file, out)
        finally:
            forget_latest(Path(out if isinstance(out, str) else "reports"))
