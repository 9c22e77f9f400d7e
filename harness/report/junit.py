"""Writes a run as JUnit XML, in the form that GitLab and Jenkins read."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click
from click import unstyle

from harness.errors import Misuse
from harness.record.run import Compared, Run
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.cases import JUnitCase, cases
from harness.report.evidence import locate
from harness.report.inert import inert

SUITE = "crash-harness"
_OUR_START = re.compile(rb"(\xef\xbb\xbf)?(<\?xml[^>]*>)?\s*<testsuites name=[\"']crash-harness[\"']")
_LONGEST_START = 200
"""How many bytes of an existing file are read to match `_OUR_START`."""
_STANDARD_OUTPUT = Path("/dev/stdout")
"""This path is printed to and never opened, because the shell may have redirected it to a file that must be kept."""
_ELEMENTS = {Verdict.FAIL: "failure", Verdict.UNKNOWN: "error"}


def is_stream(path: Path) -> bool:
    """Return whether the path is standard output, a pipe or a device, rather than a regular file."""
    return path == _STANDARD_OUTPUT or (os.path.exists(path) and not os.path.isfile(path))


def forget(path: Path) -> None:
    """Remove the JUnit file of an earlier run, so that CI cannot mistake it for this run's result."""
    if path == _STANDARD_OUTPUT:
        return
    _require_replaceable(path)
    if (real := path.resolve()).is_file() and real.stat().st_size:
        real.unlink(missing_ok=True) if os.access(real.parent, os.W_OK) else os.truncate(real, 0)


def _require_replaceable(path: Path) -> None:
    """Raise `Misuse` if the path is a regular file that is neither empty nor JUnit XML from crash-harness."""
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
        with suppress(OSError):  # A file cut short by a full disk could be read as a run with no failures.
            os.truncate(path, 0)
        raise Misuse(f"cannot write {path}: {error.strerror}") from None


def render(run: Run, folder: Path) -> bytes:
    tests = [_testcase(case, folder) for case in cases(run)]
    if run.baseline:
        tests.append(_comparison(run.baseline))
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
    """Turn a scenario's path into a dotted class name, which Jenkins splits into package and class at the last dot."""
    parts = [part for part in PurePath(re.sub(r"\.yaml$", "", file)).parts if part not in ("/", "..")]
    return inert(".".join([SUITE, *(part.replace(".", "_") for part in parts or ["run"])]))


def _testcase(case: JUnitCase, folder: Path) -> Element:
    result = case.scenario
    seconds = result.seconds if result else 0
    test = Element("testcase", classname=_classname(case.file), name=inert(case.name), time=f"{seconds:.3f}")
    if case.file:
        test.set("file", inert(case.file))
    if case.failures:
        # All failures go into one element, because Jenkins reads only the first element and GitLab only its body.
        first = next((each for each in case.failures if each.verdict is case.verdict), case.failures[0])
        message = inert(first.message.partition("\n")[0])
        if case.advisory:
            SubElement(test, "skipped", message=f"advisory: {message}")
        elif case.verdict in _ELEMENTS:
            problem = SubElement(test, _ELEMENTS[case.verdict], message=message, type=case.verdict.name)
            problem.text = _plain(case.lines())
    elif case.known:
        SubElement(test, "skipped", message="known: " + inert(case.known[0].partition("\n")[0]))
    if result:
        steps = (line for step in result.steps for line in text.step_lines(step, verbose=False))
        lines = [_plain(steps if case.failures else [*steps, *text.outcome_lines(result)])]
        pictures = [each for kind in ("screenshot", "filmstrip") for each in result.attachments if each.kind == kind]
        for path in filter(None, (locate(folder, each) for each in pictures)):
            lines.append(f"[[ATTACHMENT|{inert(os.path.relpath(path))}]]")
        SubElement(test, "system-out").text = "\n".join(lines)
    return test


def _comparison(compared: Compared) -> Element:
    """Return a test that lists the new, known and fixed findings. It passes even if some are new."""
    test = Element("testcase", classname=_classname(""), name="the baseline", time="0.000")
    properties = SubElement(test, "properties")
    for status, count in compared.counts().items():
        SubElement(properties, "property", name=str(status), value=str(count))
    SubElement(test, "system-out").text = _plain(text.table_lines(text.comparison(compared)))
    return test


def _plain(lines: Iterable[str]) -> str:
    """Join the lines without colours, and escape attachment markers so that an app cannot make CI publish a file."""
    return unstyle("\n".join(lines)).strip("\n").replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
