"""Reads what an app has stored, so that the same data can be found after a migration has changed its format.

A sweep's recovery starts a new Python process on this package for each state, so it imports only the standard library.
"""
