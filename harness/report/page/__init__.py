"""Builds report.html, a single file that needs no JavaScript and no network."""
