"""Observes and drives the pages of a WebKitGTK app, such as a Tauri app on Linux, with no change to the app.

An environment variable opens WebKit's inspector (`inspector`). Its protocol is similar to Chromium's, so `commands`
and `window` translate between the two, and `screen.pages` surveys and drives a page as it does for Chromium.

Three things have no translation. The inspector says nothing when a web process dies, so `processes` reads the process
table, which `unattached` also does for an app with no inspector. It has no input, so `driving` uses the X11 display.
And it has no isolated world, so our scripts run among the page's own.
"""
