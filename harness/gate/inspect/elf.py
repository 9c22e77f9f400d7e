"""Reads what an ELF file asks of the dynamic loader: its interpreter, libraries, search paths and symbol versions."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from elftools.common.utils import parse_cstring_from_stream, struct_parse
from elftools.elf.constants import VER_FLAGS
from elftools.elf.dynamic import Dynamic, DynamicSegment
from elftools.elf.elffile import ELFFile


@dataclass
class Linking:
    """Holds the dynamic-linking information of one ELF file."""

    interpreter: str | None = None
    soname: str | None = None
    needed: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    """Unlike `runpath`, these folders are also searched for the file's indirect dependencies."""
    runpath: list[str] = field(default_factory=list)
    versions_needed: dict[str, list[str]] = field(default_factory=dict)
    """Maps each library's name to the symbol versions that the file needs from it, such as GLIBC_2.34."""
    versions_defined: set[str] = field(default_factory=set)


@dataclass
class _FileNameTable:
    """Reads an ELF string table as file names. The table of pyelftools refuses a name that is not UTF-8."""

    stream: IO[bytes]
    start: int

    def get_string(self, offset: int) -> str:
        return os.fsdecode(parse_cstring_from_stream(self.stream, self.start + offset) or b"")


def read_linking(stream: IO[bytes]) -> Linking | None:
    """Return the file's linking information, or None if the file is damaged or is not ELF."""
    try:
        elf, linking = ELFFile(stream), Linking()
        elf.header["e_shoff"] = 0  # The loader ignores the section table, which may be missing or damaged.
        for segment in elf.iter_segments():
            if segment["p_type"] == "PT_INTERP" and segment["p_filesz"]:
                linking.interpreter = _FileNameTable(stream, segment["p_offset"]).get_string(0)
            elif isinstance(segment, DynamicSegment) and (start := _table_offset(segment, "DT_STRTAB")):
                _read_dynamic_segment(elf, segment, _FileNameTable(stream, start), linking)
    except Exception:  # pyelftools raises many kinds of error for a damaged file.
        return None
    return linking


def _table_offset(segment: DynamicSegment, tag: str) -> int | None:
    """Return where a table starts in the file, or None if there is no such table. Raise if its address is wrong."""
    address, offset = segment.get_table_offset(tag)
    if address is not None and offset is None:
        raise LookupError(f"{tag} points outside the parts of the file that are loaded")
    return offset


def _read_dynamic_segment(elf: ELFFile, segment: DynamicSegment, names: _FileNameTable, linking: Linking) -> None:
    tags = [tag.entry for tag in Dynamic(elf.stream, elf, names, segment["p_offset"], empty=False).iter_tags()]
    values, structs = {tag.d_tag: tag.d_val for tag in tags}, elf.structs
    linking.needed = [names.get_string(tag.d_val) for tag in tags if tag.d_tag == "DT_NEEDED"]
    linking.soname = names.get_string(values["DT_SONAME"]) if "DT_SONAME" in values else None
    if "DT_RUNPATH" in values:
        linking.runpath = names.get_string(values["DT_RUNPATH"]).split(":")
    elif "DT_RPATH" in values:
        linking.rpath = names.get_string(values["DT_RPATH"]).split(":")
    for offset, library in _walk_list(elf, structs.Elf_Verneed, _table_offset(segment, "DT_VERNEED"), "vn_next"):
        versions = _walk_list(elf, structs.Elf_Vernaux, offset + library.vn_aux, "vna_next")
        required = [version for _, version in versions if not version.vna_flags & VER_FLAGS.VER_FLG_WEAK]
        linking.versions_needed[names.get_string(library.vn_file)] = [
            names.get_string(each.vna_name) for each in required
        ]
    for offset, version in _walk_list(elf, structs.Elf_Verdef, _table_offset(segment, "DT_VERDEF"), "vd_next"):
        first_name = struct_parse(structs.Elf_Verdaux, elf.stream, offset + version.vd_aux)
        linking.versions_defined.add(names.get_string(first_name.vda_name))


def _walk_list(elf: ELFFile, layout: Any, offset: int | None, next_field: str) -> Iterator[tuple[int, Any]]:
    """Yield each entry of a linked list with its offset. `next_field` holds the distance to the next entry."""
    while offset:
        entry = struct_parse(layout, elf.stream, offset)
        yield offset, entry
        offset = offset + entry[next_field] if entry[next_field] else None
