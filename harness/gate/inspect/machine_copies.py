"""Compares a build with the files that this machine has at the paths where the build would be installed.

The gate runs a private copy of the build, but a launcher may name an absolute path, and so reach the machine's file.
"""

import filecmp
import os
from collections.abc import Collection, Iterator
from functools import cache, cached_property

from harness.gate.inspect import depends
from harness.gate.inspect.inspection import BuildInspection
from harness.gate.inspect.libraries import is_library
from harness.gate.unpack.unpacking import Unpacked
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.globs import walk

_real_folder = cache(os.path.realpath)


def _in_real_folder(path: str) -> str:
    """Resolve the links in the path's folder, so that /bin/sh and /usr/bin/sh give the same result."""
    folder, name = os.path.split(path)
    return os.path.join(_real_folder(folder), name)


class MachineCopies:
    def __init__(self, unpacked: Unpacked, inspection: BuildInspection) -> None:
        self._root, self._package, self._inspection = str(unpacked.root), unpacked.package, inspection

    @cached_property
    def _own(self) -> dict[str, str]:
        """Map installed paths, such as /usr/bin/NAME, to the same files in our unpacked copy of the build.

        Only a package says where its files are installed. For any other build, the map holds only the programs, as if
        the build were unpacked into `/` or `/usr`. Such a build's libraries are left out, because it is correct for the
        system's programs to use the system's libraries.
        """
        if self._package:
            return {_in_real_folder(each.path.removeprefix(self._root)): each.path for each in walk(self._root)}
        root = self._inspection.layout.root.as_posix()
        programs = [
            file.path for file in self._inspection.on_disk.values() if file.is_executable and not is_library(file)
        ]
        return {_in_real_folder(top + path.removeprefix(root)): path for path in programs for top in ("", "/usr")}

    @cached_property
    def _installed(self) -> list[str]:
        """List the files of the release of this package that is installed on the machine, if there is one."""
        paths = depends.installed_files(self._package) if self._package else []
        return [_in_real_folder(path) for path in paths if os.path.isfile(path)]

    @cached_property
    def installed_places(self) -> list[str]:
        """Return the places outside the system's folders where the package is installed, such as /opt/NAME."""
        outside = [path for path in self._installed if not is_system(path)]
        return sorted({"/".join(path.split("/")[:3]) if path.startswith("/opt/") else path for path in outside})

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """Map the path of each stand-in to a phrase that says how the stand-in differs from the build.

        A stand-in is a file of this machine that the app could use by mistake. Either it has the path of one of the
        build's files but other content, or it belongs only to the release that is installed here.
        """
        left_over = {path: "which the build does not have" for path in self._installed if path not in self._own}
        readable = (path for path in self._own if os.path.isfile(path) and os.access(path, os.R_OK))
        return left_over | {path: "which differs from the build's" for path in readable if self._differs(path)}

    def _differs(self, path: str) -> bool:
        own = self._own[path]
        has_lost_permission = os.access(path, os.X_OK) and not os.access(own, os.X_OK)
        return not os.path.isfile(own) or has_lost_permission or not filecmp.cmp(path, own, shallow=False)

    def stand_ins_among(self, used: Collection[str]) -> list[str]:
        """Describe each path in `used` at which the app got a file of this machine in place of the build's own file."""
        found = sorted(self.stand_ins.keys() & map(_in_real_folder, used)) if self.stand_ins else []
        # A script in the build may be a wrapper that calls the system's program of the same name, so using both is no
        # mistake. That does not apply to a package, because installing it would replace the system's program.
        return [f"{path}, {self.stand_ins[path]}" for path in found if self._package or self._own[path] not in used]

    def missed(self, looked_up: Collection[str], listed: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield the paths that the app failed to find only because the package is not installed.

        Each comes in a pair with the path of the same file in our unpacked copy of the package. `listed` holds the
        folders whose entries the app read. A path is left out if the app also found the unpacked file, as happens when
        a search path names both places.
        """
        used = {*looked_up, *listed}
        for path in sorted(used) if self._package else []:
            if (own := self._own.get(_in_real_folder(path))) and own not in used:
                names = sorted(os.listdir(own)) if path in listed and os.path.isdir(own) else []
                pairs = [(path, own), *((f"{path}/{name}", f"{own}/{name}") for name in names)]
                yield from (pair for pair in pairs if not os.path.lexists(pair[0]))

    def missed_neighbours(self, used: Collection[str]) -> Iterator[str]:
        """Yield the files of other packages that the app failed to find, because it looked in our unpacked copy.

        An app may reach such a file by a relative path or link, which leads to the file only once the app is installed.
        """
        # Leave out the installed release's files: one that the new build lacks will be gone after the upgrade.
        left_out = {*map(_in_real_folder, used), *self._installed}
        for path in sorted(os.path.realpath(each) for each in used if each.startswith(f"{self._root}/")):
            theirs = _in_real_folder(path.removeprefix(self._root))
            if not os.path.exists(path) and is_system(theirs) and os.path.exists(theirs) and theirs not in left_out:
                yield theirs
