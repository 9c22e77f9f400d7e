"""Restores crash states in the sandbox, and runs the recovery on them."""
