"""Selects many scenarios and runs them as one stored run."""
