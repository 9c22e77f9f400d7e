"""Defines the command `crash-harness schema`."""

import json

import click

from harness.runner.loading.schema import scenario_schema


@click.command("schema")
def command() -> int:
    """Print the JSON Schema of a scenario, for completion in an editor."""

    click.echo(json.dumps(scenario_schema(), indent=2))
    return 0
