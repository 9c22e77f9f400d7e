"""Creates a run's temporary folders, points the app's environment at them, and lists their files."""
