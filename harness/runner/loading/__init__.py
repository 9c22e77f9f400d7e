"""Turns a YAML file into scenarios that have been validated and are ready to run."""
