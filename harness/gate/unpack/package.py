"""Holds the metadata of a .deb or .rpm package: its name, dependencies, checksums and install scripts."""

import re
from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Package:
    kind: str
    """The kind is "deb" or "rpm"."""
    name: str
    version: str
    architecture: str
    requires: list[list[str]] = field(default_factory=list)
    """Lists the dependencies. Each is a list of package names, any one of which is enough."""
    optional: list[list[str]] = field(default_factory=list)
    """Lists the packages that a .deb only recommends or suggests, in the same form."""
    algorithm: str = "md5"
    """Names the hash algorithm of `checksums`, as hashlib spells it."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Maps each file's installed path, without the leading slash, to the digest that the package states."""
    scripts: dict[str, bytes] = field(default_factory=dict)
    """Maps the name of each install or removal script to its text."""
    faults: list[str] = field(default_factory=list)
    """Lists the problems that were found in the metadata during unpacking, as messages for the user."""

    def depends_on_library(self, library: str) -> bool:
        """Return whether the .deb depends on the package that Debian's naming policy gives the library.

        For example, libcount.so.3 belongs in libcount3.
        """
        found = re.fullmatch(r"(.+?)\.so\.(\d+).*", library.lower().replace("_", "-"))
        if self.kind != "deb" or not found:
            return False
        usual = re.compile(rf"{re.escape(found[1])}-?{found[2]}(t64|v5|[a-z])?")
        return any(all(map(usual.fullmatch, choices)) for choices in self.requires)

    def install_script_mentions(self, path: str) -> bool:
        """Return whether an install script mentions the path, and so might create it. Scripts are never run."""
        named = re.compile(re.escape(path.encode(errors="surrogateescape")) + rb"(?![\w./-])")
        return any(named.search(script) for name, script in self.scripts.items() if not re.search("rm|un$", name))
