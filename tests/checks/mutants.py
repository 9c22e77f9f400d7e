"""Mutation testing of harness/checks: makes each check more lenient in one place, and sees whether the table notices.

Only mutations that could turn a failure into a pass are made. Each scenario of `subjects/` is set up once and kept
alive; a mutant's code is swapped into the running functions, and meets only the rows that reach its line.
Survivors are errors, unless harmless_mutants.yaml says why they cannot give a pass.

The scenarios in `subjects/rare/` are too slow for every run of the tests, or need a `patch`; only this runs them.
A row may have a `patch` of its own. A scenario with no rows says what it `gives` as a whole.
An argument is a regex that picks scenarios by name, for writing new ones.
"""

import ast
import builtins
import copy
import functools
import gc
import re
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FunctionType
from unittest import mock

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

import inprocess
import test_no_accidents as table

from harness import checks
from harness.checks.base import CHECKS
from harness.errors import Failed, Problem
from harness.process.ledger import Ledger
from harness.runner.loading.document import parse_document
from harness.runner.phases import Settings, prepare
from harness.runner.running import begin_run, new_result, perform_steps
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import Ended
from harness.runtime.media import ffmpeg
from harness.runtime.observers.tallies import Tallies
from harness.steps.judging import judge_and_track
from harness.syntax.nodes import Collector

PACKAGE = Path(checks.__file__).parent
HARMLESS = yaml.safe_load(Path(__file__).with_name("harmless_mutants.yaml").read_text()) or {}
NOT_JUDGING = (
    "validate",
    "rehearse",
    "refuse_ignored",
    "require_snapshot",
    "_sha256",
    "_url",
    "_factor",
    "_json_query",
)
"""These read a scenario, and judge no app."""
JUDGES = re.compile(r"(\w+\.)?_?(judge|require|fail_for|question|compare)")
BROKEN = []
LONGEST_TRIAL = 20


def complains(statements):
    """Whether a block raises, or notes a fault for later."""
    return bool(re.search(r"^raise |\b(Failed|Stalled)\(", "\n".join(map(ast.unparse, statements)), re.MULTILINE))


def leniencies(node):
    """Pairs of a description and a replacement."""

    def changed(**fields):
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    if isinstance(node, ast.Raise) and node.exc and "NotImplementedError" not in ast.unparse(node):
        yield f"no {ast.unparse(node)[:70]}", ast.Return(ast.Constant(""))
    elif isinstance(node, ast.Expr) and JUDGES.match(ast.unparse(node)):
        yield f"no {ast.unparse(node)[:70]}", ast.Pass()
    elif isinstance(node, ast.If) and complains(node.body):
        if not isinstance(node.body[0], ast.Raise):
            yield (
                f"never {ast.unparse(node.test)[:70]}",
                changed(test=ast.BoolOp(ast.And(), [node.test, ast.Constant(0)])),
            )
        if isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.Or):
            for dropped in node.test.values:
                rest = [each for each in node.test.values if each is not dropped]
                yield (
                    f"without or {ast.unparse(dropped)[:70]}",
                    changed(test=ast.BoolOp(ast.Or(), [*rest, ast.Constant(0)])),
                )
    elif isinstance(node, ast.For) and re.search(r"raise |Failed\(|judge|question|refute", ast.unparse(node)):
        yield f"only the first of {ast.unparse(node.iter)[:70]}", changed(body=[*node.body, ast.Break()])
    elif isinstance(node, ast.Name) and node.id in ("Inconclusive", "NoAnswer", "Unknown", "SawNothing"):
        yield f"{node.id} as a real no", ast.Name("_RealNo", ast.Load())
    elif isinstance(node, ast.Name) and node.id in ("any", "all"):
        yield f"not {node.id}", ast.Name({"any": "all", "all": "any"}[node.id], ast.Load())


@dataclass(eq=False)
class Mutant:
    name: str
    file: str
    line: int
    function: FunctionType
    code: CodeType
    reached: bool = False

    @contextmanager
    def applied(self):
        original, self.function.__code__ = self.function.__code__, self.code
        self.function.__globals__["_RealNo"] = Failed
        try:
            yield
        finally:
            self.function.__code__ = original


def code_named(code, name):
    if code.co_qualname == name:
        return code
    return next(filter(None, (code_named(each, name) for each in code.co_consts if isinstance(each, CodeType))), None)


def positions(node):
    """Each node below this one, with a function that puts another in its place. Annotations are left out."""
    for field, value in ast.iter_fields(node):
        for index, child in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(child, ast.AST) and field not in ("annotation", "returns", "type"):
                many = isinstance(value, list)
                yield (
                    child,
                    functools.partial(value.__setitem__, index) if many else functools.partial(setattr, node, field),
                )
                yield from positions(child)


def mutants_of(file, functions):
    tree, names = ast.parse(file.read_text()), Counter()
    for top in tree.body:
        for definition in top.body if isinstance(top, ast.ClassDef) else [top]:
            if not isinstance(definition, ast.FunctionDef) or definition.name in NOT_JUDGING:
                continue
            qualified = definition.name if definition is top else f"{top.name}.{definition.name}"
            for node, put in list(positions(definition)):
                for what, replacement in leniencies(node):
                    put(ast.copy_location(replacement, node))
                    code = code_named(compile(ast.fix_missing_locations(tree), str(file), "exec"), qualified)
                    put(node)
                    names[name := f"{file.stem}.{qualified}: {what}"] += 1
                    name += f" #{names[name]}" if names[name] > 1 else ""
                    function = functions[str(file), qualified]
                    if code.co_freevars == function.__code__.co_freevars:
                        yield Mutant(name, str(file), node.lineno, function, code)


