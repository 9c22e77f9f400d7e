"""The parts of the pytest plugin that `crash_harness_pytest.py` loads only when a test needs them."""
