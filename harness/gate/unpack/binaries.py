"""Which system and processors a program or library was built for, from its ELF, Mach-O or PE header."""

import struct
from dataclasses import dataclass
from pathlib import Path

from harness.process.host import host

ELF = b"\x7fELF"
LINUX, MACOS, WINDOWS = "Linux", "macOS", "Windows"
BATCH_SUFFIXES = (".cmd", ".bat")
HEAD = 4096
_ELF_MACHINES = {3: "x86", 21: "ppc64", 22: "s390x", 40: "arm", 62: "x64", 183: "arm64", 243: "riscv", 258: "loong64"}
_MACH_CPUS = {7: "x86", 12: "arm", 0x01000007: "x64", 0x0100000C: "arm64"}
_PE_MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x64", 0xAA64: "arm64"}
_MACH_THIN = (b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe")
_MACH_FAT_ENTRY = {b"\xca\xfe\xba\xbe": 20, b"\xca\xfe\xba\xbf": 32}
_MOST_SLICES = 30
"""A Java class begins like a universal binary, with a larger number in this place."""
_MACHINE_NAMES = {
    "x86_64": "x64",
    "amd64": "x64",
    "aarch64": "arm64",
    "i686": "x86",
    "armv7l": "arm",
    "ppc64le": "ppc64",
    "riscv64": "riscv",
    "loongarch64": "loong64",
}


@dataclass(frozen=True)
class Target:
    system: str
    processors: frozenset[str] = frozenset()
    """Several in a universal binary; none where they are not known."""

    def __str__(self) -> str:
        return f"{self.system} {'+'.join(sorted(self.processors))}".strip()

    def runs_on(self, machine: "Target") -> bool:
        emulated = {"x64"} if machine == Target(MACOS, frozenset({"arm64"})) else set()
        fits = not self.processors or not self.processors.isdisjoint(machine.processors | emulated)
        return self.system == machine.system and fits


def this_machine() -> Target:
    machine = host.processor()
    return Target(host.name, frozenset({_MACHINE_NAMES.get(machine, machine)}))


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD)


def _target(system: str, names: dict[int, str], *numbers: int) -> Target:
    return Target(system, frozenset(names.get(number, f"machine {number:#x}") for number in numbers))


def target_of(head: bytes) -> Target | None:
    """None for anything but native code."""
    magic = head[:4]
    try:
        if magic == ELF:
            return _target(LINUX, _ELF_MACHINES, *struct.unpack_from(_elf_order(head) + "H", head, 18))
        if magic in _MACH_THIN:
            return _target(MACOS, _MACH_CPUS, *struct.unpack_from("<I", head, 4))
        if magic in _MACH_FAT_ENTRY and 0 < (slices := struct.unpack_from(">I", head, 4)[0]) <= _MOST_SLICES:
            cpus = [struct.unpack_from(">I", head, 8 + index * _MACH_FAT_ENTRY[magic])[0] for index in range(slices)]
            return _target(MACOS, _MACH_CPUS, *cpus)
        if magic[:2] == b"MZ":
            signature, machine = struct.unpack_from("<4sH", head, struct.unpack_from("<I", head, 60)[0])
            return _target(WINDOWS, _PE_MACHINES, machine) if signature == b"PE\0\0" else None
    except struct.error:
        return None
    return None


def is_program(path: Path) -> bool:
    head = head_of(path)
    return head.startswith(b"#!") or target_of(head) is not None


def _elf_order(head: bytes) -> str:
    return ">" if head[5:6] == b"\2" else "<"


def elf_end(head: bytes) -> int | None:
    """Where its table of sections ends, which linkers put last. None if it is not ELF."""
    if not head.startswith(ELF) or len(head) < 64:
        return None
    layout = "40xQ10xHH" if head[4] == 2 else "32xI10xHH"
    table, entry_size, entries = struct.unpack_from(_elf_order(head) + layout, head)
    return int(table + entry_size * entries)
