"""What `old_or_new` allows each file to hold."""

import re
from collections.abc import Callable

from harness.sweep.disk.restoring import Restorer, substance_on_disk
from harness.sweep.model.image import Image, Substance, substance
from harness.sweep.model.operations import show
from harness.units import plural


class Versions:
    def __init__(self, allowed: dict[str, set[Substance | None]]) -> None:
        self.allowed = allowed
        """By path: substances, with None for absence."""
        self._matching: dict[re.Pattern[str], set[str]] = {}
        self._image: Image | None = None
        self._strays: set[str] = set()

    @classmethod
    def of(
        cls,
        start: Image,
        end: Image,
        renamed_in: dict[str, set[Substance | None]],
        counts: Callable[[str], bool],
        *,
        new: bool,
    ) -> "Versions":
        """With `new`, the files that the work made are judged too."""
        files = {path for image in [start, end][: 1 + new] for path, entry in image.items() if not entry.is_folder}
        return cls(
            {
                path: {substance(start.get(path)), substance(end.get(path)), *renamed_in.get(path, ())}
                for path in filter(counts, files)
            }
        )

    def judge(self, restorer: Restorer, wanted: re.Pattern[str]) -> tuple[int, list[str]]:
        """How many files match, and what is wrong with each bad one. Only what the recovery changed is read."""
        if wanted not in self._matching:
            self._matching[wanted] = {path for path in self.allowed if wanted.match(f"{restorer.root}/{path}")}
        matching, disturbed = self._matching[wanted], restorer.disturbed()
        if disturbed is None or not restorer.image:
            suspects = matching
        else:
            suspects = (self._strays_in(restorer.image) | disturbed) & matching
        found = ((path, substance_on_disk(f"{restorer.root}/{path}")) for path in sorted(suspects))
        return len(matching), [_describe(path, held) for path, held in found if held not in self.allowed[path]]

    def _strays_in(self, image: Image) -> set[str]:
        last, self._image = self._image, image
        for path in last.changed(image) if last else self.allowed:
            if path in self.allowed and substance(image.get(path)) not in self.allowed[path]:
                self._strays.add(path)
            else:
                self._strays.discard(path)
        return self._strays


def _describe(path: str, held: Substance | None) -> str:
    if not held:
        return f"{show(path)} is missing"
    size = held[1][0]
    return f"{show(path)} holds something else ({plural(size, 'byte')})" if size else f"{show(path)} is empty"
