"""Reads Electron's fuses, which are feature switches stored in its binary.

The fuses follow a fixed sentinel string: first a version byte, then a length byte, and then one byte for each fuse.
Electron calls these bytes the fuse wire.
"""

import mmap
from pathlib import Path

from harness.errors import Failed, Unknown

SENTINEL = b"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX"
# The order is that of FuseV1Options in @electron/fuses.
NAMES = (
    "runAsNode",
    "cookieEncryption",
    "nodeOptions",
    "nodeCliInspect",
    "asarIntegrity",
    "onlyLoadAppFromAsar",
    "browserV8Snapshot",
    "fileProtocolPrivileges",
    "wasmTrapHandlers",
)
_STATES = {ord("0"): "off", ord("1"): "on", ord("r"): "removed"}
_MAX_WIRE_BYTES = 2 + 255


def read_fuses(path: Path) -> dict[str, str] | None:
    """Return the state of each fuse in the binary, or None if the binary has no fuses.

    A state is "on", "off" or "removed", or "mixed" if the parts of a universal binary disagree.
    """
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        fuses: dict[str, str] | None = None
        start = 0
        while (found := content.find(SENTINEL, start)) >= 0:
            start, fuses = found + len(SENTINEL), fuses or {}
            for name, state in _read_wire(content[start : start + _MAX_WIRE_BYTES], path.name).items():
                fuses[name] = state if fuses.get(name, state) == state else "mixed"
        return fuses


def _read_wire(wire: bytes, owner: str) -> dict[str, str]:
    if wire and wire[0] != 1:
        raise Unknown(f"the fuses of {owner} have version {wire[0]}, and only version 1 can be read")
    if len(wire) < 2 or len(wire) < 2 + wire[1]:
        raise Failed(f"{owner} is cut short in the middle of its fuses")
    fuses = {}
    for index, byte in enumerate(wire[2 : 2 + wire[1]]):
        name = NAMES[index] if index < len(NAMES) else f"fuse{index}"
        if byte not in _STATES:
            raise Failed(f"the fuses of {owner} are corrupt: {name} is the byte {byte:#04x}, not 0, 1 or r")
        fuses[name] = _STATES[byte]
    return fuses
