"""Defines verdicts and the stored run. Every report is made from these structures alone.

They are the format of `run.json`, so never remove a field, and give each new field a default.
"""
