import subprocess
import sys

import pytest

from harness.checks.base import CHECKS
from harness.steps.base import STEPS


@pytest.mark.parametrize("catalogue", [STEPS, CHECKS], ids=["steps", "checks"])
def test_the_table_lists_exactly_the_kinds_that_are_not_named_as_their_module(catalogue):
    modules = {
        name: kind.__module__.rpartition(".")[2]
        for name, kind in catalogue.kinds.items()
        if kind.__module__.startswith("harness.")
    }
    assert catalogue.module_of == {name: module for name, module in modules.items() if name != module}


def test_loading_a_scenario_imports_only_the_kinds_that_it_names(tmp_path):
    (tmp_path / "a.yaml").write_text("steps: [{write: a, text: b}, wait: {port: 80}]")
    code = "import pathlib, sys; from harness.runner.loading.load import load; load(pathlib.Path('a.yaml'))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    imported = set(done.stdout.split())
    assert {name for name in imported if name.startswith("harness.checks.")} == {
        "harness.checks.base",
        "harness.checks.port",
    }
    assert {"harness.steps.files", "harness.steps.wait"} <= imported
    assert not {"harness.steps.window", "harness.steps.watch", "harness.steps.relay"} & imported
