"""Finds out whether an app's window is black, and why. This package knows nothing about scenarios.

`chromium`, `x11` and `terminal` each gather facts about one kind of window. `diagnose` turns those facts into a cause,
without any I/O. `probe` combines the two for an app that is already running.
"""
