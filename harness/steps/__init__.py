"""Holds the steps that a scenario can take. `base.STEPS` imports a module when a scenario names one of its steps."""
