"""Runs the recovery again on a saved state, at the path where it was recorded."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from harness.errors import Misuse, Unknown
from harness.process import ledger
from harness.process.host import host
from harness.process.interrupts import shielded
from harness.runner.loading.builder import swept
from harness.runner.loading.document import parse_document
from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import Request, split
from harness.runner.phases import fenced
from harness.runtime.confining import advice_to_allow, confined
from harness.runtime.context import RunContext
from harness.runtime.sandbox.folders import Sandbox
from harness.runtime.sandbox.listing import Scanner
from harness.sweep.command.rulebook import RuleCheck
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import Restorer
from harness.sweep.record.refusals import Refusals
from harness.sweep.recover import saved_states
from harness.sweep.recover.companions import Companion
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.saved_scenarios import from_saved
from harness.syntax.nodes import Collector, Place, Source, from_value


class Replay:
    def __init__(self, folder: Path, overrides: Mapping[str, str]) -> None:
        """Load the saved state.

        Call this before any thread or process is started, because the process may have to enter a mount namespace of
        its own.
        """
        self.folder = folder.parent if folder.name == saved_states.CASE else folder
        self.case = case = saved_states.load(self.folder)
        self._root = Path(case.root)
        if not (self._root.is_absolute() and re.fullmatch(rf"{ledger.PREFIX}[0-9a-f]+", self._root.name)):
            raise Misuse(f"{self.folder} is damaged: {case.root} is not the path of a sandbox")
        collector = Collector()
        if case.merged:
            root = from_saved(case.merged)
        elif isinstance(case.scenario, str):
            root = parse_document(case.scenario, case.file, collector, is_saved=True)
        else:
            root = from_value(case.scenario, Place(Source(case.file, is_saved=True)))
        rows = from_document(root, Path(case.here, Path(case.file).name), {**case.vars, **overrides}, collector)
        row = next((each for each in rows if each.name == case.name), rows[0])
        self.scenario = replace(swept(row, Request(check=case.check)), file=case.file, setup=[], xfail=[])
        if not all(0 <= each.step < len(row.setup) + len(row.steps) for each in case.companions):
            raise Misuse(f"{self.folder} is damaged: it names a companion that its scenario does not start")
        self._companions = [Companion.of(each, row) for each in case.companions]
        self._rule_check = RuleCheck.saved_in(self.folder, split(self.scenario.steps)[0])
        self._is_taken = self._root.exists()
        if self._is_taken:
            try:
                host.use_private_mounts()
            except OSError:
                raise Unknown(
                    f"the saved state must be restored to {self._root}, but that folder already exists; "
                    "remove the folder if an earlier run with --keep left it there"
                ) from None

    def test(self, scenario: Scenario, context: RunContext) -> None:
        """Restore the saved state, and run the recovery on it once."""
        case, result = self.case, context.evidence.result
        _, crash, steps = split(scenario.steps)
        with ExitStack() as stack:
            store = FileStore(stack.enter_context((context.sandbox.scratch / "blocks").open("x+b")).fileno())
            image, past = (
                saved_states.image_of(case, self.folder, store),
                saved_states.past_of(case, self.folder, context.sandbox.scratch / "past"),
            )
            sandbox = stack.enter_context(self._sandbox(context))
            variables = scenario.variables(
                sandbox.places(), lambda name: int(str(past.values.get(name) or context.variables.port(name)))
            )
            context.variables.secrets.update(variables.secrets, case.secrets)
            variables.secrets = context.variables.secrets
            sandbox = stack.enter_context(confined(fenced(sandbox, scenario, variables, result)))
            assert sandbox.confinement
            refusals = Refusals(sandbox.confinement, lambda paths, _: advice_to_allow(paths, result.reproduce))
            blueprint = replace(
                context.blueprint,
                sandbox=sandbox,
                scanner=Scanner(sandbox.root),
                variables=variables,
                app=scenario.app(variables),
            )
            restorer = stack.enter_context(closing(Restorer(sandbox.root, store)))
            recovery = Recovery(blueprint, crash.node.place, steps, restorer, saved_states.versions_of(case), refusals)
            recovery.final_check, recovery.companions = self._rule_check, self._companions
            try:
                outcome = recovery.confirm(replace(blueprint, mode=recovery.quiet().mode), image, past, past.end)
            except Unknown:
                result.failures.clear()  # The refused write caused them, so they say nothing about the app.
                raise
        context.coverage.unjudged_crash = outcome.coverage.unjudged_crash
        moment = f"[{case.fault}, {case.moment}]"
        # The recovery has gathered the evidence on a stall already, so the run must not gather it again.
        result.failures = [structs.replace(each.followed_by(moment), stalled=False) for each in result.failures]

    @contextmanager
    def _sandbox(self, context: RunContext) -> Iterator[Sandbox]:
        """Provide a sandbox at the path where the state was recorded, since its files may hold that path.

        If the path is taken, the run's own sandbox is mounted over it, which only this process and its children can
        see.
        """
        with ExitStack() as stack:
            with shielded():
                if self._is_taken:
                    host.bind_mount(context.sandbox.root, self._root)
                    stack.callback(host.unmount, self._root)
                else:
                    context.sandbox.ledger.make_folder_at(self._root)
                    if context.evidence.result.sandbox:
                        context.sandbox.remove()
                        context.evidence.result.sandbox = str(self._root)
                    else:
                        stack.callback(ledger.remove_folder, self._root)
            yield replace(context.sandbox, root=self._root)
