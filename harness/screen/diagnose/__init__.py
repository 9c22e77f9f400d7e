"""Turns what was seen of an app into a cause, and the cause into words. It observes nothing itself."""
