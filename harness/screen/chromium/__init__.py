"""Observes and drives Chromium's windows over the Chrome DevTools Protocol.

`cdp`, `browser` and `window` keep the connection and record its events. `inspection` and `survey` gather facts about
one window, and `examine` does so for the whole app. `driving` and `input` act on a window for a scenario's steps.
"""
