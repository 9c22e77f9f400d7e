"""One scenario while it runs: its clock, processes, output and evidence, each an object of its own."""
