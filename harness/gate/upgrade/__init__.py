"""The gates that test the upgrade from the previous release to the new one."""
