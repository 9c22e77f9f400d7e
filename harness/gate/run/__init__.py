"""The gates that start the app and judge how it behaves."""
