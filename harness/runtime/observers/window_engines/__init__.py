"""Examines the app's windows during a run, with one engine for each kind of window.

An engine gathers facts, and `harness.screen.diagnose` judges them. To support another kind of window, subclass
`base.Engine` in a new file here, and add it to the list in `examiner.Examiner.examine`.
"""
