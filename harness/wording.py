"""Formats parts of messages: plurals, shortened text, short lists and command lines."""

from collections.abc import Iterable


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def clip(text: str, width: int = 300) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def some(names: list[str], most: int = 5) -> str:
    """Join the first few names with commas, and say how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name, 120) for name in names[:most]) + more


def repeated_option(option: str, values: Iterable[object]) -> list[str]:
    """Return the words of a command line that gives the option once for each value."""
    return [word for value in values for word in (option, str(value))]


def with_options(command_line: str, options: str) -> str:
    """Insert options into a command line of the form `crash-harness SUBCOMMAND ...`, right after the subcommand."""
    words = command_line.split(" ", 2)
    return " ".join([*words[:2], options, *words[2:]])


def show_path(path: str) -> str:
    """Return a path under the sandbox's root as a scenario would write it, such as `notes.txt` or `$home/.config`."""
    return path.removeprefix("data/") if path.startswith("data/") else f"${path}" if path else "the sandbox"
