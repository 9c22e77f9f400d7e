"""Observes an app's windows on an X11 display, whatever drew them, and drives them on a display of our own."""
