"""Windows: a job object in place of the supervisor process, and that system's rules for files and commands."""
