"""What a run prints: the journal on disk, and ways to read it."""
