"""Observers follow a run in the background, and collect its logs, loaded code, windows and resource usage."""
