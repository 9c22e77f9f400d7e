"""Copies the files of a package, an archive or a folder into a private folder. Install scripts are never run."""
