"""What a .deb or an .rpm says about itself."""

import re
from dataclasses import dataclass, field

from harness.errors import Problem
from harness.record.verdict import Verdict


class Aside(Problem):
    """A gate's finding that is reported and not counted. A FAIL counts with --strict."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(message)
        self.verdict = verdict


@dataclass(kw_only=True)
class Package:
    kind: str
    """deb or rpm."""
    name: str
    version: str
    architecture: str
    requires: list[list[str]] = field(default_factory=list)
    """Each is a list of alternatives."""
    algorithm: str = "md5"
    checksums: dict[str, str] = field(default_factory=dict)
    """By path from the root, with no slash in front."""
    scripts: dict[str, bytes] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """What its reader saw to be wrong."""

    def names(self, library: str) -> bool:
        """It depends on the package that Debian's policy would put the library in."""
        found = re.fullmatch(r"(.+?)\.so\.(\d+).*", library.lower().replace("_", "-"))
        if self.kind != "deb" or not found:
            return False
        usual = re.compile(rf"{re.escape(found[1])}-?{found[2]}(t64|v5|[a-z])?")
        return any(all(map(usual.fullmatch, choices)) for choices in self.requires)

    def scripts_mention(self, path: str) -> bool:
        """So they may make it. Nothing runs them to find out."""
        named = re.compile(re.escape(path.encode(errors="surrogateescape")) + rb"(?![\w./-])")
        return any(named.search(script) for name, script in self.scripts.items() if not re.search("rm|un$", name))
