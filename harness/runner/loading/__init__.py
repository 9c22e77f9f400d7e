"""From a YAML file to scenarios that are known to be sound."""