def lines_reached(trial):
    """The trial must hold before any mutation."""
    lines = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename.startswith(str(PACKAGE)):
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace
        return None

    threading.settrace(trace)
    sys.settrace(trace)
    try:
        if surprise := trial():
            BROKEN.append(f"it does not hold to begin with: {trial.args[-1]} gave {surprise}")
            return set()
    finally:
        sys.settrace(None)
        threading.settrace(None)
    return lines


def row_surprise(context, row):
    answers = []
    for check in table.both_ways(row):
        context.clock.begin_step(None)
        context.observers.of(Tallies)._tallies.clear()
        try:
            spec = CHECKS.parse(as_node(check), context.variables)
            with patched(row):
                judge_and_track(spec, context, functools.partial(spec.bind(context.variables).judge, context))
            answers.append(("pass", ""))
        except Problem as problem:
            answers.append(("fail" if isinstance(problem, Failed) else "unknown", problem.message))
    return None if table.is_as_stated(row, *answers[0], answers[1][0]) else answers


def as_node(check):
    return parse_document(table.flow(check), "row", Collector())


def scenario_surprise(group):
    answer = inprocess.answer(table.scenario_of(group), table.FOLDER, jobs=1)
    return None if re.match(group["gives"], answer, re.DOTALL) else answer


@contextmanager
def trials_of(group):
    if "gives" in group:
        yield [functools.partial(scenario_surprise, group)]
        return
    steps = [*group.get("steps", []), {"sleep": 0}]
    text = table.scenario_of(
        {
            **group,
            "steps": [
                *steps,
                {"expect": [table.both_ways(row)[0] for row in table.judged_rows(group)] or [{"file": "."}]},
            ],
        }
    )
    scenario = inprocess.load(text, table.FOLDER)
    with Ledger().temporary_folder() as folder, ExitStack() as stack:
        settings = Settings(EvidenceFolder(folder, "mutants"))
        context = begin_run(stack, scenario, settings, new_result(scenario, settings))
        try:
            prepare(context, scenario.setup)
            context.variables.has_unforeseen_names = True  # the rows were rehearsed with their scenario
            perform_steps(replace(scenario, steps=scenario.steps[:-1]), context)
        except Ended as ended:
            BROKEN.append(f"its steps do not pass: {group}: {ended}")
            group = {}
        try:
            yield [functools.partial(row_surprise, context, row) for row in table.judged_rows(group)]
        except Exception as error:  # the run would take it for its own failure
            BROKEN.append(f"{group}: {error!r}")


def is_caught(mutant, trial):
    signal.alarm(LONGEST_TRIAL)
    try:
        with mutant.applied():
            return bool(trial())
    except Exception:
        return True
    finally:
        signal.alarm(0)


def remembering(function):
    """FFmpeg is outside what is mutated, and by far the slowest part."""
    known = {}

    def remembered(run, path, *more):
        if path not in known:
            try:
                known[path] = function(run, path, *more)
            except Problem as problem:
                known[path] = problem
        if isinstance(known[path], Problem):
            raise known[path]
        return known[path]

    return remembered


def in_one_window(attribute, title, value):
    """The window with this title has this value, and every other keeps its own."""
    return property(
        lambda window: value if window.title == title else vars(window)[attribute],
        lambda window, own: vars(window).update({attribute: own}),
    )


@contextmanager
def patched(group_or_row):
    """`patch` lowers a limit, or has a part of the run answer as it does only on a bad day or another system."""
    with ExitStack() as stack:
        for target, value in group_or_row.get("patch", {}).items():
            if isinstance(value, dict):
                ((how, value),) = value.items()
                if how == "raises":
                    value = mock.Mock(side_effect=getattr(builtins, value))
                elif how == "in_one_window":
                    value = in_one_window(target.rpartition(".")[2], *value)
                else:
                    value = {"returns": mock.Mock, "is": mock.PropertyMock}[how](return_value=value)
            stack.enter_context(mock.patch(f"harness.{target}", value, create=True))
        yield


def time_out(*_):
    raise TimeoutError


def main(wanted=None):
    assert CHECKS.kinds
    signal.signal(signal.SIGALRM, time_out)
    ffmpeg.decode, ffmpeg.is_blank = remembering(ffmpeg.decode), remembering(ffmpeg.is_blank)
    functions = {
        (each.__code__.co_filename, each.__code__.co_qualname): each
        for each in gc.get_objects()
        if isinstance(each, FunctionType)
    }
    every = [mutant for file in sorted(PACKAGE.glob("*.py")) for mutant in mutants_of(file, functions)]
    alive = list(every)
    groups = table.GROUPS | table.read_groups(table.FOLDER / "rare")
    for name, group in groups.items():
        if wanted and not re.search(wanted, name):
            continue
        began = time.monotonic()
        with trials_of(group) as trials, patched(group):
            for trial in trials:
                lines = lines_reached(trial)
                for mutant in [each for each in alive if (each.file, each.line) in lines]:
                    mutant.reached = True
                    if mutant.name not in HARMLESS and is_caught(mutant, trial):
                        alive.remove(mutant)
        print(f"{name}: {len(alive)} left, after {time.monotonic() - began:.1f}s", flush=True)
    survivors = [each for each in alive if each.name not in HARMLESS]
    for each in survivors:
        print(f"{'survived ' if each.reached else 'unreached'} line {each.line:<4} {each.name}")
    print(*BROKEN, sep="\n")
    counts = len(every), len(every) - len(alive), len(alive) - len(survivors), len(survivors)
    print("{} mutants: {} caught, {} that cannot give a pass, {} survivors".format(*counts))
    return bool(survivors or BROKEN)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
