"""JUnit XML, shaped for what GitLab and Jenkins read of it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click
from click import unstyle

from harness.errors import Misuse
from harness.record.run import Run
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.cases import JUnitCase, cases
from harness.report.evidence import locate
from harness.report.inert import inert

SUITE = "crash-harness"
_OUR_START = re.compile(rb"(\xef\xbb\xbf)?(<\?xml[^>]*>)?\s*<testsuites name=[\"']crash-harness[\"']")
_LONGEST_START = 200
_STANDARD_OUTPUT = Path("/dev/stdout")
"""The shell may have pointed this at a file, which must then be added to and not replaced."""
_ELEMENTS = {Verdict.FAIL: "failure", Verdict.UNKNOWN: "error"}


def is_stream(path: Path) -> bool:
    return path == _STANDARD_OUTPUT or (os.path.exists(path) and not os.path.isfile(path))


def forget(path: Path) -> None:
    """Take away an earlier run's file, so that it cannot speak for this run."""
    if path == _STANDARD_OUTPUT:
        return
    _require_replaceable(path)
    if (real := path.resolve()).is_file() and real.stat().st_size:
        real.unlink(missing_ok=True) if os.access(real.parent, os.W_OK) else os.truncate(real, 0)


def _require_replaceable(path: Path) -> None:
    """Refuse a file that is neither empty nor JUnit XML that we wrote. A pipe or a device holds nothing to lose."""
    if not os.path.isfile(path):
        return
    try:
        with path.open("rb") as file:
            start = file.read(_LONGEST_START)
    except OSError as error:
        raise Misuse(f"--junit: cannot tell what {path} holds: {error.strerror}") from None
    if start and not _OUR_START.match(start):
        raise Misuse(
            f"--junit would replace {path}, which crash-harness did not write; name another file, or remove it"
        )


def write(run: Run, folder: Path, path: Path) -> None:
    content = render(run, folder)
    if path == _STANDARD_OUTPUT:
        click.echo(content)
        return
    _require_replaceable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        with suppress(OSError):  # on a full disk, its first line alone would say that nothing failed
            os.truncate(path, 0)
        raise Misuse(f"cannot write {path}: {error.strerror}") from None


def render(run: Run, folder: Path) -> bytes:
    tests = [_testcase(case, folder) for case in cases(run)]
    totals = {"name": SUITE, "tests": str(len(tests)), "time": f"{run.seconds:.3f}"}
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        totals[total] = str(sum(test.find(tag) is not None for test in tests))
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, timestamp=inert(run.started[:19]))
    SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(run.seed))
    suite.extend(tests)
    indent(root)
    content: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _classname(file: str) -> str:
    """Jenkins takes what follows the last dot for a class, so the dots are the path's slashes."""
    parts = [part for part in PurePath(re.sub(r"\.yaml$", "", file)).parts if part not in ("/", "..")]
    return inert(".".join([SUITE, *(part.replace(".", "_") for part in parts or ["run"])]))


def _testcase(case: JUnitCase, folder: Path) -> Element:
    result = case.scenario
    seconds = result.seconds if result else 0
    test = Element("testcase", classname=_classname(case.file), name=inert(case.name), time=f"{seconds:.3f}")
    if case.file:
        test.set("file", inert(case.file))
    if case.failures:
        # One element for all of them: Jenkins reads only the first, and GitLab only its body.
        first = next((each for each in case.failures if each.verdict is case.verdict), case.failures[0])
        message = inert(first.message.partition("\n")[0])
        if case.advisory:
            SubElement(test, "skipped", message=f"advisory: {message}")
        elif case.verdict in _ELEMENTS:
            problem = SubElement(test, _ELEMENTS[case.verdict], message=message, type=case.verdict.name)
            problem.text = _plain(case.lines())
    if result:
        steps = (line for step in result.steps for line in text.step_lines(step, verbose=False))
        lines = [_plain(steps if case.failures else [*steps, *text.outcome_lines(result)])]
        pictures = [each for kind in ("screenshot", "filmstrip") for each in result.attachments if each.kind == kind]
        for path in filter(None, (locate(folder, each) for each in pictures)):
            lines.append(f"[[ATTACHMENT|{inert(os.path.relpath(path))}]]")
        SubElement(test, "system-out").text = "\n".join(lines)
    return test


def _plain(lines: Iterable[str]) -> str:
    """An app must not be able to name a file for the CI system to publish."""
    return unstyle("\n".join(lines)).strip("\n").replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
