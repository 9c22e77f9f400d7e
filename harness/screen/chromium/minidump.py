"""Reads the facts in a minidump that need no debug symbols: the exception, and the module that was running.

The stream numbers and record layouts come from Microsoft's minidump format and from Crashpad's extensions to it.
"""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import quote

_MODULES, _MEMORY, _EXCEPTION, _SYSTEM, _MISC, _CRASHPAD = 4, 5, 6, 7, 15, 0x43500001
_SYSTEMS = {0x8201: "Linux", 0x8101: "macOS", 2: "Windows"}
_ARCHITECTURES = {9: ("x64", 248), 12: ("ARM64", 264), 0x8003: ("ARM64", 264)}
"""The name of each processor type, and the offset of the instruction pointer in its thread context."""
_LONGEST_STRING = 1 << 16
_MOST_ENTRIES = 1 << 16
_STRING_ANNOTATION = 1
_PROFILE = "--user-data-dir="
_OUT_OF_MEMORY = ("v8-oom-location", "page-allocator-mapped-size")
"""The annotations that V8 and Chromium's allocator write only when they crash for lack of memory."""
_PRODUCTS = (("_productName", "_version"), ("prod", "ver"))
"""The annotations with the name and version of an Electron app, and those of Electron or Chromium itself."""
_SYMBOL_SERVER = "https://symbols.electronjs.org"
_EXC_CRASH = 10
_MACOS_SIGNALS = {3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 10: "SIGBUS", 11: "SIGSEGV", 12: "SIGSYS"}
_EXCEPTIONS = {
    # The numbers are those of the system that wrote the dump, which may differ from the system that reads it.
    "Linux": {
        3: "SIGQUIT",
        4: "SIGILL",
        5: "SIGTRAP",
        6: "SIGABRT",
        7: "SIGBUS",
        8: "SIGFPE",
        11: "SIGSEGV",
        24: "SIGXCPU",
        25: "SIGXFSZ",
        31: "SIGSYS",
        0xFFFFFFFF: "DUMP_REQUESTED",
    },
    "macOS": {
        1: "EXC_BAD_ACCESS",
        2: "EXC_BAD_INSTRUCTION",
        3: "EXC_ARITHMETIC",
        4: "EXC_EMULATION",
        5: "EXC_SOFTWARE",
        6: "EXC_BREAKPOINT",
        10: "EXC_CRASH",
        11: "EXC_RESOURCE",
        12: "EXC_GUARD",
        0x43507378: "DUMP_REQUESTED",
    },
}


class UnreadableDump(ValueError):
    """The file cannot be read as a minidump. The message continues a sentence that starts with the file's name."""


@dataclass(frozen=True, kw_only=True)
class Dump:
    system: str
    architecture: str
    exception: str
    address: int
    """The address that caused the fault. It may be the address of data rather than of code."""
    module: str | None
    """The file name of the executable or library that contains the instruction pointer."""
    offset: int | None
    module_id: str | None
    """The identifier of the module's build, in the form by which symbol servers look it up."""
    symbols: str | None
    """The URL of the module's symbols, if the module is Electron itself."""
    product: str | None
    """The names and versions of the app and of its runtime, as the crash reporter recorded them."""
    pid: int | None
    role: str | None
    profile: str | None
    out_of_memory: bool

    def __str__(self) -> str:
        place = f"{self.module}+{self.offset:#x}" if self.module else "no known module"
        memory = ", out of memory" if self.out_of_memory else ""
        return (
            f"{self.exception} at address {self.address:#x} in {place}{memory} "
            f"({self.role or 'process'}, {self.system} {self.architecture}; no symbols, so no function is named)"
        )

    def details(self) -> list[str]:
        """Return the lines that a person needs in order to look up the function in which the process crashed."""
        facts = {"version": self.product, f"id of {self.module}": self.module_id, "symbols": self.symbols}
        return [f"{name}: {value}" for name, value in facts.items() if value]


class _CodeLocation(NamedTuple):
    module: str | None = None
    offset: int | None = None
    module_id: str | None = None
    is_executable: bool = False


def read_dump(path: Path) -> Dump:
    with path.open("rb") as file:
        if (magic := file.read(4)) != b"MDMP":
            raise UnreadableDump("is not a minidump: it does not begin with MDMP" if magic else "is empty")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return _MinidumpParser(content).dump()


