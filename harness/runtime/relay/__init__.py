"""A relay between a client and a server, which can lose, delay and withhold what they say.

It is a process of its own, so that traffic never waits for whatever the harness is doing.
"""
