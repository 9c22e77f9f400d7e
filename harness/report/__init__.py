"""Turns the record of a run into reports: terminal text, HTML, JUnit XML and GitHub annotations."""
