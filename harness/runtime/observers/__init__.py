"""What follows a run from beside it: logs, loaded code, windows, usage and running totals."""
