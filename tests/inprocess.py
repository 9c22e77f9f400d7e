"""Scenarios run in the test's own process, which spares the start of a command."""

import re
from textwrap import dedent

from harness.process.ledger import Ledger
from harness.runner.loading.document import parse_document
from harness.runner.loading.load import from_document
from harness.runner.phases import Settings
from harness.runner.running import new_result
from harness.runtime.evidence import EvidenceFolder
from harness.suite.execution import Plan, run_as_planned
from harness.syntax.nodes import Collector, Mistakes


def load(text, folder):
    """`folder` is `$here`."""
    collector = Collector()
    root = parse_document(dedent(text), "scenario.yaml", collector)
    (scenario,) = from_document(root, folder / "scenario.yaml", {}, collector)
    return scenario


def run(text, folder, **plan):
    scenario = load(text, folder)
    with Ledger().temporary_folder() as evidence:
        settings = Settings(EvidenceFolder(evidence, "test"))
        result = new_result(scenario, settings)
        run_as_planned(scenario, settings, result, Plan(scenarios=[scenario], **plan))
    return result


def answer(text, folder, **plan):
    """`pass`, or the verdict and the failures' messages; or `refused`, and why."""
    try:
        result = run(text, folder, **plan)
    except Mistakes as mistakes:
        return f"refused: {mistakes.message}"
    messages = "; ".join(each.message for each in result.failures)
    assert "itself broke" not in messages, result.notes
    return f"{result.verdict}: {messages}" if messages else str(result.verdict)


def gives(wanted, text, folder, **plan):
    """Assert that the answer begins with this regex."""
    actual = answer(text, folder, **plan)
    assert re.match(wanted, actual, re.DOTALL), f"{text}\n  gave {actual!r}\n  not  {wanted!r}"
