"""Reads from an ELF, Mach-O or PE header which system and processors a program or library was built for.

Only one field in the first bytes is needed, so a file that is cut short can still be identified.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

from harness.process.host import host

ELF = b"\x7fELF"
LINUX, MACOS, WINDOWS = "Linux", "macOS", "Windows"
BATCH_SUFFIXES = (".cmd", ".bat")
# This many bytes from the start of a file are enough to identify its format.
HEAD_BYTES = 4096
# These numbers come from the specifications of the three formats.
_ELF_MACHINES = {3: "x86", 21: "ppc64", 22: "s390x", 40: "arm", 62: "x64", 183: "arm64", 243: "riscv", 258: "loong64"}
_MACH_CPUS = {7: "x86", 12: "arm", 0x01000007: "x64", 0x0100000C: "arm64"}
_PE_MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x64", 0xAA64: "arm64"}
_MACH_THIN = (b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe")
_MACH_FAT_ENTRY = {b"\xca\xfe\xba\xbe": 20, b"\xca\xfe\xba\xbf": 32}
_MAX_SLICES = 30
"""A Java class has the same magic as a universal binary, but has its version, 45 or more, in place of this count."""
PROCESSOR_NAMES = {
    **dict.fromkeys(["amd64", "x86_64", "x86_64_v2", "x86_64_v3"], "x64"),
    **dict.fromkeys(["arm64", "aarch64"], "arm64"),
    **dict.fromkeys(["i386", "i586", "i686"], "x86"),
    **dict.fromkeys(["armhf", "armel", "armv7l", "armv7hl"], "arm"),
    **dict.fromkeys(["ppc64el", "ppc64le", "ppc64"], "ppc64"),
    "s390x": "s390x",
    "riscv64": "riscv",
    "loong64": "loong64",
    "loongarch64": "loong64",
}
"""Maps the names that uname, Debian and RPM give to processors to the names that `Target` uses."""


@dataclass(frozen=True)
class Target:
    """Names the operating system and the processors that a binary was built for."""

    system: str
    processors: frozenset[str] = frozenset()
    """A universal binary has several processors. The set is empty if the processor is unknown."""

    def __str__(self) -> str:
        return f"{self.system} {'+'.join(sorted(self.processors))}".strip()

    def runs_on(self, machine: "Target") -> bool:
        """Return whether the machine can run this target. An ARM Mac also runs x64 code, through Rosetta."""
        emulated = {"x64"} if machine == Target(MACOS, frozenset({"arm64"})) else set()
        fits = not self.processors or not self.processors.isdisjoint(machine.processors | emulated)
        return self.system == machine.system and fits


def this_machine() -> Target:
    machine = host.processor()
    return Target(host.name, frozenset({PROCESSOR_NAMES.get(machine, machine)}))


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _target(system: str, names: dict[int, str], *numbers: int) -> Target:
    return Target(system, frozenset(names.get(number, f"machine {number:#x}") for number in numbers))


def read_target(head: bytes) -> Target | None:
    """Return the target that a file's first bytes name, or None if the file is not native code."""
    magic = head[:4]
    try:
        if magic == ELF:
            return _target(LINUX, _ELF_MACHINES, *struct.unpack_from(_elf_byte_order(head) + "H", head, 18))
        if magic in _MACH_THIN:
            return _target(MACOS, _MACH_CPUS, *struct.unpack_from("<I", head, 4))
        if magic in _MACH_FAT_ENTRY and 0 < (slices := struct.unpack_from(">I", head, 4)[0]) <= _MAX_SLICES:
            cpus = [struct.unpack_from(">I", head, 8 + index * _MACH_FAT_ENTRY[magic])[0] for index in range(slices)]
            return _target(MACOS, _MACH_CPUS, *cpus)
        if magic[:2] == b"MZ":
            signature, machine = struct.unpack_from("<4sH", head, struct.unpack_from("<I", head, 60)[0])
            return _target(WINDOWS, _PE_MACHINES, machine) if signature == b"PE\0\0" else None
    except struct.error:
        return None
    return None


def is_program(path: Path) -> bool:
    """Return whether the file is native code or a script that starts with `#!`."""
    head = read_head(path)
    return head.startswith(b"#!") or read_target(head) is not None


def _elf_byte_order(head: bytes) -> str:
    return ">" if head[5:6] == b"\2" else "<"


def expected_elf_size(head: bytes) -> int | None:
    """Return the size that an ELF file should have, or None if `head` is not the start of an ELF file.

    The size is the end of the section table, which linkers put last.
    """
    if not head.startswith(ELF) or len(head) < 64:
        return None
    layout = "40xQ10xHH" if head[4] == 2 else "32xI10xHH"
    table, entry_size, entries = struct.unpack_from(_elf_byte_order(head) + layout, head)
    return int(table + entry_size * entries)
