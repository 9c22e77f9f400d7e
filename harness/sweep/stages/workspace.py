"""The settings and the open files that all the stages of one sweep use."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from harness.record.sweep import SweepResult
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import DEFAULT_BUDGET, Request, SweepSettings, split
from harness.runtime.context import RunContext
from harness.runtime.sandbox.folders import RUNTIME
from harness.steps.base import Step
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import Restorer
from harness.sweep.faults.base import mildest_first
from harness.sweep.faults.kill import Kill
from harness.sweep.faults.power import Power
from harness.sweep.real_disk import RealCuts, still_modelled
from harness.sweep.record.budget import Budget
from harness.sweep.record.capturing import CapturingRecorder
from harness.sweep.record.recorder import Recorder
from harness.sweep.record.refusals import Refusals
from harness.syntax.forms import Spec
from harness.syntax.globs import Glob

_BUS_FOLDERS = (f"{RUNTIME}/at-spi/", f"{RUNTIME}/dconf/", "home/.config/dconf/")
"""Services on the run's session bus write these folders, and the app does not, so they make no crash points."""

RefusalAdvice = Callable[[Sequence[str], bool], str]
"""Takes the paths that the app was not allowed to write, and whether it changed its sandbox too. Returns advice."""


@dataclass(frozen=True, kw_only=True)
class Workspace:
    scenario: Scenario
    context: RunContext
    request: Request
    settings: SweepSettings
    """The sweep's settings. Their `faults` leave out those that a real disk replaces, or that need a missing tracer."""
    requested_faults: list[str]
    """The faults, and the real file system, that the user asked for."""
    work_steps: Sequence[Spec[Step]]
    crash: Spec[Step]
    recovery_steps: Sequence[Spec[Step]]
    counts: Callable[[str], bool]
    """Says whether a change to a path in the sandbox makes a crash point."""
    restorer: Restorer
    recorder: Recorder
    refusals: Refusals
    real_cuts: RealCuts | None
    began: float
    """When the work began, on the clock of `time.monotonic`."""
    journals: Iterator[Path]
    """Yields a fresh file name for the output of each further run."""
    swept: SweepResult
    """The sweep's part of the stored result."""

    @property
    def sees_every_state(self) -> bool:
        """Whether the sweep can list every crash state. Without a tracer, or on a real disk, it sees only a sample."""
        return self.context.mode.traced and not self.real_cuts

    @property
    def has_default_budget(self) -> bool:
        return self.sees_every_state and self.settings.skip_known and not self.settings.asks_for_sample

    @cached_property
    def budget(self) -> Budget:
        """The time limit for trying crash states.

        A budget that the user set also covers the recording. The default budget starts when this property is first
        read.
        """
        if self.settings.budget:
            return Budget(self.began + self.settings.budget)
        return Budget.of(DEFAULT_BUDGET if self.has_default_budget else None)


@contextmanager
def open_workspace(
    scenario: Scenario, context: RunContext, default_folder: str, advise: RefusalAdvice
) -> Iterator[Workspace]:
    """Open the files of a sweep and start its budget. `default_folder` applies if the user gave no `only`."""
    request, sandbox = scenario.sweep, context.sandbox
    assert request and sandbox.confinement
    settings = request.settings(context.variables)
    requested_faults = [*settings.faults, *([settings.fs] if settings.fs else [])]
    counts = path_filter(settings.only, settings.ignore, context, default_folder)
    work_steps, crash, recovery_steps = split(scenario.steps)
    with ExitStack() as stack:
        store = FileStore(stack.enter_context((sandbox.scratch / "blocks").open("x+b")).fileno())
        restorer = stack.enter_context(closing(Restorer(sandbox.root, store)))
        if context.mode.traced:
            recorder = Recorder(sandbox.scratch, sandbox.root, store)
        else:
            recorder = CapturingRecorder(sandbox.scratch, sandbox.root, store, counts)
            settings.faults, settings.fs = [Kill.name], None
        stack.callback(recorder.close)
        recorder.ignored = [glob.covering(sandbox.data).pattern for glob in settings.ignore]
        real_cuts = None
        if settings.fs:
            real_cuts = RealCuts(settings.fs, sandbox.scratch, store)
            settings.faults = still_modelled(settings.faults)
        faults = mildest_first([*settings.faults, *([Power.name] if real_cuts else [])])
        refusals = Refusals(sandbox.confinement, advise)
        swept = SweepResult(faults=[fault.name for fault in faults], fs=settings.fs, refused=refusals.harmless)
        context.evidence.result.sweep = swept
        yield Workspace(
            scenario=scenario,
            context=context,
            request=request,
            settings=settings,
            requested_faults=requested_faults,
            work_steps=work_steps,
            crash=crash,
            recovery_steps=recovery_steps,
            counts=counts,
            restorer=restorer,
            recorder=recorder,
            refusals=refusals,
            real_cuts=real_cuts,
            began=time.monotonic(),
            journals=(sandbox.scratch / f"journal-{number}" for number in itertools.count()),
            swept=swept,
        )


def path_filter(
    wanted: list[Glob], unwanted: list[Glob], context: RunContext, default_folder: str = ""
) -> Callable[[str], bool]:
    """Return a test for paths relative to the sandbox's root. An empty `wanted` stands for all of `default_folder`."""
    root, data = context.sandbox.root, context.sandbox.data
    only, ignore = ([glob.covering(data) for glob in globs] for globs in (wanted, unwanted))

    @cache
    def counts(path: str) -> bool:
        real = f"{root}/{path}"
        if f"{path}/".startswith(_BUS_FOLDERS):
            return False
        is_wanted = any(glob.match(real) for glob in only) if only else path.startswith(default_folder)
        return is_wanted and not any(glob.match(real) for glob in ignore)

    return counts
