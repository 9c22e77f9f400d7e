"""The gates on what a Linux build links to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.errors import Failed
from harness.gate.inspect import depends
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.libraries import Lack, Links
from harness.gate.unpack.package import Aside, Package
from harness.record.verdict import Verdict
from harness.wording import plural, some


@dataclass(frozen=True)
class Linkage:
    links: Links
    package: Package | None
    show: Callable[[str], str]
    passed_over: Sequence[BuildFile]
    """Modules that would not load, where their package has another to choose."""
    interpreter: tuple[str, BuildFile] | None
    """The system's program that runs the executable, where that is a script."""

    def lacking(self, lacks: Sequence[Lack]) -> str:
        told = [f"{self.show(lack.file.path)} needs {lack.library}, {lack.why}" for lack in lacks]
        return "; ".join(told[:5]) + (f"; and {len(told) - 5:,} more" if told[5:] else "")

    def libraries(self) -> str | None:
        links, package = self.links, self.package
        lacks = [lack for lack in links.lacks if not lack.is_asars_fault]
        promised = {each.library for each in lacks if each.is_absent and package and package.names(each.library)}
        if lacks := [lack for lack in lacks if lack.library not in promised]:
            if package and all(lack.is_absent for lack in lacks):
                raise depends.unless_brought(package, self.lacking(lacks), [lack.library for lack in lacks])
            raise Failed(self.lacking(lacks))
        if not links.reached:
            return None
        told = [f"{plural(len(links.reached), 'native file')}, which need {len(links.from_system):,} of the system's"]
        if promised:
            told.append(f"left to Depends, and not on this machine: {some(sorted(promised))}")
        if self.passed_over:
            names = some([self.show(file.path) for file in self.passed_over], 2)
            told.append(f"passed over for a variant that would load: {names}")
        if glibc := links.newest_glibc():
            told.append(f"needs glibc {glibc[0]} or later, for {self.show(glibc[1].path)}")
        return "; ".join(told)

    def depends(self) -> str | None:
        users = self.links.from_system | dict(filter(None, [self.interpreter]))
        if not (self.package and self.package.kind == "deb" and (users or self.left_to_chance)):
            return None
        return depends.judge(self.package, {name: self.show(file.path) for name, file in users.items()})

    @cached_property
    def left_to_chance(self) -> dict[str, str]:
        """Libraries of the system that only plugins need and that Depends does not bring, each described."""
        users = {name: self.show(file.path) for name, file in self.links.for_plugins.items()}
        return depends.uncovered(self.package, users) if users and self.package and self.package.kind == "deb" else {}

    def plugins(self) -> None:
        """Toolkits ship plugins for what a user may have, such as a database's client, and do without the rest."""
        told = []
        if lacks := [lack for lack in self.links.plugin_lacks if not lack.is_asars_fault]:
            told.append(f"no program links to these, and they would not load: {self.lacking(lacks)}")
        if self.left_to_chance:
            told.append(
                f"only for what is opened later, Depends does not bring {some([*self.left_to_chance.values()])}"
            )
        if told:
            raise Aside(Verdict.FAIL, "\n".join(told))
