"""Reads the text of native windows through AT-SPI, the D-Bus protocol that Linux screen readers use.

`bus` connects to the accessibility bus, `tree` lists a window's widgets, and `search` looks for a text among them.

A toolkit describes its widgets, and not what is on the screen. So a text counts as shown only if its widget is showing,
the text lies in the part of the widget that is in view, and the display has something painted there. A text counts as
absent only if every window was read to its end,
and no large area shows something that the toolkit does not describe.
"""
