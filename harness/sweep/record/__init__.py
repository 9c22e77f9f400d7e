"""One traced run of the work, as operations and output."""
