"""The `each_manifest` step recovers pending work one manifest at a time, and checks that the rest is untouched."""

import os
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from harness.checks.files import PARSE_LIMIT, require_regular
from harness.checks.formats import parse_json, parser_errors, read_text
from harness.checks.unchanged import describe, require_untouched_outside
from harness.errors import Failed, SawNothing, Unknown
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended, failure
from harness.steps.base import STEP_LIST, Step
from harness.steps.file_ownership import FileOwnership
from harness.steps.sequence import bounded, perform, recording
from harness.syntax.forms import option, required
from harness.syntax.globs import Glob
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.nodes import Items, Node, Scalar, mistake, show
from harness.syntax.readers import COUNTS, GLOB
from harness.syntax.reading import Reader, later, list_of
from harness.syntax.variables import MappingWithText, Pending, Variables, as_text
from harness.units import AT_LEAST_ONE
from harness.wording import clip, plural, some


def _owned(node: Node, variables: Variables) -> list[Glob]:
    """Read one entry of `owns`. A manifest field that is a list gives all its paths, and a null field gives none."""
    glob = GLOB.read(node, variables)
    value = variables.value_of(node.text) if isinstance(node, Scalar) else ""
    if not isinstance(value, list | dict | None) or isinstance(value, MappingWithText):
        return [glob]
    if isinstance(value, dict) or not all(each and isinstance(each, str) for each in value or []):
        raise mistake(node, f"{show(node)} is neither a path nor a list of paths: {clip(as_text(value), 120)}")
    return [Glob.exactly(each) for each in value or []]


@dataclass(frozen=True)
class Manifest:
    path: Path
    name: str
    fields: MappingWithText
    owned: list[list[Glob]]
    """Holds one list of globs for each entry of `owns`."""

    @property
    def globs(self) -> list[Glob]:
        return [Glob.exactly(str(self.path)), *chain(*self.owned)]


class EachManifest(Step):
    """Runs its steps once for each JSON manifest that matches, in name order, with the manifest as `$manifest`.

    Each time, the steps must remove that manifest, and leave the other manifests and the files that they own unchanged.
    With hundreds of manifests, this is quick only on Linux, with no symbolic link in the sandbox, and if the steps
    leave no process running. Otherwise every file is listed each time.
    """

    gives_time = False

    each_manifest = argument(GLOB)
    count = option(COUNTS, "How many manifests there must be. Default: `1..`.", AT_LEAST_ONE)
    owns = option(
        later(list_of(Reader(GLOB.label, GLOB.schema, _owned))),
        "The files and folders that belong to a manifest. A field of the manifest may hold a list of paths.",
    )
    steps = required(STEP_LIST, "The steps that recover one manifest.")

    ignores = (
        Ignored(
            "owns",
            when=lambda step: not step.count.high,
            depends_on="count",
            why="with `count: 0` there is no manifest; remove `owns`",
        ),
    )

    @classmethod
    def inner_variables(cls) -> Mapping[str, object]:
        return {"manifest": Pending(has_fields=True)}

    def perform(self, context: RunContext, record: StepResult) -> None:
        paths = self.each_manifest.find(context.sandbox.data)
        if len(paths) not in self.count:
            raise Failed(
                f"{plural(len(paths), 'manifest is', 'manifests are')} pending "
                f"in {context.sandbox.show(str(self.each_manifest))}, not {self.count}",
                expected=str(self.count),
                actual=some([context.sandbox.show(path) for path in paths]) or "none",
            )
        manifests = [self._read(path, context) for path in paths]
        with bounded(self, context), closing(FileOwnership([each.globs for each in manifests], context)) as ownership:
            for number, manifest in enumerate(manifests):
                turn = StepResult(title=manifest.name, line=record.line, setup=record.setup)
                record.steps.append(turn)
                with recording(turn, self.place, context):
                    self._take_turn(manifests, number, ownership, turn, context)
        context.coverage.unjudged_crash = None
        record.detail = plural(len(manifests), "manifest")
        if not manifests and self.count.high > 0 and context.mode.is_one_of_many:
            raise SawNothing("no manifest was ever pending")

    def _read(self, path: Path, context: RunContext) -> Manifest:
        name = context.sandbox.show(path)
        require_regular(path, f"the manifest {name}")
        if path.stat().st_size > PARSE_LIMIT:
            raise Unknown(f"the manifest {name} is too large to parse")
        with parser_errors(f"the manifest {name}", "JSON", [path.read_bytes()]):
            content = parse_json(read_text(path))
        if not isinstance(content, dict):
            raise Failed(f"the manifest {name} is not a JSON object")
        fields = MappingWithText(str(path), content)
        with context.variables.having({"manifest": fields}):
            owned = self.owns.read(context.variables) if self.owns else []
        data = context.sandbox.data
        for each in [str(path), *map(str, chain(*owned))]:
            if not context.sandbox.holds(data / each):
                raise Unknown(f"{each}, of the manifest {name}, lies outside the sandbox and cannot be watched")
        manifest = Manifest(path, name, fields, owned)
        self._note_matches(manifest, context)
        return manifest

    def _note_matches(self, manifest: Manifest, context: RunContext) -> None:
        """Record which entries of `owns` match a file now. Each entry must match at some time, for at least one
        manifest.
        """
        if not self.owns:
            return
        node = self.owns.node
        for entry, globs in zip(node.items if isinstance(node, Items) else [node], manifest.owned, strict=True):
            if globs:
                complaint = f"owns: {show(entry)} matched no file or folder for any manifest; paths start at $data"
                seen = any(os.path.exists(path) for glob in globs for path in glob.find(context.sandbox.data))
                context.coverage.need(entry.place, complaint, seen=seen)

    def _take_turn(
        self, manifests: list[Manifest], number: int, ownership: FileOwnership, turn: StepResult, context: RunContext
    ) -> None:
        manifest, others, began = manifests[number], len(manifests) - 1, time.time_ns()
        ownership.begin_turn(number)
        with context.variables.having({"manifest": manifest.fields}):
            perform(self.steps, context, turn.steps)
        touched = ownership.end_turn(number)
        self._note_matches(manifest, context)
        faults = []
        if os.path.lexists(manifest.path):
            faults.append(Failed(f"the manifest {manifest.name} was left behind after its recovery", expected="gone"))
        for other, differences in touched:
            if what := describe(differences, context):
                message = f"recovering {manifest.name} touched what belongs to another, {manifests[other].name}: {what}"
                faults.append(Failed(message, expected="byte for byte what it was", actual=what))
        if faults:
            raise Ended([failure(fault, self.place) for fault in faults])
        for reach in ownership.leading_outside(number):
            require_untouched_outside(reach, began)
        turn.detail = f"cleared; {plural(others, 'other')} untouched" if others else "cleared"
