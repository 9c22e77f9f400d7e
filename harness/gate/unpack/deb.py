"""Unpacks a Debian package, without running its scripts."""

import email
import os
import re
from pathlib import Path
from typing import IO

import arpy

from harness.gate.unpack import archives
from harness.gate.unpack.package import Package
from harness.gate.unpack.writer import BuildWriter, CannotUnpack

MAGIC = b"!<arch>\n"
# This limit on a control file is enough for the md5sums of the largest number of files that a build may have.
_MAX_CONTROL_BYTES = 128 << 20
_SCRIPTS = ("preinst", "postinst", "prerm", "postrm", "config")
# dpkg installs a package only if these control fields match these patterns.
_VALID_FIELDS = {
    "Package": r"[A-Za-z0-9][A-Za-z0-9+._-]*",
    "Version": r"(\d+:)?\d[A-Za-z0-9.+~:-]*",
    # Debian has its own names for processors, so the names that RPM, uname and Node use are refused.
    "Architecture": r"(?!(any|noarch|x64|x86|ia32|aarch64|i[56]86|armv\w+|ppc64le|loongarch64)$)[a-z0-9-]+",
}


def parse_dependencies(text: str) -> list[list[str]]:
    """Parse a control field such as Depends. Return, for each dependency, the names of its alternative packages."""
    clauses = [re.findall(r"(?:^|\|)\s*([^\s(:|\[<]+)", clause) for clause in text.split(",")]
    return list(filter(None, clauses))


def read_deb(path: Path, writer: BuildWriter) -> Package:
    """Unpack the package's files, and return its metadata."""
    package = None
    with path.open("rb") as file:
        archive = arpy.Archive(fileobj=file)
        # A negative size would make arpy read the same header for ever.
        while (header := archive.read_next_header()) and header.size >= 0:
            if header.type != arpy.HEADER_NORMAL:  # dpkg knows neither long names nor tables of symbols.
                continue
            if header.name.startswith(b"control.tar"):
                writer.check_limits(header.size, 0)
                package = _read_control(archive.archived_files[header.name])
            elif header.name.startswith(b"data.tar") and package:
                writer.check_limits(header.size, 0)
                archives.read_tar(archive.archived_files[header.name], writer)
                return package
    raise CannotUnpack(f"it is cut short or corrupt: it has no {'data' if package else 'control'}.tar")


def _read_control(member: IO[bytes]) -> Package:
    files = {}
    with archives.open_tar(member) as archive:
        for entry in archive:
            name = os.path.normpath(entry.name)
            if name in ("control", "md5sums", *_SCRIPTS) and entry.isfile() and (content := archive.extractfile(entry)):
                files[name] = content.read(_MAX_CONTROL_BYTES)
    fields = email.message_from_string(files.get("control", b"").decode(errors="replace"))
    sums = re.findall(r"^(\w+) [ *]?(?:\./|/)?(.+)$", os.fsdecode(files.get("md5sums", b"")), re.MULTILINE)
    return Package(
        kind="deb",
        name=fields.get("Package", "").strip(),
        version=fields.get("Version", "").strip(),
        architecture=fields.get("Architecture", "").strip(),
        requires=parse_dependencies(f"{fields.get('Pre-Depends', '')},{fields.get('Depends', '')}"),
        optional=parse_dependencies(f"{fields.get('Recommends', '')},{fields.get('Suggests', '')}"),
        checksums={name: digest.lower() for digest, name in sums},
        scripts={name: files[name] for name in _SCRIPTS if name in files},
        faults=[fault for key in _VALID_FIELDS if (fault := _check_field(key, fields.get(key, "").strip()))],
    )


def _check_field(key: str, value: str) -> str | None:
    """Return a message if the control field is missing or invalid, and None if it is fine."""
    if not value:
        return f"its control file has no {key}"
    return None if re.fullmatch(_VALID_FIELDS[key], value) else f"dpkg does not install a package with `{key}: {value}`"
