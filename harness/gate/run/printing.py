"""Writes the running gates as a scenario file, for `--print-scenario`. The gate itself never reads this text."""

from harness.gate.build import GateRequest
from harness.gate.run.app import AppUnderTest
from harness.gate.run.gates import LIMITS, gates_for, with_lead_ins
from harness.gate.run.judging import NAME
from harness.runner.loading.builder import as_yaml, step_lines
from harness.syntax.variables import literal


def scenario_text(request: GateRequest, app: AppUnderTest) -> str:
    """Return a YAML scenario with the steps of the gates that are not skipped and that decide the verdict."""
    gates = [gate for gate in gates_for(app) if gate.name not in request.skipped]
    lines = [
        "# Run it with: crash-harness gate BUILD --scenario FILE, which sets $build to its own copy.",
        f"name: {NAME}",
        "vars:",
        f"  build: {as_yaml(literal(app.folder or '/path/to/the/unpacked/build'))}",
        *(f"  {variable}: {value}" for variable, value in LIMITS.items()),
        "app:",
        *(f"  {key}: {as_yaml(value)}" for key, value in app.app_keys.items()),
        "timeout: $start_within",
        "steps:",
    ]
    counted = [gate for gate in gates if request.strict or not gate.advisory]
    for gate, lead_in in with_lead_ins(counted, app, is_up=False):
        lines.append(f"  # {gate.name}: {gate.claim}")
        lines += [line for step in [*lead_in, *gate.preparation, *gate.steps] for line in step_lines(step)]
    return "\n".join(lines) + "\n"
