"""Whether a .deb starts without the libraries that its plugins link to and its Depends does not bring.

The files cannot tell a plugin that is optional from one that the app cannot do without, such as Qt's for X11.
"""

import os
from collections.abc import Mapping
from dataclasses import replace

from harness.errors import Unknown
from harness.gate.build import Build
from harness.gate.inspect import depends
from harness.gate.inspect.files import BuildFile
from harness.gate.run.bench import Bench, failure_row
from harness.gate.run.stages import stages_for, write_script
from harness.gate.run.subject import Subject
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


def amend(row: GateRow, bench: Bench, build: Build, subject: Subject, libraries: Mapping[str, str]) -> None:
    """`row` is that of `depends`, which has passed so far, for a build that is known to start."""
    # The loader gives up on an empty file, as it does when it finds none.
    folder = build.unpacked.root.with_name("withheld")
    folder.mkdir()
    for name in libraries:
        (folder / name).touch()
    subject = replace(subject, withheld=literal(str(folder)))
    script = write_script("release gate, with only what Depends brings", stages_for(subject)[:1], subject)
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

    result = bench.run(bench.keep_and_load(script.text, "depends", build), test)
    absent = f"Depends does not bring {some([libraries[name] for name in asked or libraries])}"
    if result.failures:
        seen = failure_row(row.name, result)
        row.verdict, row.files, row.evidence = (
            seen.verdict,
            seen.files,
            f"{absent}; with that withheld, {seen.evidence}",
        )
        assert build.unpacked.package
        if isinstance(problem := depends.unless_brought(build.unpacked.package, row.evidence), Unknown):
            row.verdict, row.evidence = Verdict.UNKNOWN, problem.message
    elif doubts:
        row.verdict, row.evidence = Verdict.UNKNOWN, f"{absent}, and it could not be tried without: {doubts[0]}"
    else:
        row.evidence += f"; it starts without the {plural(len(libraries), 'other')} that its plugins link to"
