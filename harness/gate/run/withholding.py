"""Tests whether a .deb starts without the libraries that only its plugins need and that `Depends` does not install.

The build's files do not show whether a plugin is optional or essential. Qt's plugin for X11, for example, is essential.
So the app is started once while those libraries cannot be loaded.
"""

import os
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from harness.errors import Unknown
from harness.gate.inspect import depends
from harness.gate.inspect.files import BuildFile
from harness.gate.run.app import AppUnderTest
from harness.gate.run.session import GateSession, failure_row
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.running import perform_steps
from harness.runtime.context import RunContext
from harness.runtime.observers.loaded_files import Loads
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.variables import literal
from harness.wording import plural, some


def _soname(path: str) -> str:
    file = BuildFile.on_disk(path)
    return (file.linking.soname if file.linking else None) or file.name


def start_without(libraries: Mapping[str, str], row: GateRow, session: GateSession, app: AppUnderTest) -> GateRow:
    """Start the app with the given libraries made unloadable, and return the final result of the gate `depends`.

    `libraries` maps each library's file name to its description. `row` is the PASS that the gate gave after only
    inspecting the build's files. The caller must already know that the app starts when it has the libraries.
    """
    unpacked = session.build.unpacked
    # A plugin may need a library by its absolute path. The empty file must still be made in our own folder.
    libraries = {os.path.basename(name): description for name, description in libraries.items()}
    # The dynamic loader fails on an empty file, just as it fails when it finds no file.
    folder = unpacked.root.with_name("withheld")
    folder.mkdir()
    for name in libraries:
        (folder / name).touch()
    app = replace(app, withheld=literal(str(folder)))
    asked, doubts = list[str](), list[str]()

    def test(scenario: Scenario, context: RunContext) -> None:
        loads = context.observers.of(Loads)
        try:
            perform_steps(scenario, context)
        finally:
            loads.gather()
            asked.extend(name for name in libraries if str(folder / name) in loads.read)
        loaded = {_soname(path) for path in loads.executed if is_system(path) and os.path.isfile(path)}
        doubts.extend(filter(None, [loads.blind]))
        doubts.extend(f"it found {name} all the same" for name in libraries if name in loaded)

    scenario = session.build_scenario("release gate, with only what Depends brings", app, app.start_steps)
    result = session.run(scenario, test)
    absent = f"Depends does not bring {some([libraries[name] for name in asked or libraries])}"
    if result.failures:
        assert unpacked.package
        failed = failure_row(row.name, result)
        problem = depends.unless_brought(unpacked.package, f"{absent}; with that withheld, {failed.evidence}")
        verdict = Verdict.UNKNOWN if isinstance(problem, Unknown) else failed.verdict
        return structs.replace(failed, verdict=verdict, evidence=problem.message)
    if doubts:
        evidence = f"{absent}, and it could not be tried without: {doubts[0]}"
        return structs.replace(row, verdict=Verdict.UNKNOWN, evidence=evidence)
    evidence = f"{row.evidence}; it starts without the {plural(len(libraries), 'other')} that its plugins link to"
    return structs.replace(row, evidence=evidence)
