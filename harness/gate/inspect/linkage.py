"""Implements the gates `libraries`, `depends` and `plugins`, which judge the libraries that a Linux build links to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.errors import Failed, Unknown
from harness.gate.inspect import depends
from harness.gate.inspect.advisory import Advisory
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.libraries import LibraryResolver, MissingLibrary
from harness.gate.unpack.package import Package
from harness.record.verdict import Verdict
from harness.wording import plural, some


@dataclass(frozen=True)
class LibraryGates:
    links: LibraryResolver
    package: Package | None
    show: Callable[[str], str]
    unused_variants: Sequence[BuildFile]
    """Lists modules that would not load, but whose Node package has another variant that would."""
    interpreter: tuple[str, BuildFile] | None
    """If the executable is a script run by a system program, this holds that program's path and the script."""

    def describe_missing(self, missing: Sequence[MissingLibrary]) -> str:
        """Describe the first five missing libraries in one line."""
        parts = [f"{self.show(each.file.path)} needs {each.library}, {each.why}" for each in missing]
        return "; ".join(parts[:5]) + (f"; and {len(parts) - 5:,} more" if parts[5:] else "")

    def libraries(self) -> str | None:
        """Fail if a program or module needs a library that the loader would not find."""
        links, package = self.links, self.package
        missing = [each for each in links.missing if not each.is_caused_by_asar]
        promised = {
            each.library for each in missing if each.is_absent and package and package.depends_on_library(each.library)
        }
        unsure = [each for each in missing if each.is_unsure]
        if missing := [each for each in missing if each.library not in promised and not each.is_unsure]:
            if package and all(each.is_absent for each in missing):
                raise depends.unless_brought(
                    package, self.describe_missing(missing), [each.library for each in missing]
                )
            raise Failed(self.describe_missing(missing))
        if unsure:
            raise Unknown(f"{self.describe_missing(unsure)}. Let the gate, or a --scenario, start that program")
        # Other gates report a file that is cut short.
        if damaged := sorted(self.show(file.path) for file in links.reached if not (file.linking or file.is_cut_short)):
            raise Unknown(f"cannot tell which libraries these files need, as they are damaged: {some(damaged)}")
        if not links.reached:
            return None
        needed = plural(len(links.from_system), "system library", "system libraries")
        parts = [f"{plural(len(links.reached), 'native file')}, which need {needed}"]
        if promised:
            parts.append(f"named in Depends but not installed here, so not checked: {some(sorted(promised))}")
        if self.unused_variants:
            names = some([self.show(file.path) for file in self.unused_variants], 2)
            parts.append(f"ignored, because their package has another variant that would load: {names}")
        if glibc := links.newest_glibc():
            parts.append(f"needs glibc {glibc[0]} or later, for {self.show(glibc[1].path)}")
        return "; ".join(parts)

    def depends(self) -> str | None:
        """Fail if a .deb needs a system library or an interpreter that its Depends field does not install."""
        users = self.links.from_system | dict(filter(None, [self.interpreter]))
        if not (self.package and self.package.kind == "deb" and (users or self.left_to_chance)):
            return None
        return depends.judge(self.package, {name: self.show(file.path) for name, file in users.items()})

    @cached_property
    def left_to_chance(self) -> dict[str, str]:
        """Return the system libraries that only plugins need and that Depends does not install.

        The result maps each library's name to a description for the user.
        """
        users = {name: self.show(file.path) for name, file in self.links.for_plugins.items()}
        return depends.uncovered(self.package, users) if users and self.package and self.package.kind == "deb" else {}

    def plugins(self) -> None:
        """Report plugins that would not load, as an advisory finding.

        The finding is not counted, because toolkits ship optional plugins, such as database drivers, and work without
        them.
        """
        parts = []
        if missing := [each for each in self.links.missing_for_plugins if not each.is_caused_by_asar]:
            parts.append(f"these plugins, which no program links to, would not load: {self.describe_missing(missing)}")
        if self.left_to_chance:
            parts.append(f"Depends does not bring libraries that plugins need: {some([*self.left_to_chance.values()])}")
        if parts:
            raise Advisory(Verdict.FAIL, "\n".join(parts))
