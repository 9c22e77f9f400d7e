"""The gates that only read the files of a build."""
