"""Provides the grammar in which steps and checks are declared: nodes, variables, field types and kinds.

A value is kept as it was typed until the type of its field reads it. The same code reads each value twice. The first
reading is the "rehearsal": it happens when the file is loaded, uses placeholders for the values that only a run can
know, and finds the mistakes. The second reading happens when the step runs, and uses the real values.
"""
