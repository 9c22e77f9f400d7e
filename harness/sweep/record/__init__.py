"""Runs a sweep's work, and records its file operations and its output in one order."""
