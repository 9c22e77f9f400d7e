"""Writes a run as JUnit XML, in the form that GitLab and Jenkins read."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click
from click import unstyle

from harness.errors import Misuse
from harness.record.run import Compared, Run
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.cases import SUITE, JUnitCase, cases, class_name
from harness.report.evidence import locate
from harness.report.inert import inert
from harness.wording import clip

_OUR_START = re.compile(rb"(\xef\xbb\xbf)?(<\?xml[^>]*>)?\s*<testsuites name=[\"']crash-harness[\"']")
_LONGEST_START = 200
"""How many bytes of an existing file are read to match `_OUR_START`."""
_STANDARD_OUTPUT = Path("/dev/stdout")
"""This path is printed to and never opened, because the shell may have redirected it to a file that must be kept."""
_LARGEST_FILE = 29_000_000
"""GitLab takes no JUnit file of 30 MB or more."""
_LONGEST_MESSAGE = 4000
"""The most characters in a `message` attribute. We chose the limit; the element's text has the whole message."""
_CUT = "\n[cut to fit; see report.html]\n"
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
        with suppress(BrokenPipeError):  # If the output's reader has gone, the exit code still gives the verdict.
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
    return _within_limit(root, len(tests)) + b"\n"


def _within_limit(root: Element, tests: int) -> bytes:
    """Return the document. While GitLab would refuse it for its size, shorten its longest texts; no test is dropped."""
    room = _LARGEST_FILE // max(tests, 1)
    while len(content := tostring(root, encoding="utf-8", xml_declaration=True)) > _LARGEST_FILE and room:
        for element in root.iter():
            if element.text and len(element.text) > room + len(_CUT):
                # The end is kept too, because it lists the attachments.
                element.text = element.text[: room // 2] + _CUT + element.text[len(element.text) - room // 2 :]
        room //= 2
    return bytes(content)


def _from_project(path: Path | str) -> str:
    """Return a path from the folder in which GitLab looks for it, or elsewhere from the working directory."""
    return inert(os.path.relpath(os.path.realpath(path), os.path.realpath(os.environ.get("CI_PROJECT_DIR") or ".")))


def _testcase(case: JUnitCase, folder: Path) -> Element:
    result = case.scenario
    seconds = result.seconds if result else 0
    test = Element("testcase", classname=class_name(case.file), name=inert(case.name), time=f"{seconds:.3f}")
    if case.file:
        test.set("file", _from_project(case.file) if "CI_PROJECT_DIR" in os.environ else inert(case.file))
    if case.failures:
        # All failures go into one element, because Jenkins reads only the first element and GitLab only its body.
        first = next((each for each in case.failures if each.verdict is case.verdict), case.failures[0])
        message = inert(clip(first.message.partition("\n")[0], _LONGEST_MESSAGE))
        if case.advisory:
            _skip(test, f"advisory: {message}")
        elif case.verdict in _ELEMENTS:
            problem = SubElement(test, _ELEMENTS[case.verdict], message=message, type=case.verdict.name)
            problem.text = _plain(case.lines())
    elif case.known:
        _skip(test, "known: " + inert(clip(case.known[0].partition("\n")[0], _LONGEST_MESSAGE)))
    if result:
        steps = (line for step in result.steps for line in text.step_lines(step, verbose=False))
        lines = [_plain(steps if case.failures else [*steps, *text.outcome_lines(result)])]
        pictures = [each for each in result.attachments if each.kind in ("screenshot", "filmstrip")]
        for path in filter(None, (locate(folder, each) for each in pictures)):
            lines.append(f"[[ATTACHMENT|{_from_project(path)}]]")
        SubElement(test, "system-out").text = "\n".join(lines)
    return test


def _skip(test: Element, reason: str) -> None:
    """Mark the test as skipped. Jenkins reads the reason from the attribute, and GitLab from the text."""
    SubElement(test, "skipped", message=reason).text = _plain([reason])


def _comparison(compared: Compared) -> Element:
    """Return a test that lists the new, known and fixed findings. It passes even if some are new."""
    test = Element("testcase", classname=class_name(""), name="the baseline", time="0.000")
    properties = SubElement(test, "properties")
    for status, count in compared.counts().items():
        SubElement(properties, "property", name=str(status), value=str(count))
    SubElement(test, "system-out").text = _plain(text.table_lines(text.comparison(compared)))
    return test


def _plain(lines: Iterable[str]) -> str:
    """Join the lines without colours, and escape attachment markers so that an app cannot make CI publish a file."""
    return unstyle("\n".join(lines)).strip("\n").replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
