"""The code that Linux and macOS share."""
