"""Loads one scenario, runs it, and settles its verdict."""
