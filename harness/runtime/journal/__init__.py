"""Stores everything that a run prints in a journal on disk, and reads it back as lines."""
