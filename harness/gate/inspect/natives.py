"""Decides whether a build's native modules and libraries are for the same platform as its executable."""

import re
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass

from harness.gate.inspect.files import BuildFile
from harness.gate.unpack.binaries import LINUX, MACOS, WINDOWS, Target

_LIBRARY = {LINUX: r"so(\.\d+)*", MACOS: "dylib", WINDOWS: "dll"}
# This matches punctuation, and the words with which file names mention a system, a processor or a C library.
_PLATFORM_WORDS = re.compile(
    r"(?<![a-z0-9])(linux(musl)?|darwin|mac(os)?|osx|win(32|64|dows)?|android|(free|open)bsd|gnu\w*|g?libc|musl|msvc"
    r"|x86[_-]64|x64|amd64|ia32|x86|i[36]86|aarch64|arm(64|hf|v\dl?)?|ppc64(le)?|s390x|riscv64|loong64|universal)"
    r"(?![a-z0-9])|[^a-z0-9]",
    re.IGNORECASE,
)
# These two tables map the words in npm's package and folder names to the names that `Target` uses.
_SYSTEMS = {
    **dict.fromkeys(["linux", "linuxmusl"], LINUX),
    **dict.fromkeys(["darwin", "macos", "osx"], MACOS),
    **dict.fromkeys(["win32", "win64", "windows"], WINDOWS),
    **{name: name for name in ["android", "freebsd", "openbsd", "netbsd", "sunos", "aix", "openharmony"]},
}
_PROCESSORS = {
    **{name: name for name in ["x64", "arm64", "arm", "ppc64", "s390x", "loong64", "mips64el", "wasm32"]},
    "amd64": "x64",
    "ia32": "x86",
    "aarch64": "arm64",
    "riscv64": "riscv",
    "ppc64le": "ppc64",
}
_MUSL = {"musl", "linuxmusl", "musleabihf", "alpine"}


def without_platform(name: str) -> str:
    """Remove platform words and punctuation from a path, so that the variants of one file get the same name."""
    return _PLATFORM_WORDS.sub("", name)


def names_a_platform(name: str) -> bool:
    return any(found[1] for found in _PLATFORM_WORDS.finditer(name))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


@dataclass(frozen=True)
class Platform:
    """Describes a target together with its C library.

    A file's header cannot tell Linux from Android, or glibc from musl, so the methods also look at file names.
    """

    target: Target
    is_musl: bool = False

    @staticmethod
    def is_named_in(name: str) -> bool:
        """Return whether the name mentions both a system and a processor, as sharp-linux-x64 does."""
        return not (_words(name).isdisjoint(_SYSTEMS) or _words(name).isdisjoint(_PROCESSORS))

    def per_processor(self) -> "list[Platform]":
        """Return one platform for each processor, since a universal build must work on each of them."""
        each = [Target(self.target.system, frozenset({name})) for name in sorted(self.target.processors)]
        return [Platform(target, self.is_musl) for target in each] or [self]

    def name_is_foreign(self, name: str) -> bool:
        """Return whether the name mentions a different platform, as prebuilds/darwin-x64 does in a Linux build."""
        words = _words(name)
        systems = {_SYSTEMS[word] for word in words if word in _SYSTEMS}
        processors = {_PROCESSORS[word] for word in words if word in _PROCESSORS}
        if systems and self.target.system not in systems:
            return True
        if systems and processors and self.target.processors and processors.isdisjoint(self.target.processors):
            return True
        return not words.isdisjoint({"gnu", "glibc"} if self.is_musl else _MUSL)

    def is_allowed_by(self, systems: Set[str], processors: Set[str]) -> bool:
        """Return whether the `os` and `cpu` lists of a package.json allow this platform."""

        def admit(listed: Set[str], names: Mapping[str, str], own: Set[str]) -> bool:
            wanted = {names.get(each) for each in listed if not each.startswith("!")}
            barred = {names.get(each[1:]) for each in listed if each.startswith("!")}
            return not own or any(each not in barred and (not wanted or each in wanted) for each in own)

        return admit(systems, _SYSTEMS, {self.target.system}) and admit(processors, _PROCESSORS, self.target.processors)

    def is_intended(self, file: BuildFile, name: str) -> bool:
        """Return whether the file, whose path is `name`, is intended for this platform.

        A file that links to glibc is intended for Linux, even in a folder with a name like android-tools.
        """
        if not self.suits(file):
            return False
        is_ours = file.linking and not self.is_musl and "libc.so.6" in file.linking.needed
        return bool(is_ours) or not self.name_is_foreign(name)

    def may_load(self, file: BuildFile, name: str) -> bool:
        """Return whether this platform can load the native module, judging by its header, path and C library."""
        needs_musl = file.linking and any(each.startswith("libc.musl-") for each in file.linking.needed)
        return self.suits(file) and not self.name_is_foreign(name) and (self.is_musl or not needs_musl)

    def suits(self, file: BuildFile) -> bool:
        """Return whether the file's header names this platform's system and one of its processors."""
        own, its = self.target, file.target
        return bool(its and its.system == own.system and (not own.processors or own.processors & its.processors))


def is_native(name: str, build: Target) -> bool:
    """Return whether the name is that of a Node module, or of a shared library for the build's system."""
    return re.search(rf"\.(node|{_LIBRARY.get(build.system, 'so')})$", name, re.IGNORECASE) is not None


def misfits(modules: Mapping[str, Target | None], build: Target) -> list[str]:
    """Describe each module that has no variant for the build's target.

    Packages often ship one variant for each platform, at paths that differ only in the platform's name. It is enough
    that one of the variants fits.
    """
    variants = defaultdict(list)
    for name in sorted(modules):
        variants[without_platform(name)].append(name)
    found = []
    for names in variants.values():
        own = [target for name in names if (target := modules[name]) and target.system == build.system]
        if not own or not build.processors <= {processor for target in own for processor in target.processors}:
            found += [f"{name} ({modules[name] or 'not native code'})" for name in names]
    return found
