"""The gates on going from the previous release to this one."""
