"""Holds the gates that only read a build's files and never start the app."""
