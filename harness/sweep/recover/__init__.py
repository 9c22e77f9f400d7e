"""Putting each state back and running the recovery on it."""
