"""Observes and drives web pages, in the terms of the Chrome DevTools Protocol, whichever engine shows them.

`cdp`, `browser` and `window` keep the connection and record its events. `inspection` and `survey` gather facts about
one window, and `examine` does so for the whole app. `driving` and `input` act on a window for a scenario's steps.
"""
