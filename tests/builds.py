"""Shared by the gate's tests: the fixture's maker, headers of foreign binaries, and the table of gates."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from support import FIXTURES, program

from harness.gate.inspect.inspection import BuildInspection
from harness.gate.inspect.libraries import StartedPrograms
from harness.gate.unpack.layout import find_layout
from harness.gate.unpack.unpacking import unpack

sys.path.append(str(FIXTURES / "packaged"))
import make
from package_app import node


def gates(outcome):
    return {row["name"]: row for row in outcome.record["gate"]["gates"]}


def having(outcome, verdict):
    """The gates that count and have this verdict, with their evidence."""
    rows = gates(outcome).values()
    return {row["name"]: row["evidence"] for row in rows if row["verdict"] == verdict and not row["advisory"]}


def put(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return path


def pack(source, archive, unpack=""):
    script = """const [source, archive, unpack] = process.argv.slice(1);
    require("@electron/asar").createPackageWithOptions(source, archive, { unpack });"""
    archive.parent.mkdir(parents=True, exist_ok=True)
    node(script, source, archive, unpack)
    return archive


def compile_c(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    make.run("cc", "-fPIC", "-o", path, "-x", "c", "-", "-x", "none", "-Wl,--no-as-needed", *options, input=source)
    return path


def make_deb(root, package, scripts=(), **fields):
    fields = {
        "Package": "tally",
        "Version": "1.0",
        "Architecture": make.run("dpkg", "--print-architecture").strip(),
        **fields,
    }
    control = "".join(f"{key}: {value}\n" for key, value in fields.items()) + "Maintainer: none\nDescription: none\n"
    put(root / "DEBIAN/control", control).parent.chmod(0o755)
    for name, text in dict(scripts).items():
        put(root / "DEBIAN" / name, text, 0o644 if name == "md5sums" else 0o755)
    make.run("dpkg-deb", "-Znone", "--nocheck", "--root-owner-group", "--build", root, package, stderr=subprocess.PIPE)
    return package


def debian(kept, name):
    """Return Debian's newest package of this name, which is downloaded into the folder `kept` the first time."""
    folder = kept / "debs" / name
    if not any(folder.glob("*.deb")):
        folder.mkdir(parents=True, exist_ok=True)
        make.run("apt-get", "download", name, cwd=folder)
    return next(folder.glob("*.deb"))


def make_rpm(root, package, head="", tail="", payload="w1.gzdio"):
    """Of all that is in `root`. `head` has tags for its spec file, and `tail` sections."""
    with tempfile.TemporaryDirectory() as top:
        files = "\n".join(f'"/{path.relative_to(root)}"' for path in root.rglob("*") if not path.is_dir())
        spec = f"Name: tally\nVersion: 1.0\nRelease: 1\nSummary: none\nLicense: none\nAutoReqProv: no\n{head}\n"
        spec += f"%description\nnone\n%install\ncp -a '{root}'/. %{{buildroot}}\n%files\n{files}\n{tail}\n"
        macros = [f"_topdir {top}", f"_dbpath {top}/db", f"_binary_payload {payload}", "__os_install_post %{nil}"]
        macros += ["_build_id_links none", "_binaries_in_noarch_packages_terminate_build 0"]
        options = [word for macro in macros for word in ("--define", macro)]
        make.run(program("rpmbuild"), "--quiet", "-bb", *options, put(Path(top, "tally.spec"), spec))
        return put(package, next(Path(top).rglob("*.rpm")).read_bytes())


def inspect(build, executable=None, started=(), library_path=()):
    """Return each gate's verdict and evidence, with `aside` before those that do not count.

    `started` and `library_path` name the programs that a start has shown, and the folders in their LD_LIBRARY_PATH.
    """
    with tempfile.TemporaryDirectory() as folder:
        unpacked = unpack(build, Path(folder).resolve() / "build", 1 << 30)
        inspection = BuildInspection(find_layout(unpacked.root, executable), (), unpacked)
        if started and inspection.depends_on_start:
            paths = ([str(unpacked.root / name) for name in names] for names in (started, library_path))
            inspection.learn(StartedPrograms(*paths))
        rows = inspection.rows()
    return {row.name: f"{'aside ' * row.advisory}{row.verdict}: {row.evidence}" for row in rows}


def faults(build, executable=None, **seen):
    found = inspect(build, executable, **seen)
    return {name: told for name, told in found.items() if told.startswith(("fail", "unknown"))}


def has_only(found, **expected):
    """Assert that just these gates are in `found`, each with its text."""
    assert found.keys() == {name.replace("_", "-") for name in expected}, found
    assert all(text in found[name.replace("_", "-")] for name, text in expected.items()), found


def elf(machine):
    return (b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HH", 3, machine)).ljust(64, b"\0")


def mach_o(*processors):
    cpus = [{"x64": 0x01000007, "arm64": 0x0100000C}[each] for each in processors]
    if len(cpus) == 1:
        return struct.pack("<II24x", 0xFEEDFACF, *cpus)
    return struct.pack(">II", 0xCAFEBABE, len(cpus)) + b"".join(struct.pack(">I16x", cpu) for cpu in cpus)


def pe(machine):
    return b"MZ".ljust(60, b"\0") + struct.pack("<I4sH", 64, b"PE\0\0", machine)
