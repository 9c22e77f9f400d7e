"""The folders that a run owns: making them, listing them, and the environment that points at them."""
