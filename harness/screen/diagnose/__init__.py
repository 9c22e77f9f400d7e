"""Turns observations of an app into a cause, and explains that cause. This package observes nothing itself."""
