"""Probes an app that is already running, either once or continuously with a journal."""
