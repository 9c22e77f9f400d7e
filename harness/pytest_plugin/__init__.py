"""What the pytest plugin, `crash_harness_pytest.py`, loads once a test uses it."""
