"""The Python API, which runs steps and checks from code. Import these names from `harness`."""

from harness.api.files import run_file
from harness.api.outcome import NotPassed, ScenarioFailed, ScenarioUnknown
from harness.api.session import Session

__all__ = ["NotPassed", "ScenarioFailed", "ScenarioUnknown", "Session", "run_file"]
