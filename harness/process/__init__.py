"""Starts, finds, stops and kills processes, and hides the differences between operating systems.

This package knows nothing of scenarios. Each command runs under a supervisor, which is a separate process whose code is
in `supervisor/`. The harness controls a command through `child.Child`, and asks `host.host` about the system.
"""
