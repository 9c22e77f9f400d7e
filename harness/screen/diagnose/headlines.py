"""Shortens a JavaScript error for a one-line message."""

from harness.wording import clip


def headline(error: str) -> str:
    """Return the error's first line, followed by the first stack frame that names a file."""
    first, *rest = error.splitlines() or [""]
    place = next((line.strip() for line in rest if line.lstrip().startswith("at ") and "<anonymous>)" not in line), "")
    return f"{clip(first, 400)} {place}".rstrip()
