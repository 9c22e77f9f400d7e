"""Finds out why states failed: groups them, shrinks what they lost, and proves a cause by repairing it."""
