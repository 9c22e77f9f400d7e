"""Launches and finds Chromium apps, follows their windows, and reads their minidumps. `pages` does the rest."""
