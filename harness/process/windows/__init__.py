"""Support for Windows: a job object that replaces the supervisor process, and the rules for files and commands."""
