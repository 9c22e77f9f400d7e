"""Copies the files of a package or an archive into a private folder, without running anything."""
