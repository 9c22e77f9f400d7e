"""Reads the plugin's command-line options into the values that the Python API takes."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.syntax.variables import BUILT_IN, NAME


@dataclass(frozen=True)
class PluginOptions:
    overrides: dict[str, str]
    out: Path
    seed: int | None
    keep: bool


def read_options(config: pytest.Config) -> PluginOptions:
    overrides = {}
    for given in config.getoption("--crash-harness-var"):
        name, equals, overrides[name] = given.partition("=")
        if not equals or not NAME.fullmatch(name) or name in BUILT_IN:
            pytest.fail(f"--crash-harness-var {given!r} is not NAME=VALUE with a name of your own", pytrace=False)
    out = config.getoption("--crash-harness-out")
    return PluginOptions(
        overrides,
        config.invocation_params.dir / out if out else config.rootpath / "reports",
        config.getoption("--crash-harness-seed"),
        config.getoption("--crash-harness-keep"),
    )