class _MinidumpParser:
    def __init__(self, content: mmap.mmap) -> None:
        self._content = content
        count, directory = self._unpack("II", 8)
        self._streams: dict[int, tuple[int, int]] = {}
        for kind, size, offset in self._table("III", directory, count):
            self._require(offset + size)
            self._streams[kind] = offset, size
        for size, offset in self._stream_table(_MEMORY, "8xII"):  # Memory comes last, so truncation shows there.
            self._require(offset + size)

    def _require(self, length: int) -> None:
        if length > len(self._content):
            raise UnreadableDump(f"is truncated or damaged: it has {len(self._content):,} bytes, and needs {length:,}")

    def _unpack(self, layout: str, at: int) -> tuple[Any, ...]:
        self._require(at + struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self._content, at)

    def _table(self, layout: str, at: int, count: int) -> Iterator[tuple[Any, ...]]:
        if count > _MOST_ENTRIES:
            raise UnreadableDump(f"is damaged: it claims a table of {count:,} entries")
        size = struct.calcsize(f"<{layout}")
        return (self._unpack(layout, at + index * size) for index in range(count))

    def _list(self, layout: str, at: int) -> Iterator[tuple[Any, ...]]:
        """Read a list that is stored as a count followed by its entries. An offset of 0 means that there is no list."""
        return self._table(layout, at + 4, self._unpack("I", at)[0] if at else 0)

    def _stream_table(self, kind: int, layout: str) -> Iterator[tuple[Any, ...]]:
        """Read the entries of a stream that holds a list. Some writers pad the list's count to eight bytes."""
        at, size = self._streams.get(kind, (0, 0))
        count = self._unpack("I", at)[0] if at else 0
        return self._table(layout, at + (8 if size == 8 + count * struct.calcsize(f"<{layout}") else 4), count)

    def _string(self, at: int, encoding: str = "utf-8") -> str:
        length = min(self._unpack("I", at)[0], _LONGEST_STRING)
        return bytes(self._unpack(f"{length}s", at + 4)[0]).decode(encoding, errors="replace")

    def _stream(self, kind: int, what: str) -> int:
        if kind not in self._streams:
            raise UnreadableDump(f"is a minidump that records no {what}")
        return self._streams[kind][0]

    def dump(self) -> Dump:
        processor, platform = self._unpack("H18xI", self._stream(_SYSTEM, "system"))
        system = _SYSTEMS.get(platform, f"system {platform:#x}")
        if system not in _EXCEPTIONS or processor not in _ARCHITECTURES:
            raise UnreadableDump(
                f"is from {system}, processor {processor}; only Linux and macOS on x64 and ARM64 are read"
            )
        architecture, pointer_at = _ARCHITECTURES[processor]
        code, address, context = self._unpack("8xI12xQ132xI", self._stream(_EXCEPTION, "exception"))
        place = self._locate(self._unpack("Q", context + pointer_at)[0]) if context else _CodeLocation()
        annotations = dict(self._annotations()) if _CRASHPAD in self._streams else {}
        has_pid, pid = self._unpack("4xII", self._streams[_MISC][0]) if _MISC in self._streams else (0, 0)
        return Dump(
            system=system,
            architecture=architecture,
            exception=self._fatal_signal(system, code) or _EXCEPTIONS[system].get(code, f"exception {code:#x}"),
            address=address,
            module=place.module,
            offset=place.offset,
            module_id=place.module_id,
            symbols=_symbols_of(place, system) if annotations.get("prod") == "Electron" else None,
            product=_product(annotations),
            pid=pid if has_pid & 1 else None,
            role=annotations.get("ptype") or annotations.get("process_type"),
            profile=next((v.removeprefix(_PROFILE) for v in annotations.values() if v.startswith(_PROFILE)), None),
            out_of_memory=any(key.removeprefix("electron.").replace(".", "-") in _OUT_OF_MEMORY for key in annotations),
        )

    def _fatal_signal(self, system: str, code: int) -> str | None:
        """Return the name of the signal that ended a macOS process, if no Mach exception caused that signal.

        Such a dump has the exception code 0, and holds the signal's number in the top byte of EXC_CRASH's code.
        """
        count, kind, detail = self._unpack("32xI4xQQ", self._streams[_EXCEPTION][0])
        if system != "macOS" or code or count < 2 or kind != _EXC_CRASH:
            return None
        return _MACOS_SIGNALS.get(detail >> 24 & 0xFF, "EXC_CRASH")

    def _locate(self, pointer: int) -> _CodeLocation:
        """Return the module that contains the address, and the offset of the address in that module."""
        for index, (base, length, name, size, record) in enumerate(self._stream_table(_MODULES, "QI8xI52xII24x")):
            if base <= pointer < base + length:
                module = PureWindowsPath(self._string(name, "utf-16-le")).name
                return _CodeLocation(module, pointer - base, self._module_id(record, size), is_executable=index == 0)
        return _CodeLocation()

    def _module_id(self, at: int, size: int) -> str | None:
        """Return the id in a module's CodeView record, which holds an ELF build id, or else a UUID and an age."""
        record = bytes(self._unpack(f"{min(size, 24)}s", at)[0])
        kind, first, second, third, rest, age = struct.unpack("<4sIHH8sI", record.ljust(24, b"\0"))
        if kind not in (b"LEpB", b"RSDS") or not any(record[4:]):
            return None
        return f"{first:08x}{second:04x}{third:04x}{rest.hex()}{age if kind == b'RSDS' else 0:x}".upper()

    def _annotations(self) -> Iterator[tuple[str, str]]:
        """Yield the name and value of each Crashpad annotation, for the process and for each of its modules."""
        pairs, modules = self._unpack("40xI4xI", self._streams[_CRASHPAD][0])
        yield from self._pairs(pairs)
        for size, module in self._list("4xII", modules):
            yield from self._pairs(self._unpack("16xI", module)[0])
            for name, kind, value in self._list("IH2xI", self._unpack("24xI", module)[0] if size >= 28 else 0):
                yield self._string(name), self._string(value) if kind == _STRING_ANNOTATION else ""

    def _pairs(self, at: int) -> Iterator[tuple[str, str]]:
        return ((self._string(key), self._string(value)) for key, value in self._list("II", at))


def _symbols_of(place: _CodeLocation, system: str) -> str | None:
    """Return the URL of the symbols if the place is in Electron's own code, even if the app renamed the executable."""
    name = "electron" if system == "Linux" and place.is_executable else place.module
    if not place.module_id or name not in ("electron", "Electron Framework"):
        return None
    return f"{_SYMBOL_SERVER}/{quote(name)}/{place.module_id}/{quote(name)}.sym"


def _product(annotations: dict[str, str]) -> str | None:
    pairs = [(annotations.get(name), annotations.get(version)) for name, version in _PRODUCTS]
    return ", ".join(dict.fromkeys(f"{name} {version}" for name, version in pairs if name and version)) or None
