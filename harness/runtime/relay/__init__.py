"""A proxy between a client and a server, which can drop, delay and withhold their messages.

The relay runs in its own process, so that traffic never waits for the harness.
"""
