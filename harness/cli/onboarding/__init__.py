"""Implements the commands for new users: `init` proposes a scenario, and `doctor` tests the machine."""
