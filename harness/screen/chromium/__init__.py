"""Observing and driving a Chromium window over the DevTools protocol."""
