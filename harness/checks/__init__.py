"""Holds the checks that a scenario can use. `base.CHECKS` imports a module when a scenario names one of its checks."""
