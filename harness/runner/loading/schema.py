"""Generates the JSON Schema of a scenario file from the classes that read such a file."""

from harness.checks.base import CHECKS
from harness.runner.loading.scenario import ScenarioFile
from harness.steps.base import STEPS
from harness.syntax.forms import form_schema
from harness.syntax.reading import Schema


def scenario_schema() -> Schema:
    """Return the schema, including the checks that installed packages offer. It uses draft 7, which editors support."""
    for name in CHECKS.extensions.names:
        CHECKS.extensions.load(name, CHECKS.kinds)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "crash-harness scenario",
        **form_schema(ScenarioFile),
        "required": [],  # `steps` may be inherited, and a file that is only extended has none.
        "patternProperties": {"^x-": {"description": "Ignored: a place to define anchors."}},
        "$defs": {catalogue.noun: catalogue.schema() for catalogue in (STEPS, CHECKS)},
    }
