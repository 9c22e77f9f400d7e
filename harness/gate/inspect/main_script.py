"""Finds the script that an Electron app starts with."""

import json
import os
import posixpath
from collections.abc import Callable
from pathlib import Path

from harness.errors import Failed, Unknown
from harness.gate.inspect.asar import Asar

# This limit is far above the size of any real package.json.
_MAX_READ_BYTES = 16 << 20
_MAIN_ENDINGS = ("", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node")
"""Node tries these endings, in this order, when it resolves the `main` of a package.json."""


def read_packed(archive: Asar, name: str) -> bytes | None:
    """Return the start of a file in the asar, or None if the archive has no such file."""
    if not (found := archive.find(name)):
        return None
    if archive.files[found].start is None:
        return read_plain(archive.unpacked, found)
    content = archive.read(found, _MAX_READ_BYTES)
    if len(content) < min(archive.files[found].size, _MAX_READ_BYTES):
        raise Unknown("not judged: the asar cannot be read")
    return content


def read_plain(folder: Path, name: str) -> bytes | None:
    """Return the start of a file in the folder, or None if the folder has no such file."""
    path = Path(os.path.normpath(folder / name))
    if not (path.is_relative_to(folder) and os.path.isfile(path)):
        return None
    with path.open("rb") as file:
        return file.read(_MAX_READ_BYTES)


def name_and_main(app: str, read: Callable[[str], bytes | None]) -> tuple[object, str]:
    """Return the name by which Electron knows the app, and the path of its main script."""
    content = read("package.json")
    if content is None:
        raise Failed(f"{app} has no package.json")
    try:
        package = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Failed(f"{app}/package.json is not JSON: {error}") from None
    main = (package.get("main") or "index.js") if isinstance(package, dict) else None
    if not isinstance(main, str):
        raise Failed(f"{app}/package.json gives no path as its main")
    for ending in _MAIN_ENDINGS:
        if read(name := posixpath.normpath(main.replace("\\", "/") + ending).lstrip("/")) is not None:
            return package.get("productName") or package.get("name"), f"{app}/{name}"
    raise Failed(f"package.json names {main} as its main, and {app} has no such file")
