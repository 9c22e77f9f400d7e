"""Implements the gates that judge a build as it will be when root has installed it and an ordinary user starts it."""

import codecs
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import Failed
from harness.gate.inspect import depends
from harness.gate.inspect.advisory import Advisory
from harness.gate.inspect.files import BuildFile
from harness.gate.unpack.binaries import ELF, LINUX, PROCESSOR_NAMES
from harness.gate.unpack.package import Package
from harness.gate.unpack.unpacking import Unpacked
from harness.gate.unpack.writer import file_digest
from harness.process.host import host
from harness.record.verdict import Verdict
from harness.runtime.sandbox.search_paths import SYSTEM_PATH, is_system
from harness.wording import clip, plural, some

# A package may keep files in these places unreadable to ordinary users.
_MAY_BE_PRIVATE = re.compile(r"(etc|var|run|root|srv)/|.*/polkit-1/")
_MANUALS = re.compile(r"/usr/share/(doc|man|info|locale|lintian)/|/usr/lib/\.build-id/")
"""Minimal systems are installed without these folders, so a broken link in them is not a fault."""
_SHELL = re.compile(rb"#!\s*\S*/(?:env\s+)?(sh|bash|dash)\b")


def judge_permissions(unpacked: Unpacked) -> str | None:
    """Fail if an ordinary user could not read a file, enter a folder or run a program of the build.

    Only in packages and AppImages do the files belong to root. For any other build, the finding is advisory.
    """
    closed = []
    for name, mode in unpacked.tree.modes.items():
        wanted = 0o005 if stat.S_ISDIR(mode) or mode & 0o100 else 0o004
        # A setuid or setgid helper is often restricted to one group on purpose.
        if mode & wanted != wanted and not mode & (stat.S_ISUID | stat.S_ISGID) * stat.S_ISREG(mode):
            closed += [] if unpacked.package and _MAY_BE_PRIVATE.match(name) else [f"{name} ({stat.filemode(mode)})"]
    is_owned_by_root = unpacked.package or unpacked.is_appimage
    if closed and is_owned_by_root:
        raise Failed(f"an ordinary user cannot read or run: {some(sorted(closed))}")
    if closed:
        raise Advisory(Verdict.FAIL, f"only the user who unpacks the build can read or run: {some(sorted(closed))}")
    return f"anyone may read its {len(unpacked.tree.modes):,} files and folders" if is_owned_by_root else None


def judge_package(package: Package, root: Path, natives: Sequence[BuildFile]) -> str:
    """Fail if the package's metadata, checksums or install scripts are wrong.

    The stated architecture is compared with the headers of the files in `natives`.
    """
    faults = [*package.faults, *_architecture_faults(package, natives), *_checksum_faults(package, root)]
    # Only Linux has the interpreters that the install scripts name, so no other system checks the scripts.
    scripts = package.scripts if host.name == LINUX else {}
    shells = {name: shell for name, text in scripts.items() if (shell := _shell_of(text))}
    for name, text in scripts.items():
        faults += [f"its script {name} {fault}" for fault in _faults_of_script(text, shells.get(name), package, root)]
    if faults:
        raise Failed("; ".join(faults))
    parts = [f"{package.name} {package.version} for {package.architecture}"]
    parts.append(f"{plural(len(package.checksums), 'checksum')} verified" if package.checksums else "no checksums")
    parts += [f"valid shell syntax in {', '.join(shells)}"] if shells else []
    unread = [name for name in package.scripts if name not in shells]
    why = "they are not shell scripts" if scripts else "this is not Linux"
    return "; ".join(parts + ([f"not checked, because {why}: {', '.join(unread)}"] if unread else []))


def _shell_of(script: bytes) -> str | None:
    """Return the shell that runs an install script, or None if it is no shell script. dpkg's default is sh."""
    if found := _SHELL.match(script):
        return found[1].decode()
    return None if script.startswith((b"#!", ELF)) else "sh"


def _faults_of_script(text: bytes, shell: str | None, package: Package, root: Path) -> Iterator[str]:
    """Yield the reasons why an install script could not run. Its syntax is checked, but it is never run."""
    if text.startswith(codecs.BOM_UTF8):
        yield "begins with a byte order mark"
    named = re.match(rb"#!\s*(/[^\s\0]+)", text)
    if named and not once_installed(path := os.fsdecode(named[1]), root):
        fault = f"is run by {path}, which neither the package nor the system has"
        may_be_brought = is_system(path) and not isinstance(depends.unless_brought(package, fault), Failed)
        yield from [] if may_be_brought else [fault]
    if not shell:
        return
    # On systems that use RPM, sh is bash. With -n the shell runs nothing, not even a script's `shopt -s extglob`, so
    # that option is set on the command line.
    shell = "bash" if package.kind == "rpm" else shell
    program = shutil.which(shell, path=SYSTEM_PATH) or "sh"
    options = ["-O", "extglob"] if program.endswith("/bash") and b"extglob" in text else []
    done = subprocess.run([program, *options, "-n"], input=text, capture_output=True, env={}, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix(f"{program}: ")
        yield f"does not parse: {clip(said, 120)}"
    if re.match(rb".*\r\n", text):
        yield "has Windows line ends"


def _architecture_faults(package: Package, natives: Sequence[BuildFile]) -> Iterator[str]:
    stated = package.architecture
    own = [file for file in natives if file.target and file.target.system == LINUX and "/prebuilds/" not in file.path]
    found = {name for file in own if file.target for name in file.target.processors}
    is_false = found & set(PROCESSOR_NAMES.values()) and PROCESSOR_NAMES.get(stated) not in found
    if stated and is_false:
        yield f"it says that its architecture is {stated}, but {own[0].name} is for {own[0].target}"


def _checksum_faults(package: Package, root: Path) -> Iterator[str]:
    gone, changed = [], []
    for name, digest in package.checksums.items():
        path = f"{root}/{name}"
        if ".." in name.split("/") or not os.path.lexists(path):
            gone.append(name)
        elif os.path.isfile(path) and not os.path.islink(path) and file_digest(path, package.algorithm) != digest:
            changed.append(name)
    if gone:
        yield f"it has a checksum for {some(gone)}, and no such file"
    if changed:
        yield f"its checksum does not match {some(changed)}"


def is_made_later(path: str) -> bool:
    """Return whether the path is in a place that scripts, services or administrators fill after installation."""
    return path.startswith(("/var/", "/run/", "/etc/alternatives/"))


def once_installed(path: str, root: Path) -> str | None:
    """Return the file that an absolute path will lead to after installation, or None if there will be none.

    The package unpacked at `root` is searched first, and then this machine's system folders.
    """
    twin = path.removeprefix("/usr") if path.startswith("/usr/") else f"/usr{path}"  # /bin is a link to /usr/bin.
    for each in (path, twin) if re.match(r"(/usr)?/(s?bin|lib\w*)/", path) else (path,):
        if (real := os.path.realpath(f"{root}{each}")).startswith(f"{root}/") and os.path.exists(real):
            return real
    real = os.path.realpath(f"{root}{path}").removeprefix(str(root))
    return real if os.path.exists(real) and (is_system(real) or is_made_later(real)) else None


def dead_links(links: Sequence[Path], root: Path, package: Package) -> list[Path]:
    """Return the symlinks that will lead to nothing after the package is installed."""

    def is_dead(link: Path) -> bool:
        own, goal = (path.removeprefix(str(root)) for path in (str(link), os.path.realpath(link)))
        return not (
            once_installed(own, root)
            or _MANUALS.match(own)
            or is_made_later(goal)
            or package.install_script_mentions(goal)
        )

    return list(filter(is_dead, links))
