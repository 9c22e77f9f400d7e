"""Observes an app's windows on an X11 display, whichever toolkit drew them, and sends input to them."""
