"""A check is one new file, and a fault is one new file and its name. These tests add each to a copy of the package."""

import shutil

import pytest
from support import ROOT

FLIPPED_BYTE = '''
    """The first byte of the file that was written last is spoilt."""

    from harness.sweep.faults.base import Fault
    from harness.sweep.faults.kill import Kill


    class FlippedByte(Fault):
        includes = Kill

        @classmethod
        def states_at(cls, moment):
            for node in moment.latest(moment.model.dirty_files, 1):
                spoilt = moment.history.store.write(node.entry.content, 0, 1, lambda length, offset: b"!")
                yield moment.whole._replace(image=moment.model.holding(node, spoilt))
'''
SAMPLED = '''
    from harness.checks.base import Check
    from harness.errors import Failed
    from harness.runtime.observers.usage import SAMPLING, Sampler
    from harness.syntax.kinds import argument
    from harness.syntax.readers import NAME


    class SampledAt(Check):
        """The app was running at that snapshot."""

        needs = (SAMPLING,)

        sampled_at = argument(NAME)

        def judge(self, context):
            if not context.observers.of(Sampler).baselines[self.sampled_at].round.readings:
                raise Failed("no process was sampled")
            return "it was"
'''


@pytest.fixture
def package(harness):
    shutil.copytree(ROOT / "harness", harness.folder / "copy/harness")
    harness.env["PYTHONPATH"] = str(harness.folder / "copy")
    return "copy/harness"


def test_a_modelled_fault_is_one_file_and_its_name(harness, package):
    harness.write(f"{package}/sweep/faults/flipped_byte.py", FLIPPED_BYTE)
    table = harness.folder / package / "runner/loading/sweep_settings.py"
    table.write_text(table.read_text().replace("FAULTS = (", 'FAULTS = ("flipped-byte", '))
    saving = """
        setup: [{write: notes, text: old}]
        steps: [shell: echo new > draft; %s mv draft notes, crash, expect: {old_or_new: notes}]
        sweep: {faults: [flipped-byte]}
    """
    harness.run(saving % "").fails("neither old nor new", "[flipped-byte")
    harness.run(saving % "sync draft;").passes("sweep: flipped-byte")
    harness("sweep", "--help").passes("flipped-byte")


def test_a_check_that_needs_sampling_is_one_file(harness, package):
    harness.write(f"{package}/checks/sampled_at.py", SAMPLED)
    scenario = "app: sleep 60\nsteps: [launch, snapshot: up, expect: {sampled_at: %s}]"
    harness.run(scenario % "up").passes("it was")
    harness.run(scenario % "start").fails("no process was sampled")
