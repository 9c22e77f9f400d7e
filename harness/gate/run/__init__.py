"""The gates that start the app."""
